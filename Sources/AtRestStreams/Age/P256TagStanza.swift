import AtRestCore
import AtRestKeys
import Foundation

/// age's stanza for hardware keys: HPKE (RFC 9180) with P-256, HKDF-SHA-256 and ChaCha20-Poly1305, and a short tag
/// that shows whether the hardware is worth asking.
enum P256TagStanza {
    static let type: String = "p256tag"

    private static let info = Data("age-encryption.org/p256tag".utf8)
    private static let kem: Data = Data("KEM".utf8) + [0, 0x10]
    private static let suite: Data = Data("HPKE".utf8) + [0, 0x10, 0, 1, 0, 3]

    static func wrap(_ fileKey: SecretBytes, for recipient: P256PublicKey) throws -> AgeStanza {
        let ephemeral = try DeviceKey(generatingOn: SoftwareKeys(), for: .agreement)
        let share = ephemeral.publicKey.x963
        let (cipher, nonce) = try schedule(ephemeral.sharedSecret(with: recipient), share: share, recipient: recipient)
        return AgeStanza(
            type: type, arguments: [try tag(share: share, recipient: recipient), share].map(\.unpaddedBase64),
            body: try cipher.seal(fileKey.buffer, nonce: nonce))
    }

    /// Returns nil for a stanza of another type, or someone else's.
    static func unwrap(_ stanza: AgeStanza, with key: DeviceKey) throws -> SecretBytes? {
        guard stanza.type == type else { return nil }
        let arguments = stanza.arguments.map { Data(unpaddedBase64: $0) ?? Data() }
        guard arguments.map(\.count) == [4, 65], stanza.hasFileKeySizedBody else {
            throw AgeHeader.malformed("a p256tag stanza has the wrong shape")
        }
        guard try arguments[0] == tag(share: arguments[1], recipient: key.publicKey) else { return nil }
        guard let share = try? P256PublicKey(x963: arguments[1]) else {
            throw AgeHeader.malformed("a p256tag stanza has a point that is not on the curve")
        }
        let (cipher, nonce) = try schedule(key.sharedSecret(with: share), share: share.x963, recipient: key.publicKey)
        return try cipher.open(stanza.body, nonce: nonce)
    }

    private static func tag(share: Data, recipient: P256PublicKey) throws -> Data {
        let message = try share + Crypto.sha256(recipient.compressed).prefix(4)
        let mac = try message.withBuffer { try Crypto.hmac(.sha256, key: SecretBytes(info), message: $0) }
        return mac.insecureExport().prefix(4)
    }

    private static func schedule(_ agreed: SecretBytes, share: Data, recipient: P256PublicKey) throws -> (
        Crypto.Cipher, nonce: ByteBuffer
    ) {
        let none = SecretBytes(Data())
        let extracted = try extract(kem, salt: none, "eae_prk", agreed)
        let shared = try expand(kem, extracted, "shared_secret", share + recipient.x963, count: 32)
        let hashes = [
            try extract(suite, salt: none, "psk_id_hash", none),
            try extract(suite, salt: none, "info_hash", SecretBytes(info)),
        ]
        let context = Data([0]) + SecretBytes(joining: hashes).insecureExport()
        let secret = try extract(suite, salt: shared, "secret", none)
        let key = try expand(suite, secret, "key", context, count: 32)
        let nonce = try expand(suite, secret, "base_nonce", context, count: UInt8(AEADAlgorithm.nonceSize))
        return (try Crypto.Cipher(.chaCha20Poly1305, key: key), nonce.buffer)
    }

    private static func extract(_ id: Data, salt: SecretBytes, _ label: String, _ material: SecretBytes) throws
        -> SecretBytes
    {
        try Crypto.hmac(
            .sha256, key: salt, message: SecretBytes(joining: [SecretBytes(labeled(id, label)), material]).buffer)
    }

    private static func expand(_ id: Data, _ key: SecretBytes, _ label: String, _ info: Data, count: UInt8) throws
        -> SecretBytes
    {
        try Crypto.hkdfExpand(
            .sha256, with: Crypto.MAC(.sha256, key: key), info: [0, count] + labeled(id, label) + info,
            count: Int(count))
    }

    private static func labeled(_ id: Data, _ label: String) -> Data { Data("HPKE-v1".utf8) + id + Data(label.utf8) }
}
