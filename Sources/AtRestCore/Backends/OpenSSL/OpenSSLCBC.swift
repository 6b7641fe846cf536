#if !APPLE
internal import AtRestCOpenSSL

package final class OpenSSLCBC: CBCCipher {
    // AES expands its key differently for each direction.
    private let encrypting: OpaquePointer? = EVP_CIPHER_CTX_new()
    private let decrypting: OpaquePointer? = EVP_CIPHER_CTX_new()

    package init(key: SecretBytes) throws {
        OpenSSLBackend.start()
        let cipher: OpaquePointer? =
            switch key.count {
            case 16: EVP_aes_128_cbc()
            case 24: EVP_aes_192_cbc()
            case 32: EVP_aes_256_cbc()
            default: throw AtRestError(.invalidArgument, "a key of \(key.count) bytes does not fit AES")
            }
        for (context, direction) in [(encrypting, 1 as Int32), (decrypting, 0)] {
            guard let context else { throw OpenSSLBackend.failure("allocate a cipher") }
            let status = key.buffer.withPointer { EVP_CipherInit_ex2(context, cipher, $0, nil, direction, nil) }
            try OpenSSLBackend.check(status, "key a cipher")
            try OpenSSLBackend.check(EVP_CIPHER_CTX_set_padding(context, 0), "turn padding off")
        }
    }

    deinit {
        EVP_CIPHER_CTX_free(encrypting)
        EVP_CIPHER_CTX_free(decrypting)
    }

    package func encrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        try run(encrypting, input, iv: iv, into: output)
    }

    package func decrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        try run(decrypting, input, iv: iv, into: output)
    }

    private func run(_ context: OpaquePointer?, _ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        precondition(iv.count == 16 && input.count == output.count && input.count.isMultiple(of: 16))
        defer { withExtendedLifetime((input, iv, output)) {} }
        var written: Int32 = 0
        try OpenSSLBackend.check(EVP_CipherInit_ex2(context, nil, nil, iv.bytes, -1, nil), "set an IV")
        let status = EVP_CipherUpdate(context, output.bytes, &written, input.bytes, try OpenSSLBackend.length(input))
        try OpenSSLBackend.check(written == input.count ? status : 0, "run a cipher")
    }
}
#endif
