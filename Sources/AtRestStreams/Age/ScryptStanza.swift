import AtRestCore
import Foundation

/// A passphrase stanza whose shape has been checked.
struct ScryptStanza {
    static let type: String = "scrypt"

    let workFactor: Int
    private let salt: Data
    private let stanza: AgeStanza

    init(_ stanza: AgeStanza) throws {
        guard stanza.arguments.count == 2, let salt = Data(unpaddedBase64: stanza.arguments[0]), salt.count == 16,
            let workFactor = Int(stanza.arguments[1]), workFactor > 0, String(workFactor) == stanza.arguments[1],
            stanza.hasFileKeySizedBody
        else { throw AgeHeader.malformed("its passphrase stanza has the wrong shape") }
        self.workFactor = workFactor
        self.salt = salt
        self.stanza = stanza
    }

    static func wrap(_ fileKey: SecretBytes, passphrase: Passphrase, workFactor: Int) throws -> AgeStanza {
        let salt = try Crypto.randomData(count: 16)
        let key = try wrappingKey(passphrase.bytes, salt: salt, workFactor: workFactor)
        return try AgeStanza(
            type: type, arguments: [salt.unpaddedBase64, String(workFactor)], wrapping: fileKey, under: key)
    }

    /// Asks for the passphrase only once the cost is known to be acceptable.
    func unwrap(limits: Limits, passphrase: () throws -> Passphrase) throws -> SecretBytes {
        try limits.check(scryptWorkFactor: workFactor, of: "the age header")
        for spelling in try passphrase().spellings {
            let key = try Self.wrappingKey(spelling, salt: salt, workFactor: workFactor)
            if let fileKey = try stanza.unwrap(under: key) { return fileKey }
        }
        throw AtRestError(.wrongKey, "the passphrase is wrong, or the age header is damaged")
    }

    private static func wrappingKey(_ passphrase: SecretBytes, salt: Data, workFactor: Int) throws -> SecretBytes {
        try Crypto.scrypt(
            passphrase: passphrase, salt: Data("age-encryption.org/v1/scrypt".utf8) + salt, logN: workFactor, r: 8,
            p: 1, count: 32)
    }
}
