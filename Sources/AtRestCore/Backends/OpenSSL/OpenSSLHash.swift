#if !APPLE
internal import AtRestCOpenSSL

package final class OpenSSLHash: StreamingHash {
    private let context: OpaquePointer?
    private let size: Int

    package init(_ hash: HashAlgorithm) throws {
        OpenSSLBackend.start()
        context = EVP_MD_CTX_new()
        size = hash.byteCount
        try OpenSSLBackend.check(
            context == nil ? 0 : EVP_DigestInit_ex(context, OpenSSLBackend.digest(hash), nil), "start a hash")
    }

    deinit { EVP_MD_CTX_free(context) }

    package func update(_ piece: ByteBuffer) throws {
        try OpenSSLBackend.check(piece.withPointer { EVP_DigestUpdate(context, $0, piece.count) }, "hash")
    }

    package func finish() throws -> SecretBytes {
        try SecretBytes(count: size) { try OpenSSLBackend.check(EVP_DigestFinal_ex(context, $0.bytes, nil), "hash") }
    }
}
#endif
