import Foundation

/// The backend of this platform.
package typealias Crypto = OpenSSLBackend

package enum HashAlgorithm: Sendable {
    case sha1, sha256, sha512

    package var byteCount: Int {
        switch self {
        case .sha1: 20
        case .sha256: 32
        case .sha512: 64
        }
    }
}

/// Both take a 12-byte nonce and add a 16-byte tag.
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
    init(_ algorithm: AEADAlgorithm, key: SecretBytes) throws

    /// Writes the ciphertext and then the tag to `sealed`, which has exactly that size.
    func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into sealed: ByteBuffer) throws

    /// Returns false when the message is not authentic, and then leaves none of it in `plaintext`.
    func open(_ sealed: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into plaintext: ByteBuffer) throws
        -> Bool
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
}

/// All the cryptography that AtRest takes from the system.
package protocol CryptoBackend {
    associatedtype Cipher: AEADCipher
    associatedtype CBC: CBCCipher
    associatedtype MAC: MessageAuthenticator

    /// The library's name and version.
    static var version: String { get }

    static func fillWithRandomBytes(_ buffer: ByteBuffer) throws
    /// Zeroes memory in a way that the compiler cannot remove.
    static func wipe(_ memory: UnsafeMutableRawBufferPointer)
    /// Only the lengths show in the time taken.
    static func constantTimeEquals(_ left: ByteBuffer, _ right: ByteBuffer) -> Bool

    static func sha256(_ data: Data) throws -> Data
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

    /// Random bytes that are not secret, such as a salt.
    package static func randomData(count: Int) throws -> Data {
        try Data(count: count, filledBy: fillWithRandomBytes)
    }
}
