import AtRestLegacy
import Foundation

extension Option {
    static let legacyFormat = Option(
        name: "format", value: .choice(FormatChoice.all.map(\.name)), help: "How the data is stored.")
    static let legacyMode = Option(
        name: "mode", value: .choice(["ecb", "cbc"]), help: "Without it, both are tried, and CBC is written.")

    fileprivate static let aesKey = Option(
        name: "key-file", value: .keyFile("F"), help: "Read the key, in hex, from this file.")
    fileprivate static let hmacKey = Option(
        name: "hmac-key-file", value: .keyFile("F"), help: "The same for RNCryptor's HMAC key.")
    fileprivate static let digest = Option(
        name: "md", value: .choice(["md5", "sha1", "sha256", "sha512"]),
        help: "The digest that made the key: sha256 by default, md5 for CryptoJS.")
    fileprivate static let pbkdf2 = Option(name: "pbkdf2", help: "openssl was given -pbkdf2.")
    fileprivate static let iterations = Option(
        name: "iter", value: .text("N"), help: "PBKDF2's iterations, 10000 by default. It implies --pbkdf2.")
    fileprivate static let bits = Option(
        name: "bits", value: .choice(["128", "192", "256"]), help: "The key's size, 256 by default.")
    fileprivate static let noSalt = Option(name: "nosalt", help: "openssl was given -nosalt.")
    fileprivate static let salt = Option(
        name: "salt", value: .text("HEX"), help: "A salt that is not in the file.")
    fileprivate static let saltLength = Option(
        name: "saltlen", value: .text("N"), help: "The length of openssl's salt, 8 by default.")
    fileprivate static let iv = Option(name: "iv", value: .text("HEX"), help: "The IV, in 32 hex digits.")
    fileprivate static let noPadding = Option(name: "no-padding", help: "There is no PKCS #7 padding.")
    fileprivate static let entry = Option(
        name: "entry", value: .text("KEY"), help: "The dictionary is under this key of the property list.")
    fileprivate static let cipher = Option(
        name: "cipher", value: .choice(["aes-gcm", "chacha20-poly1305"]), help: "The box's cipher, aes-gcm by default.")
}

/// One value of `--format`.
struct FormatChoice: Sendable {
    let name: String
    let form: String
    let options: [Option]
    var isWritable: Bool = true
    let make: @Sendable (Arguments, _ isForWriting: Bool) throws -> LegacyFormat

    static let all: [FormatChoice] = [
        FormatChoice(
            name: "openssl",
            form:
                "--passphrase-file F [--md DIGEST] [--pbkdf2] [--iter N] [--bits N] [--nosalt | --salt HEX] [--saltlen N]",
            options: [.passphraseFile, .digest, .pbkdf2, .iterations, .bits, .noSalt, .salt, .saltLength],
            isWritable: false
        ) { given, _ in
            let iterations = try given.count(.iterations) ?? (given.has(.pbkdf2) ? 10_000 : nil)
            let salt = try given.openSSLSalt()
            return try .openSSL(
                passphrase: given.passphrase(isNew: false), digest: given.digest, pbkdf2Iterations: iterations,
                keyBits: given.count(.bits) ?? 256, salt: salt)
        },
        FormatChoice(name: "cbc", form: "--key-file F --iv HEX [--no-padding]", options: [.aesKey, .iv, .noPadding]) {
            given, _ in
            try .cbc(key: given.key(.aesKey), iv: given.bytes(.iv), isPadded: !given.has(.noPadding))
        },
        FormatChoice(
            name: "pbkdf2-cbc", form: "--passphrase-file F --salt HEX --iv HEX [--md DIGEST] [--iter N] [--bits N]",
            options: [.passphraseFile, .salt, .iv, .digest, .iterations, .bits]
        ) { given, isNew in
            let salt = try given.bytes(.salt)
            let iv = try given.bytes(.iv)
            let iterations = try given.count(.iterations) ?? 10_000
            return try .pbkdf2CBC(
                passphrase: given.passphrase(isNew: isNew), salt: salt, iv: iv, digest: given.digest,
                iterations: iterations,
                keyBits: given.count(.bits) ?? 256)
        },
        FormatChoice(
            name: "defaults-dictionary", form: "--passphrase-file F [--mode ecb|cbc] [--entry KEY]",
            options: [.passphraseFile, .legacyMode, .entry]
        ) { given, isNew in
            .defaultsDictionary(
                passphrase: try given.passphrase(isNew: isNew),
                mode: given[.legacyMode].map { $0 == "ecb" ? .ecb : .cbc }, entry: given[.entry])
        },
        FormatChoice(
            name: "rncryptor", form: "--passphrase-file F, or --key-file F --hmac-key-file F",
            options: [.passphraseFile, .aesKey, .hmacKey],
            isWritable: false
        ) { given, _ in
            try given.allowOne(of: [.passphraseFile], [.aesKey, .hmacKey])
            guard given.has(.aesKey) || given.has(.hmacKey) else {
                return .rnCryptor(passphrase: try given.passphrase(isNew: false))
            }
            return try .rnCryptor(key: given.key(.aesKey), hmacKey: given.key(.hmacKey))
        },
        FormatChoice(
            name: "sealed-box", form: "--key-file F [--cipher CIPHER] [--context TEXT | --context-hex HEX]",
            options: [.aesKey, .cipher, .context, .contextHex]
        ) { given, _ in
            let cipher: SealedBoxCipher = given[.cipher] == "chacha20-poly1305" ? .chaCha20Poly1305 : .aesGCM
            return try .sealedBox(key: given.key(.aesKey), cipher: cipher, associatedData: given.associatedData())
        },
    ]

