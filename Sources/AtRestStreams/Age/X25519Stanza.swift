import AtRestCore
import Foundation

enum X25519Stanza {
    static let type: String = "X25519"

    static func wrap(_ fileKey: SecretBytes, for recipient: Data) throws -> AgeStanza {
        let ephemeral = try SecretBytes.random()
        let share = try Crypto.x25519PublicKey(of: ephemeral)
        guard let shared = try Crypto.x25519(ephemeral, peer: recipient) else {
            throw AtRestError(.invalidArgument, "a recipient is a weak key, for which anyone could decrypt")
        }
        let key = try wrappingKey(shared, share: share, recipient: recipient)
        return try AgeStanza(type: type, arguments: [share.unpaddedBase64], wrapping: fileKey, under: key)
    }

    /// Returns nil for a stanza of another type, or someone else's.
    static func unwrap(_ stanza: AgeStanza, privateKey: SecretBytes, publicKey: Data) throws -> SecretBytes? {
        guard stanza.type == type else { return nil }
        guard stanza.arguments.count == 1, let share = Data(unpaddedBase64: stanza.arguments[0]), share.count == 32,
            stanza.hasFileKeySizedBody
        else { throw AgeHeader.malformed("an X25519 stanza has the wrong shape") }
        guard let shared = try Crypto.x25519(privateKey, peer: share) else {
            throw AgeHeader.malformed("an X25519 stanza has a point of low order")
        }
        return try stanza.unwrap(under: wrappingKey(shared, share: share, recipient: publicKey))
    }

    private static func wrappingKey(_ shared: SecretBytes, share: Data, recipient: Data) throws -> SecretBytes {
        try AgeFormat.deriveKey(from: shared, salt: share + recipient, label: "age-encryption.org/v1/X25519")
    }
}
