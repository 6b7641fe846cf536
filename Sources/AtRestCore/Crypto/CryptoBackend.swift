import Foundation

#if APPLE
package typealias Crypto = AppleBackend
#else
package typealias Crypto = OpenSSLBackend
#endif

package enum HashAlgorithm: Sendable {
    /// Only for reading what `openssl enc` and CryptoJS wrote.
    case md5
    case sha1, sha256, sha512

    package var byteCount: Int {
        switch self {
        case .md5: 16
        case .sha1: 20
        case .sha256: 32
        case .sha512: 64
        }
    }
}

/// Both add a 16-byte tag, and take a 12-byte nonce. AES-GCM can also take a longer one.
package enum AEADAlgorithm: Sendable {
    /// With a key of 16, 24 or 32 bytes.
    case aesGCM
    case chaCha20Poly1305

    package static let nonceSize: Int = 12
    package static let tagSize: Int = 16
}

/// A keyed cipher, for one thread at a time. A message is handled whole, and input and output never overlap,
/// because CryptoKit has no streaming or in-place form.
package protocol AEADCipher: AnyObject {
    init(_ algorithm: AEADAlgorithm, key: SecretBytes, nonceSize: Int) throws

    /// Writes the ciphertext and then the tag to `sealed`, which has exactly that size.
    func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into sealed: ByteBuffer) throws

    /// Returns false when the message is not authentic, and then leaves none of it in `plaintext`.
    func open(_ sealed: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into plaintext: ByteBuffer) throws
        -> Bool
}

extension AEADCipher {
    package init(_ algorithm: AEADAlgorithm, key: SecretBytes) throws {
        try self.init(algorithm, key: key, nonceSize: AEADAlgorithm.nonceSize)
    }

    /// The ciphertext, and then the tag.
    package func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating context: Data = Data()) throws -> Data
    {
        try Data(count: plaintext.count + AEADAlgorithm.tagSize) { sealed in
            try context.withBuffer { try seal(plaintext, nonce: nonce, authenticating: $0, into: sealed) }
        }
    }

    /// Nil when it is too short, or not authentic.
    package func open(_ sealed: Data, nonce: ByteBuffer, authenticating context: Data = Data()) throws -> SecretBytes? {
        guard sealed.count >= AEADAlgorithm.tagSize else { return nil }
        let plaintext = ByteBuffer(count: sealed.count - AEADAlgorithm.tagSize)
        let isAuthentic = try sealed.withBuffer { sealed in
            try context.withBuffer { try open(sealed, nonce: nonce, authenticating: $0, into: plaintext) }
        }
        return isAuthentic ? SecretBytes(taking: plaintext) : nil
    }
}

/// A hash of data that comes in pieces. It is finished once.
package protocol StreamingHash: AnyObject {
    init(_ hash: HashAlgorithm) throws
    func update(_ piece: ByteBuffer) throws
    func finish() throws -> SecretBytes
}

/// P-256 in software. A private key is its 32-byte scalar, and a public one its 65 bytes in X9.63 form.
package protocol P256Operations {
    /// The uncompressed form of a point in either form, or nil when it is not on the curve.
    static func point(decoding bytes: Data) -> Data?
    /// Nil for a scalar that is out of range.
    static func publicKey(of scalar: SecretBytes) -> Data?
    /// From PKCS #8 or SEC 1. Nil for anything but a P-256 key.
    static func scalar(fromDER der: SecretBytes) -> SecretBytes?
    static func agree(_ scalar: SecretBytes, peer: Data) throws -> SecretBytes
    /// The signature of a SHA-256 digest, in DER.
    static func sign(digest: Data, with scalar: SecretBytes) throws -> Data
    /// Nil when the signature is not DER.
    static func verify(_ signature: Data, digest: Data, publicKey: Data) throws -> Bool?
}

/// X-Wing: ML-KEM-768 together with X25519. A private key is a seed of 32 bytes. Sizes have been checked by the caller.
package protocol XWingOperations {
    /// What a system needs for it, for the message on one that lacks it.
    static var requirement: String { get }
    /// Nothing else may be called unless this is true.
    static var isAvailable: Bool { get }

    static func publicKey(of seed: SecretBytes) throws -> Data
    /// A new secret, and the share from which the key's owner gets it. Nil for a key that is not valid.
    static func encapsulate(for publicKey: Data) throws -> (secret: SecretBytes, share: Data)?
    /// A share that was made for another key gives another secret, and no error.
    static func decapsulate(_ share: Data, with seed: SecretBytes) throws -> SecretBytes
}

