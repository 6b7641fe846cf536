import AtRest
import Foundation

extension Option {
    static let output = Option(
        name: "output", letter: "o", value: .path("OUT"), help: "Write to this file, with mode 0600.")
    static let identity = Option(
        name: "identity", letter: "i", value: .keyFile("FILE"), repeats: true,
        help: "Use the age identities in this file, which may be protected by a passphrase.")
    static let passphraseFile = Option(
        name: "passphrase-file", value: .keyFile("F"), help: "Read the passphrase from the first line of this file.")
    static let keyset = Option(
        name: "keyset", value: .keyFile("F"), help: "Use Tink's format, with this cleartext keyset, JSON or binary.")
    static let context = Option(
        name: "context", value: .text("TEXT"), help: "Associated data, as text. Empty by default.")
    static let contextHex = Option(
        name: "context-hex", value: .text("HEX"), help: "Associated data, as hex digits.")
    static let offset = Option(name: "offset", value: .text("N"), help: "Start at this plaintext byte.")
    static let length = Option(name: "length", value: .text("N"), help: "Write at most this many bytes.")
    static let salvage = Option(
        name: "salvage", help: "Go on past damage: write zeros for what is lost, name those bytes, and exit with 4.")
    static let json = Option(name: "json", help: "Print JSON.")
}

extension Operand {
    static let input = Operand(name: "IN", isRequired: false)
}

extension Arguments {
    func passphraseFromFile(_ option: Option = .passphraseFile) throws -> Passphrase? {
        guard let path = self[option] else { return nil }
        return try Passphrase.load(from: .argument(path))
    }

    func keyset() throws -> (keyset: TinkKeyset, associatedData: Data)? {
        try require(.keyset, for: .context, .contextHex)
        let context = try associatedData()
        guard let path = self[.keyset] else { return nil }
        return (try TinkKeyset.load(from: .argument(path)), context)
    }

    func associatedData() throws -> Data {
        try allowOne(of: [.context], [.contextHex])
        return try hex(.contextHex) ?? Data((self[.context] ?? "").utf8)
    }

    func hex(_ option: Option) throws -> Data? {
        guard let text = self[option] else { return nil }
        guard let bytes = Data(hexDigits: text) else {
            throw misuse("\(option.spelling) takes an even number of hex digits")
        }
        return bytes
    }
}
