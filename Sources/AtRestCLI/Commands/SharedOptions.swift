import AtRest
import Foundation

extension Option {
    static let output: Option = Option(
        name: "output", letter: "o", value: .path("OUT"), help: "Write to this file, with mode 0600.")
    static let identity: Option = Option(
        name: "identity", letter: "i", value: .keyFile("FILE"), repeats: true,
        help: "Use the age identities in this file, which may be protected by a passphrase.")
    static let passphraseFile: Option = Option(
        name: "passphrase-file", value: .keyFile("F"), help: "Read the passphrase from the first line of this file.")
    static let keyset: Option = Option(
        name: "keyset", value: .keyFile("F"), help: "Use Tink's format, with this cleartext keyset, JSON or binary.")
    static let context: Option = Option(
        name: "context", value: .text("TEXT"), help: "Tink's associated data, as text. Empty by default.")
    static let contextHex: Option = Option(
        name: "context-hex", value: .text("HEX"), help: "Tink's associated data, as hex digits.")
    static let offset: Option = Option(name: "offset", value: .text("N"), help: "Start at this plaintext byte.")
    static let length: Option = Option(name: "length", value: .text("N"), help: "Write at most this many bytes.")
    static let json: Option = Option(name: "json", help: "Print JSON.")
}

extension Operand {
    static let input: Operand = Operand(name: "IN", isRequired: false)
}

extension Arguments {
    func passphraseFromFile() throws -> Passphrase? {
        try self[.passphraseFile].map { try Passphrase.load(from: .argument($0)) }
    }

    func keyset() throws -> (keyset: TinkKeyset, associatedData: Data)? {
        try require(.keyset, for: .context, .contextHex)
        try allowOne(of: [.context], [.contextHex])
        guard let path = self[.keyset] else { return nil }
        guard let context = self[.contextHex].map(Data.init(hexDigits:)) ?? Data((self[.context] ?? "").utf8) else {
            throw misuse("--context-hex takes an even number of hex digits")
        }
        return (try TinkKeyset.load(from: .argument(path)), context)
    }
}