/// AES-CBC on whole blocks, with no padding. Keyed once, for one thread at a time.
package protocol CBCCipher: AnyObject {
    /// The key has 16, 24 or 32 bytes.
    init(key: SecretBytes) throws
    func encrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws
    func decrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws
}

/// HMAC, keyed once, for one thread at a time.
package protocol MessageAuthenticator: AnyObject {
    init(_ hash: HashAlgorithm, key: SecretBytes) throws
    /// `mac` has the hash's size.
    func authenticate(_ message: ByteBuffer, followedBy suffix: ByteBuffer, into mac: ByteBuffer) throws
    /// For a message of any size. `next` gives its pieces, and then nil.
    func authenticate(pieces next: () throws -> ByteBuffer?, into mac: ByteBuffer) throws
}

/// All the cryptography that AtRest takes from the system.
package protocol CryptoBackend {
    associatedtype Cipher: AEADCipher
    associatedtype CBC: CBCCipher
    associatedtype MAC: MessageAuthenticator
    associatedtype Hash: StreamingHash
    associatedtype P256: P256Operations
    associatedtype XWing: XWingOperations

    /// The library's name and version.
    static var version: String { get }

    static func fillWithRandomBytes(_ buffer: ByteBuffer) throws
    /// Zeroes memory in a way that the compiler cannot remove.
    static func wipe(_ memory: UnsafeMutableRawBufferPointer)
    /// Only the lengths show in the time taken.
    static func constantTimeEquals(_ left: ByteBuffer, _ right: ByteBuffer) -> Bool

    static func pbkdf2(_ hash: HashAlgorithm, secret: SecretBytes, salt: Data, iterations: Int, count: Int) throws
        -> SecretBytes
    static func hkdf(_ hash: HashAlgorithm, key: SecretBytes, salt: Data, info: Data, count: Int) throws -> SecretBytes
    static func scrypt(passphrase: SecretBytes, salt: Data, logN: Int, r: Int, p: Int, count: Int) throws -> SecretBytes

    static func x25519PublicKey(of privateKey: SecretBytes) throws -> Data
    /// Returns nil for a peer of low order, whose shared secret would be all zeros.
    static func x25519(_ privateKey: SecretBytes, peer: Data) throws -> SecretBytes?
}

extension CryptoBackend {
    package static func hmac(_ hash: HashAlgorithm, key: SecretBytes, message: ByteBuffer) throws -> SecretBytes {
        try SecretBytes(count: hash.byteCount) {
            try MAC(hash, key: key).authenticate(message, followedBy: .empty, into: $0)
        }
    }

    package static func sha256(_ data: Data) throws -> Data {
        let hash = try Hash(.sha256)
        try data.withBuffer(hash.update)
        return try hash.finish().insecureExport()
    }

    /// The second half of HKDF (RFC 5869). The first is an HMAC.
    package static func hkdfExpand(_ hash: HashAlgorithm, with mac: MAC, info: Data, count: Int) throws -> SecretBytes {
        precondition(count <= 255 * hash.byteCount)
        let size = hash.byteCount
        let output = ByteBuffer(count: (count + size - 1) / size * size)
        let suffix = ByteBuffer(count: info.count + 1)
        _ = info.withBuffer(suffix.fill(from:))
        for offset in stride(from: 0, to: count, by: size) {
            suffix[info.count] = UInt8(offset / size + 1)
            try mac.authenticate(
                output[max(0, offset - size)..<offset], followedBy: suffix, into: output[offset..<offset + size])
        }
        return SecretBytes(taking: output.prefix(count))
    }

    /// AES-GCM under a random nonce, which comes first.
    package static func box(_ secret: SecretBytes, under key: SecretBytes, context: Data) throws -> Data {
        let nonce = try randomData(count: AEADAlgorithm.nonceSize)
        return try nonce
            + Cipher(.aesGCM, key: key).seal(secret.buffer, nonce: ByteBuffer(copying: nonce), authenticating: context)
    }

    /// Nil when it is not authentic.
    package static func unbox(_ box: Data, under key: SecretBytes, context: Data) throws -> SecretBytes? {
        let nonce = ByteBuffer(copying: box.prefix(AEADAlgorithm.nonceSize))
        return try Cipher(.aesGCM, key: key).open(
            box.dropFirst(AEADAlgorithm.nonceSize), nonce: nonce, authenticating: context)
    }

    /// Random bytes that are not secret, such as a salt.
    package static func randomData(count: Int) throws -> Data {
        try Data(count: count, filledBy: fillWithRandomBytes)
    }
}
