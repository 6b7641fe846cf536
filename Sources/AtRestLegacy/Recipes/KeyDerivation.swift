import Foundation

/// A hash function that a legacy format derives its key with.
public struct LegacyDigest: Hashable, Sendable {
    let algorithm: HashAlgorithm

    /// MD5.
    public static let md5 = LegacyDigest(algorithm: .md5)
    /// SHA-1.
    public static let sha1 = LegacyDigest(algorithm: .sha1)
    /// SHA-256.
    public static let sha256 = LegacyDigest(algorithm: .sha256)
    /// SHA-512.
    public static let sha512 = LegacyDigest(algorithm: .sha512)
}

/// How a passphrase became a key.
struct KeyDerivation: Sendable {
    let digest: LegacyDigest
    /// Of PBKDF2. Nil for OpenSSL's `EVP_BytesToKey`.
    let iterations: Int?

    init(digest: LegacyDigest, iterations: Int?) throws {
        if let iterations, iterations < 1 {
            throw AtRestError(.invalidArgument, "the iteration count must be at least 1")
        }
        self.digest = digest
        self.iterations = iterations
    }

    static func keySize(bits: Int) throws -> Int {
        guard [128, 192, 256].contains(bits) else {
            throw AtRestError(.invalidArgument, "an AES key has 128, 192 or 256 bits, not \(bits)")
        }
        return bits / 8
    }

    func derive(from secret: SecretBytes, salt: Data, count: Int, limits: Limits) throws -> SecretBytes {
        if let iterations {
            try limits.check(iterations: iterations)
            return try Crypto.pbkdf2(digest.algorithm, secret: secret, salt: salt, iterations: iterations, count: count)
        }
        return try SecretBytes(count: count) { output in
            var previous = ByteBuffer.empty
            for offset in stride(from: 0, to: count, by: digest.algorithm.byteCount) {
                let hash = try Crypto.Hash(digest.algorithm)
                for part in [previous, secret.buffer, ByteBuffer(copying: salt)] { try hash.update(part) }
                previous = try hash.finish().buffer
                output.dropFirst(offset).fill(from: previous)
            }
        }
    }
}

extension Limits {
    func check(iterations: Int) throws {
        // The systems take no more, whatever the caller allows.
        let limit = min(legacyIterations, Int(Int32.max))
        guard iterations > limit else { return }
        throw AtRestError.overLimit(
            "the iteration count, \(iterations), is over the limit of \(limit)", raise: "legacyIterations")
    }
}
