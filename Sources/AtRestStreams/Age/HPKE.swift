import AtRestCore
import Foundation

/// HPKE (RFC 9180) in base mode, for one message, with HKDF-SHA-256 and ChaCha20-Poly1305.
struct HPKE {
    private let cipher: Crypto.Cipher
    private let nonce: SecretBytes

    /// `kem` is the id of the mechanism that `shared` is from.
    init(kem: [UInt8], shared: SecretBytes, info: Data) throws {
        let suite = Data("HPKE".utf8) + kem + [0, 1, 0, 3]
        let hashes = [
            try Self.extract(suite, "psk_id_hash", .empty), try Self.extract(suite, "info_hash", SecretBytes(info)),
        ]
        let context = Data([0]) + SecretBytes(joining: hashes).insecureExport()
        let secret = try Self.extract(suite, salt: shared, "secret", .empty)
        cipher = try Crypto.Cipher(.chaCha20Poly1305, key: Self.expand(suite, secret, "key", context, count: 32))
        nonce = try Self.expand(suite, secret, "base_nonce", context, count: UInt8(AEADAlgorithm.nonceSize))
    }

    func seal(_ message: SecretBytes) throws -> Data { try cipher.seal(message.buffer, nonce: nonce.buffer) }

    /// Nil when it is not authentic.
    func open(_ sealed: Data) throws -> SecretBytes? { try cipher.open(sealed, nonce: nonce.buffer) }

    /// The shared secret of a mechanism that is built on Diffie-Hellman. `context` is the share and then the recipient.
    static func sharedSecret(kem: [UInt8], agreed: SecretBytes, context: Data) throws -> SecretBytes {
        let id = Data("KEM".utf8) + kem
        return try expand(id, extract(id, "eae_prk", agreed), "shared_secret", context, count: 32)
    }

    private static func extract(_ id: Data, salt: SecretBytes = .empty, _ label: String, _ material: SecretBytes) throws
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

extension SecretBytes {
    fileprivate static let empty = SecretBytes(Data())
}
