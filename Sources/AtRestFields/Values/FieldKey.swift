import AtRestCore
import Foundation

/// One version of one field's keys, for one thread at a time.
final class FieldKey {
    let version: UInt32
    /// The version, and four bytes that depend on the source's key but not on the field. So a value from another
    /// field is damage, and one from another source of keys is not.
    let fingerprint: UInt64
    let cipher: Crypto.Cipher

    /// Three keys of 32 bytes: for values, exact tokens and prefix tokens.
    private let material: SecretBytes
    private let stretching: Int
    private lazy var macs: [Crypto.MAC?] = [nil, nil]
    private let digest = ByteBuffer(count: 32)

    /// Nil when the source has no such version.
    init?(version: UInt32, of spec: FieldSpec, from source: any VersionedKeySource) throws {
        guard let root = try source.key(version: version) else { return nil }
        guard root.count >= 32 else { throw AtRestError(.invalidArgument, "a key must have at least 32 bytes") }
        func derive(_ info: String, count: Int) throws -> SecretBytes {
            try Crypto.hkdf(.sha256, key: root, salt: Data(), info: Data(info.utf8), count: count)
        }
        self.version = version
        stretching = spec.options.stretching
        fingerprint =
            try UInt64(version) << 32 | UInt64(derive("AtRest field fingerprint", count: 4).buffer.bigEndian32(at: 0))
        material = try derive("AtRest field keys " + spec.name, count: 96)
        cipher = try Crypto.Cipher(.aesGCM, key: SecretBytes(taking: material.buffer.prefix(32)))
    }

    /// Short enough to collide now and then, which the check after decryption makes harmless.
    func token(_ kind: FieldSearch, of text: ByteBuffer) throws -> Int32 {
        let index = kind == .exact ? 0 : 1
        let start = 32 + 32 * index
        let mac = try macs[index] ?? Crypto.MAC(.sha256, key: SecretBytes(taking: material.buffer[start..<start + 32]))
        macs[index] = mac
        try mac.authenticate(text, followedBy: .empty, into: digest)
        guard stretching > 0 else { return Int32(bitPattern: digest.bigEndian32(at: 0)) }
        let stretched = try Crypto.pbkdf2(
            .sha256, secret: SecretBytes(taking: digest), salt: Data("AtRest field token".utf8), iterations: stretching,
            count: 4)
        return Int32(bitPattern: stretched.buffer.bigEndian32(at: 0))
    }
}
