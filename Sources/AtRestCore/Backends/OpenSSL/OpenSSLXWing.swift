#if !APPLE
internal import AtRestCOpenSSL
import Foundation

/// X-Wing (draft-connolly-cfrg-xwing-kem) over libcrypto's ML-KEM, X25519 and SHA-3.
///
/// ML-KEM is asked for by name, so a build against OpenSSL 3.0 finds it in whichever later release it runs on.
package enum OpenSSLXWing: XWingOperations {
    private static let algorithm: String = "ML-KEM-768"
    private static let label = Data(#"\.//^\"#.utf8)
    private static let latticeKeySize: Int = 1184
    private static let latticeShareSize: Int = 1088

    package static let requirement: String = "OpenSSL 3.5 or later"

    package static let isAvailable: Bool = {
        OpenSSLBackend.start()
        let context = EVP_PKEY_CTX_new_from_name(nil, algorithm, nil)
        EVP_PKEY_CTX_free(context)
        ERR_clear_error()
        return context != nil
    }()

    package static func publicKey(of seed: SecretBytes) throws -> Data {
        try withKeys(of: seed) { latticeKey, curveKey in
            let latticePart = try Data(count: latticeKeySize) { output in
                var count = output.count
                try OpenSSLBackend.check(
                    EVP_PKEY_get_raw_public_key(latticeKey, output.bytes, &count), "export an ML-KEM key")
            }
            return try latticePart + OpenSSLBackend.x25519PublicKey(of: curveKey)
        }
    }

    package static func encapsulate(for publicKey: Data) throws -> (secret: SecretBytes, share: Data)? {
        let curveRecipient = publicKey.dropFirst(latticeKeySize)
        let latticeKey = publicKey.withBuffer {
            EVP_PKEY_new_raw_public_key_ex(nil, algorithm, nil, $0.bytes, latticeKeySize)
        }
        defer { EVP_PKEY_free(latticeKey) }
        let ephemeral = try SecretBytes.random()
        guard let latticeKey, let curveSecret = try OpenSSLBackend.x25519(ephemeral, peer: curveRecipient) else {
            ERR_clear_error()
            return nil
        }

        let context = EVP_PKEY_CTX_new_from_pkey(nil, latticeKey, nil)
        defer { EVP_PKEY_CTX_free(context) }
        let latticeShare = ByteBuffer(count: latticeShareSize)
        let latticeSecret = try SecretBytes(count: 32) { secret in
            var shareSize = latticeShare.count
            var secretSize = secret.count
            guard EVP_PKEY_encapsulate_init(context, nil) == 1,
                EVP_PKEY_encapsulate(context, latticeShare.bytes, &shareSize, secret.bytes, &secretSize) == 1
            else { throw OpenSSLBackend.failure("encapsulate with ML-KEM") }
        }
        let curveShare = try OpenSSLBackend.x25519PublicKey(of: ephemeral)
        let secret = try combine(latticeSecret, curveSecret, share: curveShare, recipient: curveRecipient)
        return (secret, Data(latticeShare) + curveShare)
    }

    package static func decapsulate(_ share: Data, with seed: SecretBytes) throws -> SecretBytes {
        try withKeys(of: seed) { latticeKey, curveKey in
            let context = EVP_PKEY_CTX_new_from_pkey(nil, latticeKey, nil)
            defer { EVP_PKEY_CTX_free(context) }
            let latticeSecret = try SecretBytes(count: 32) { secret in
                var secretSize = secret.count
                guard EVP_PKEY_decapsulate_init(context, nil) == 1,
                    share.withBuffer({
                        EVP_PKEY_decapsulate(context, secret.bytes, &secretSize, $0.bytes, latticeShareSize)
                    }) == 1
                else { throw OpenSSLBackend.failure("decapsulate with ML-KEM") }
            }
            let curveShare = share.dropFirst(latticeShareSize)
            guard let curveSecret = try OpenSSLBackend.x25519(curveKey, peer: curveShare) else {
                throw OpenSSLBackend.failure("agree with an X25519 point of low order")
            }
            let recipient = try OpenSSLBackend.x25519PublicKey(of: curveKey)
            return try combine(latticeSecret, curveSecret, share: curveShare, recipient: recipient)
        }
    }

    /// The seed is stretched to 64 bytes for the ML-KEM key, and then 32 that are the X25519 one.
    private static func withKeys<Result>(of seed: SecretBytes, _ body: (OpaquePointer, SecretBytes) throws -> Result)
        throws
        -> Result
    {
        let stretched = try hash(seed, with: EVP_shake256(), count: 96)
        let context = EVP_PKEY_CTX_new_from_name(nil, algorithm, nil)
        defer { EVP_PKEY_CTX_free(context) }
        var key: OpaquePointer?
        defer { EVP_PKEY_free(key) }
        let isMade = "seed".withCString { name in
            let parameters = [
                OSSL_PARAM_construct_octet_string(name, stretched.buffer.bytes, 64), OSSL_PARAM_construct_end(),
            ]
            return EVP_PKEY_keygen_init(context) == 1 && EVP_PKEY_CTX_set_params(context, parameters) == 1
                && EVP_PKEY_generate(context, &key) == 1
        }
        guard isMade, let key else { throw OpenSSLBackend.failure("make an ML-KEM key") }
        return try body(key, SecretBytes(taking: stretched.buffer.dropFirst(64)))
    }

    private static func combine(_ latticeSecret: SecretBytes, _ curveSecret: SecretBytes, share: Data, recipient: Data)
        throws
        -> SecretBytes
    {
        let message = SecretBytes(joining: [latticeSecret, curveSecret, SecretBytes(share + recipient + label)])
        return try hash(message, with: EVP_sha3_256(), count: 32)
    }

    private static func hash(_ message: SecretBytes, with digest: OpaquePointer?, count: Int) throws -> SecretBytes {
        let context = EVP_MD_CTX_new()
        defer { EVP_MD_CTX_free(context) }
        let hasAnyLength = EVP_MD_get_flags(digest) & UInt(EVP_MD_FLAG_XOF) != 0
        return try SecretBytes(count: count) { output in
            guard context != nil, EVP_DigestInit_ex(context, digest, nil) == 1,
                message.buffer.withPointer({ EVP_DigestUpdate(context, $0, message.count) }) == 1,
                (hasAnyLength
                    ? EVP_DigestFinalXOF(context, output.bytes, count) : EVP_DigestFinal_ex(context, output.bytes, nil))
                    == 1
            else { throw OpenSSLBackend.failure("compute SHA-3") }
        }
    }
}
#endif
