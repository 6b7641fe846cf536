#if !APPLE
internal import AtRestCOpenSSL

/// An AEAD that is keyed once; each message sets only the nonce and the direction.
package final class OpenSSLCipher: AEADCipher {
    private static let tagName: StaticString = "tag"

    // Fetched once, which spares each key a search, and safe to share between threads.
    private nonisolated(unsafe) static let aes256: OpaquePointer? = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil)

    private let context: OpaquePointer
    private let nonceSize: Int
    /// A parameter list that names only the tag. It is built once, since that shows in the cost of a 4 KiB message.
    private let tag: UnsafeMutablePointer<OSSL_PARAM>

    package init(_ algorithm: AEADAlgorithm, key: SecretBytes, nonceSize: Int) throws {
        OpenSSLBackend.start()
        self.nonceSize = nonceSize
        let cipher: OpaquePointer? =
            switch (algorithm, key.count) {
            case (.aesGCM, 16): EVP_aes_128_gcm()
            case (.aesGCM, 24): EVP_aes_192_gcm()
            case (.aesGCM, 32): Self.aes256
            case (.chaCha20Poly1305, 32): EVP_chacha20_poly1305()
            default: throw AtRestError(.invalidArgument, "a key of \(key.count) bytes does not fit this cipher")
            }
        guard let context = EVP_CIPHER_CTX_new() else { throw OpenSSLBackend.failure("allocate a cipher") }
        self.context = context
        tag = .allocate(capacity: 2)
        tag.initialize(repeating: OSSL_PARAM_construct_end(), count: 2)
        tag.pointee = OSSL_PARAM_construct_octet_string(Self.tagName.cString, nil, AEADAlgorithm.tagSize)
        let status = key.buffer.withPointer { EVP_CipherInit_ex2(context, cipher, $0, nil, 1, nil) }
        try OpenSSLBackend.check(status, "key a cipher")
        guard nonceSize != AEADAlgorithm.nonceSize else { return }
        try OpenSSLBackend.check(
            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, Int32(nonceSize), nil), "size a nonce")
    }

    deinit {
        EVP_CIPHER_CTX_free(context)
        tag.deallocate()
    }

    package func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into sealed: ByteBuffer)
        throws
    {
        precondition(sealed.count == plaintext.count + AEADAlgorithm.tagSize && nonce.count == nonceSize)
        defer { withExtendedLifetime((nonce, sealed)) {} }
        var written: Int32 = 0
        tag.pointee.data = sealed.memory.baseAddress?.advanced(by: plaintext.count)
        guard EVP_CipherInit_ex2(context, nil, nil, nonce.bytes, 1, nil) == 1, update(authenticating, into: nil),
            update(plaintext, into: sealed.bytes), EVP_CipherFinal_ex(context, sealed.bytes, &written) == 1,
            EVP_CIPHER_CTX_get_params(context, tag) == 1
        else { throw OpenSSLBackend.failure("encrypt") }
    }

    package func open(_ sealed: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into plaintext: ByteBuffer)
        throws -> Bool
    {
        precondition(sealed.count == plaintext.count + AEADAlgorithm.tagSize && nonce.count == nonceSize)
        defer { withExtendedLifetime((nonce, sealed, plaintext)) {} }
        var written: Int32 = 0
        tag.pointee.data = sealed.memory.baseAddress?.advanced(by: plaintext.count)
        guard EVP_CipherInit_ex2(context, nil, nil, nonce.bytes, 0, tag) == 1, update(authenticating, into: nil),
            update(sealed.prefix(plaintext.count), into: plaintext.bytes)
        else {
            plaintext.wipe()
            throw OpenSSLBackend.failure("decrypt")
        }
        // An AEAD's last step writes no bytes, but wants a pointer all the same.
        if EVP_CipherFinal_ex(context, sealed.bytes, &written) == 1 { return true }
        plaintext.wipe()
        ERR_clear_error()
        return false
    }

    private func update(_ input: ByteBuffer, into output: UnsafeMutablePointer<UInt8>?) -> Bool {
        guard let count = Int32(exactly: input.count) else { return false }
        var written: Int32 = 0
        return count == 0 || input.withPointer { EVP_CipherUpdate(context, output, &written, $0, count) } == 1
    }
}
#endif
