#if !APPLE
internal import AtRestCOpenSSL

package final class OpenSSLMAC: MessageAuthenticator {
    // Fetched once, and safe to share between threads.
    private nonisolated(unsafe) static let algorithm: OpaquePointer? = EVP_MAC_fetch(nil, "HMAC", nil)

    private let context: OpaquePointer
    private let size: Int
    /// Given again to start each message.
    var key: SecretBytes

    package init(_ hash: HashAlgorithm, key: SecretBytes) throws {
        OpenSSLBackend.start()
        guard let algorithm = Self.algorithm, let context = EVP_MAC_CTX_new(algorithm) else {
            throw OpenSSLBackend.failure("allocate an HMAC")
        }
        self.context = context
        self.key = key
        size = hash.byteCount
        let name = UnsafeMutablePointer(mutating: EVP_MD_get0_name(OpenSSLBackend.digest(hash)))
        let status = "digest".withCString {
            EVP_MAC_CTX_set_params(
                context, [OSSL_PARAM_construct_utf8_string($0, name, 0), OSSL_PARAM_construct_end()])
        }
        try OpenSSLBackend.check(status, "choose a hash")
    }

    deinit { EVP_MAC_CTX_free(context) }

    package func authenticate(_ message: ByteBuffer, followedBy suffix: ByteBuffer, into mac: ByteBuffer) throws {
        try compute(mac) { update(message) && update(suffix) }
    }

    package func authenticate(pieces next: () throws -> ByteBuffer?, into mac: ByteBuffer) throws {
        try compute(mac) {
            while let piece = try next() {
                guard update(piece) else { return false }
            }
            return true
        }
    }

    private func update(_ piece: ByteBuffer) -> Bool {
        piece.withPointer { EVP_MAC_update(context, $0, piece.count) == 1 }
    }

    private func compute(_ mac: ByteBuffer, feeding feed: () throws -> Bool) throws {
        precondition(mac.count == size)
        var written = 0
        guard EVP_MAC_init(context, key.buffer.bytes, key.count, nil) == 1, try feed(),
            mac.withPointer({ EVP_MAC_final(context, $0, &written, size) }) == 1
        else { throw OpenSSLBackend.failure("compute an HMAC") }
    }
}
#endif