    /// `--format`, and then each format's options, once each.
    static let options: [Option] = {
        var options: [Option] = [.legacyFormat]
        for option in all.flatMap(\.options) {
            if options.contains(option) { continue }
            options.append(option)
        }
        return options
    }()
    static let table: String = all.map { "--format \($0.name): \($0.form)" }.joined(separator: "\n")

    /// An option of another format is refused, since whoever gave it expects it to count.
    static func chosen(in arguments: Arguments) throws -> FormatChoice {
        guard let choice = all.first(where: { $0.name == arguments[.legacyFormat] }) else {
            throw arguments.misuse("--format is needed: \(all.map(\.name).joined(separator: ", "))")
        }
        if let stray = options.dropFirst().first(where: { arguments.has($0) && !choice.options.contains($0) }) {
            throw arguments.misuse(
                "the format \(choice.name) does not take \(stray.spelling)", hint: "it takes \(choice.form)")
        }
        return choice
    }
}

extension Arguments {
    fileprivate var digest: LegacyDigest {
        switch self[.digest] {
        case "md5": .md5
        case "sha1": .sha1
        case "sha512": .sha512
        default: .sha256
        }
    }

    fileprivate func count(_ option: Option) throws -> Int? { try number(option).map(Int.init(clamping:)) }
    fileprivate func bytes(_ option: Option) throws -> Data { try needed(hex(option), option) }
    fileprivate func key(_ option: Option) throws -> SecretBytes {
        try .loadHex(from: .argument(needed(self[option], option)))
    }

    /// An old app knows its passphrase already, so a new one is never made up at a prompt.
    fileprivate func passphrase(isNew: Bool) throws -> Passphrase {
        guard !isNew, Terminal.canAsk, !has(.passphraseFile) else {
            return try needed(passphraseFromFile(), .passphraseFile)
        }
        return try PassphrasePrompt.existing(for: "the old data")
    }

    /// Like openssl, it pads or cuts a given salt to the length.
    fileprivate func openSSLSalt() throws -> OpenSSLSalt {
        try allowOne(of: [.noSalt], [.salt, .saltLength])
        let length = try count(.saltLength) ?? 8
        guard (1...64).contains(length) else { throw misuse("--saltlen is from 1 to 64") }
        if has(.noSalt) { return .unsalted }
        guard let salt = try hex(.salt) else { return .inHeader(length: length) }
        return .given((salt + Data(count: length)).prefix(length))
    }

    private func needed<Value>(_ value: Value?, _ option: Option) throws -> Value {
        guard let value else { throw misuse("the format \(self[.legacyFormat] ?? "") needs \(option.spelling)") }
        return value
    }
}
