internal import COpenSSL

/// An AEAD that is keyed once; each message sets only the nonce and the direction.
package final class OpenSSLCipher: AEADCipher {
    private let context: OpaquePointer

    package init(_ algorithm: AEADAlgorithm, key: SecretBytes) throws {
        let cipher: OpaquePointer? =
            switch (algorithm, key.count) {
            case (.aesGCM, 16): EVP_aes_128_gcm()
            case (.aesGCM, 24): EVP_aes_192_gcm()
            case (.aesGCM, 32): EVP_aes_256_gcm()
            case (.chaCha20Poly1305, 32): EVP_chacha20_poly1305()
            default: throw AtRestError(.invalidArgument, "a key of \(key.count) bytes does not fit this cipher")
            }
        guard let context = EVP_CIPHER_CTX_new() else { throw OpenSSLBackend.failure("allocate a cipher") }
        self.context = context
        let status = key.buffer.withPointer { EVP_CipherInit_ex2(context, cipher, $0, nil, 1, nil) }
        try OpenSSLBackend.check(status, "key a cipher")
    }

    deinit { EVP_CIPHER_CTX_free(context) }

    package func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into sealed: ByteBuffer)
        throws
    {
        precondition(sealed.count == plaintext.count + AEADAlgorithm.tagSize)
        try start(encrypting: true, plaintext, nonce: nonce, authenticating: authenticating, into: sealed)
        var written: Int32 = 0
        try sealed.dropFirst(plaintext.count).withPointer { tag in
            try OpenSSLBackend.check(EVP_CipherFinal_ex(context, tag, &written), "encrypt")
            try OpenSSLBackend.check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, tag), "make a tag")
        }
    }

    package func open(_ sealed: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into plaintext: ByteBuffer)
        throws -> Bool
    {
        precondition(sealed.count == plaintext.count + AEADAlgorithm.tagSize)
        var isAuthentic = false
        defer { if !isAuthentic { plaintext.wipe() } }
        let ciphertext = sealed.prefix(plaintext.count)
        try start(encrypting: false, ciphertext, nonce: nonce, authenticating: authenticating, into: plaintext)
        var written: Int32 = 0
        try sealed.dropFirst(plaintext.count).withPointer { tag in
            try OpenSSLBackend.check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, 16, tag), "check a tag")
            // An AEAD's last step writes no bytes, but wants a pointer all the same.
            isAuthentic = EVP_CipherFinal_ex(context, tag, &written) == 1
        }
        if !isAuthentic { ERR_clear_error() }
        return isAuthentic
    }

    private func start(
        encrypting: Bool, _ input: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into output: ByteBuffer
    ) throws {
        precondition(nonce.count == AEADAlgorithm.nonceSize)
        let status = nonce.withPointer { EVP_CipherInit_ex2(context, nil, nil, $0, encrypting ? 1 : 0, nil) }
        try OpenSSLBackend.check(status, "set a nonce")
        try update(authenticating, into: nil)
        try output.withPointer { try update(input, into: $0) }
    }

    private func update(_ input: ByteBuffer, into output: UnsafeMutablePointer<UInt8>?) throws {
        guard !input.isEmpty else { return }
        var written: Int32 = 0
        let count = try OpenSSLBackend.length(input)
        let status = input.withPointer { EVP_CipherUpdate(context, output, &written, $0, count) }
        try OpenSSLBackend.check(status, "run a cipher")
    }
}
