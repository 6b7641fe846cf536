#if !APPLE
internal import AtRestCOpenSSL
import Foundation

/// The crypto seam on OpenSSL 3's libcrypto.
package enum OpenSSLBackend: CryptoBackend {
    package typealias Cipher = OpenSSLCipher
    package typealias CBC = OpenSSLCBC
    package typealias MAC = OpenSSLMAC
    package typealias Hash = OpenSSLHash
    package typealias P256 = OpenSSLP256
    package typealias XWing = OpenSSLXWing

    package static var version: String { String(cString: OpenSSL_version(OPENSSL_VERSION)) }

    /// Call before anything else in libcrypto. It would otherwise free its tables at exit, under a job that still runs.
    static func start() { _ = isStarted }

    private static let isStarted: Bool = OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil) == 1

    package static func fillWithRandomBytes(_ buffer: ByteBuffer) throws {
        start()
        try check(buffer.withPointer { RAND_bytes_ex(nil, $0, buffer.count, 0) }, "make random bytes")
    }

    package static func wipe(_ memory: UnsafeMutableRawBufferPointer) {
        // Several times as fast as OPENSSL_cleanse, which matters for segment buffers.
        if let start = memory.baseAddress { explicit_bzero(start, memory.count) }
    }

    package static func constantTimeEquals(_ left: ByteBuffer, _ right: ByteBuffer) -> Bool {
        guard left.count == right.count else { return false }
        return left.withPointer { first in right.withPointer { CRYPTO_memcmp(first, $0, left.count) == 0 } }
    }

    package static func pbkdf2(_ hash: HashAlgorithm, secret: SecretBytes, salt: Data, iterations: Int, count: Int)
        throws -> SecretBytes
    {
        start()
        return try SecretBytes(count: count) { key in
            defer { withExtendedLifetime(secret) {} }
            let status = try salt.withBuffer { salt in
                PKCS5_PBKDF2_HMAC(
                    secret.buffer.memory.baseAddress, try length(secret.buffer), salt.bytes, try length(salt),
                    Int32(iterations), digest(hash), try length(key), key.bytes)
            }
            try check(status, "run PBKDF2")
        }
    }

    /// RFC 5869 over libcrypto's HMAC. Its own HKDF caps `info`, which for Tink is the caller's associated data.
    package static func hkdf(_ hash: HashAlgorithm, key: SecretBytes, salt: Data, info: Data, count: Int) throws
        -> SecretBytes
    {
        let mac = try MAC(hash, key: SecretBytes(salt))
        let size = hash.byteCount
        mac.key = try SecretBytes(count: size) { try mac.authenticate(key.buffer, followedBy: .empty, into: $0) }
        return try hkdfExpand(hash, with: mac, info: info, count: count)
    }

    package static func scrypt(passphrase: SecretBytes, salt: Data, logN: Int, r: Int, p: Int, count: Int) throws
        -> SecretBytes
    {
        start()
        return try SecretBytes(count: count) { key in
            defer { withExtendedLifetime(passphrase) {} }
            // The caller has applied its own limit, so libcrypto's 32 MiB one is lifted.
            let status = salt.withBuffer { salt in
                EVP_PBE_scrypt(
                    passphrase.buffer.memory.baseAddress, passphrase.count, salt.bytes, salt.count,
                    1 << UInt64(logN), UInt64(r), UInt64(p), .max, key.bytes, count)
            }
            try check(status, "run scrypt with work factor \(logN), which needs 2^\(logN) KiB of memory")
        }
    }

    package static func x25519PublicKey(of privateKey: SecretBytes) throws -> Data {
        let key = try x25519Key(privateKey)
        defer { EVP_PKEY_free(key) }
        return try Data(count: 32) { output in
            var count = output.count
            try check(EVP_PKEY_get_raw_public_key(key, output.bytes, &count), "derive an X25519 public key")
        }
    }

    package static func x25519(_ privateKey: SecretBytes, peer: Data) throws -> SecretBytes? {
        let key = try x25519Key(privateKey)
        defer { EVP_PKEY_free(key) }
        let peerKey = peer.withBuffer { EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nil, $0.bytes, $0.count) }
        defer { EVP_PKEY_free(peerKey) }
        guard let peerKey else { throw failure("load an X25519 key") }
        defer { ERR_clear_error() }
        return try agree(EVP_PKEY_CTX_new(key, nil), peer: peerKey)
    }

    /// Frees the context. Nil when the agreement itself fails, and its error is then still in the queue.
    static func agree(_ context: OpaquePointer?, peer: OpaquePointer) throws -> SecretBytes? {
        defer { EVP_PKEY_CTX_free(context) }
        guard context != nil, EVP_PKEY_derive_init(context) == 1, EVP_PKEY_derive_set_peer(context, peer) == 1 else {
            throw failure("start a key agreement")
        }
        let shared = ByteBuffer(count: 32)
        var count = shared.count
        guard EVP_PKEY_derive(context, shared.bytes, &count) == 1, count == 32 else { return nil }
        return SecretBytes(taking: shared)
    }

    private static func x25519Key(_ secret: SecretBytes) throws -> OpaquePointer {
        start()
        let key = secret.buffer.withPointer { EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nil, $0, secret.count) }
        guard let key else { throw failure("load an X25519 key") }
        return key
    }

    static func digest(_ hash: HashAlgorithm) -> OpaquePointer? {
        switch hash {
        case .md5: EVP_md5()
        case .sha1: EVP_sha1()
        case .sha256: EVP_sha256()
        case .sha512: EVP_sha512()
        }
    }

    static func length(_ buffer: ByteBuffer) throws -> Int32 {
        guard let length = Int32(exactly: buffer.count) else {
            throw AtRestError(.limitExceeded, "OpenSSL takes at most 2 GiB in one piece")
        }
        return length
    }

    static func check(_ status: Int32, _ action: @autoclosure () -> String) throws {
        guard status == 1 else { throw failure(action()) }
    }

    static func failure(_ action: String) -> AtRestError {
        let reason = ERR_reason_error_string(ERR_peek_error()).map { ": " + String(cString: $0) } ?? ""
        ERR_clear_error()
        return AtRestError(.io, "OpenSSL could not \(action)\(reason)")
    }
}

extension ByteBuffer {
    /// The start of the memory as libcrypto takes it. The caller keeps the buffer alive.
    var bytes: UnsafeMutablePointer<UInt8>? { memory.baseAddress?.assumingMemoryBound(to: UInt8.self) }
}
#endif
