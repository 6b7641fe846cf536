import AtRestCore
import Foundation

/// Derives SQLCipher's two keys from what the user gave. Shared by connections, so a passphrase is stretched once.
final class SQLCipherKeys: Sendable {
    private struct Derivation: Hashable {
        let settings: SQLCipherSettings
        let salt: Data
        let spelling: Int
    }

    /// 32, 48 or 80 bytes, if the key is not a passphrase.
    private let raw: SecretBytes?
    private let spellings: [SecretBytes]
    private let stretched = Locked<[Derivation: SecretBytes]>([:])

    /// Nil for a kind of key that SQLCipher does not have.
    init?(_ key: DatabaseKey) {
        switch key.kind {
        case .raw(let bytes):
            raw = bytes
            spellings = []
        case .passphrase(let passphrase):
            raw = Self.rawKey(writtenAs: passphrase.bytes)
            spellings = passphrase.spellings
        case .passphraseBytes(let bytes):
            raw = Self.rawKey(writtenAs: bytes)
            spellings = [bytes]
        case .versioned:
            return nil
        }
    }

    /// For a key that does not fit. SQLCipher takes the same digits for a raw key or a passphrase, by how they are quoted.
    var likelyMistake: String? {
        if raw != nil {
            return
                "if the app gave SQLCipher these digits or bytes without x'…' around them, they are a passphrase and not a raw key"
        }
        guard let text = spellings.first?.insecureExport() else { return nil }
        let digitCount = Data(hexDigits: String(decoding: text, as: UTF8.self))?.count ?? 0
        guard [32, 48, 80].contains(digitCount) || text.count == 32 && String(data: text, encoding: .utf8) == nil else {
            return nil
        }
        return "the passphrase looks like a key; if the app wrote it as x'…', give it as a raw key"
    }

    /// How many ways there are to read the key. Writing uses the first.
    var spellingCount: Int { raw == nil ? spellings.count : 1 }

    /// The salt, if it does not come from the file.
    func givenSalt(_ settings: SQLCipherSettings) throws -> Data? {
        let salt = raw.flatMap { $0.count > 32 ? Data($0.buffer.dropFirst($0.count - 16)) : nil } ?? settings.salt
        guard salt != nil || settings.plaintextHeaderSize == 0 else {
            throw AtRestError(
                .invalidArgument, "with a plaintext header the salt is not in the file, so it has to be given",
                hint: "set cipher_salt, or use a key of 96 hex digits")
        }
        return salt
    }

    func codec(_ settings: SQLCipherSettings, salt: Data, spelling: Int = 0) throws -> SQLCipherCodec {
        func derive(_ secret: SecretBytes, salt: Data, iterations: Int) throws -> SecretBytes {
            try Crypto.pbkdf2(settings.kdfHash.algorithm, secret: secret, salt: salt, iterations: iterations, count: 32)
        }
        let key: SecretBytes
        if let raw {
            key = SecretBytes(taking: raw.buffer.prefix(32))
        } else {
            let name = Derivation(settings: settings, salt: salt, spelling: spelling)
            key = try stretched.withValue { cache in
                let key = try cache[name] ?? derive(spellings[spelling], salt: salt, iterations: settings.kdfIterations)
                cache[name] = key
                return key
            }
        }
        let macKey: SecretBytes
        if let raw, raw.count == 80 {
            macKey = SecretBytes(taking: raw.buffer[32..<64])
        } else {
            macKey = try derive(key, salt: Data(salt.map { $0 ^ 0x3A }), iterations: 2)
        }
        return try SQLCipherCodec(
            settings, key: key, macKey: macKey, salt: salt, saltComesFromFile: givenSalt(settings) == nil)
    }

    /// SQLCipher takes the text `x'…'` for a raw key, when the digits are as many as one has.
    private static func rawKey(writtenAs passphrase: SecretBytes) -> SecretBytes? {
        let text = String(decoding: passphrase.insecureExport(), as: UTF8.self).lowercased()
        guard text.hasPrefix("x'"), text.hasSuffix("'"), let bytes = Data(hexDigits: text.dropFirst(2).dropLast()),
            [32, 48, 80].contains(bytes.count)
        else { return nil }
        return SecretBytes(bytes)
    }
}
