#if !APPLE
internal import AtRestCOpenSSL
import Foundation

package enum OpenSSLP256: P256Operations {
    package static func point(decoding bytes: Data) -> Data? {
        OpenSSLBackend.start()
        // OpenSSL also takes the hybrid form, and the point at infinity.
        guard (bytes.count == 65 && bytes.first == 4) || (bytes.count == 33 && [2, 3].contains(bytes.first)) else {
            return nil
        }
        return makingPoint { group, point in
            bytes.withBuffer { EC_POINT_oct2point(group, point, $0.bytes, $0.count, nil) == 1 }
        }
    }

    package static func publicKey(of scalar: SecretBytes) -> Data? {
        OpenSSLBackend.start()
        guard scalar.count == 32, let number = scalar.buffer.withPointer({ BN_bin2bn($0, 32, nil) }) else { return nil }
        defer { BN_clear_free(number) }
        BN_set_flags(number, BN_FLG_CONSTTIME)
        return makingPoint { group, point in
            BN_is_zero(number) == 0 && BN_cmp(number, EC_GROUP_get0_order(group)) < 0
                && EC_POINT_mul(group, point, number, nil, nil, nil) == 1
        }
    }

    package static func scalar(fromDER der: SecretBytes) -> SecretBytes? {
        OpenSSLBackend.start()
        defer { ERR_clear_error() }
        guard let key = privateKey(der: der) else { return nil }
        defer { EVP_PKEY_free(key) }
        var name: [CChar] = Array(repeating: 0, count: 64)
        var number: OpaquePointer?
        guard EVP_PKEY_get_group_name(key, &name, name.count, nil) == 1, OBJ_sn2nid(name) == NID_X9_62_prime256v1,
            EVP_PKEY_get_bn_param(key, "priv", &number) == 1
        else { return nil }
        defer { BN_clear_free(number) }
        let scalar = ByteBuffer(count: 32)
        return BN_bn2binpad(number, scalar.bytes, 32) == 32 ? SecretBytes(taking: scalar) : nil
    }

    package static func agree(_ scalar: SecretBytes, peer: Data) throws -> SecretBytes {
        let shared = try withKey(scalar) { key in
            try withKey(point: peer) { try OpenSSLBackend.agree(EVP_PKEY_CTX_new(key, nil), peer: $0) }
        }
        guard let shared else { throw OpenSSLBackend.failure("agree on a key") }
        return shared
    }

    package static func sign(digest: Data, with scalar: SecretBytes) throws -> Data {
        guard let signature = try withKey(scalar, { sign(digest: digest, in: EVP_PKEY_CTX_new($0, nil)) }) else {
            throw OpenSSLBackend.failure("sign")
        }
        return signature
    }

    package static func verify(_ signature: Data, digest: Data, publicKey: Data) throws -> Bool? {
        try withKey(point: publicKey) { key in
            let context = EVP_PKEY_CTX_new(key, nil)
            defer { EVP_PKEY_CTX_free(context) }
            try OpenSSLBackend.check(EVP_PKEY_verify_init(context), "start to verify")
            defer { ERR_clear_error() }
            guard !signature.isEmpty else { return nil }
            let result = signature.withBuffer { signature in
                digest.withBuffer { EVP_PKEY_verify(context, signature.bytes, signature.count, $0.bytes, $0.count) }
            }
            return result < 0 ? nil : result == 1
        }
    }

    /// Frees the context. After a failure, the error is still in the queue.
    static func sign(digest: Data, in context: OpaquePointer?) -> Data? {
        defer { EVP_PKEY_CTX_free(context) }
        let signature = ByteBuffer(count: 80)
        var count = signature.count
        guard context != nil, EVP_PKEY_sign_init(context) == 1,
            EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) == 1,
            digest.withBuffer({ EVP_PKEY_sign(context, signature.bytes, &count, $0.bytes, $0.count) }) == 1
        else { return nil }
        return Data(signature.prefix(count))
    }

    static func withKey<Result>(point: Data, in library: OpaquePointer? = nil, _ body: (OpaquePointer) throws -> Result)
        throws -> Result
    {
        OpenSSLBackend.start()
        let key = P256Encoding.publicKeyInfo(point).withBuffer { der in
            var start = UnsafePointer(der.bytes)
            return d2i_PUBKEY_ex(nil, &start, der.count, library, library == nil ? nil : "provider=default")
        }
        guard let key else { throw OpenSSLBackend.failure("load a public key") }
        defer { EVP_PKEY_free(key) }
        return try body(key)
    }

    private static func withKey<Result>(_ scalar: SecretBytes, _ body: (OpaquePointer) throws -> Result) throws
        -> Result
    {
        guard let point = publicKey(of: scalar),
            let key = privateKey(der: P256Encoding.privateKeyInfo(scalar, point: point))
        else {
            throw OpenSSLBackend.failure("load a private key")
        }
        defer { EVP_PKEY_free(key) }
        return try body(key)
    }

    private static func privateKey(der: SecretBytes) -> OpaquePointer? {
        der.buffer.withPointer {
            var start = UnsafePointer($0)
            return d2i_AutoPrivateKey(nil, &start, der.count)
        }
    }

    private static func makingPoint(_ set: (_ group: OpaquePointer, _ point: OpaquePointer) -> Bool) -> Data? {
        defer { ERR_clear_error() }
        guard let group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1) else { return nil }
        defer { EC_GROUP_free(group) }
        guard let point = EC_POINT_new(group) else { return nil }
        defer { EC_POINT_free(point) }
        let bytes = ByteBuffer(count: 65)
        guard set(group, point),
            EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, bytes.bytes, 65, nil) == 65
        else { return nil }
        return Data(bytes)
    }
}
#endif
