// A stand-in on libcrypto. Declarations: CryptoKit's interface in the iOS 18.0 SDK, where keys are not Sendable.
import AtRestCOpenSSL
@_exported import Foundation

public enum CryptoKitError: Error { case incorrectKeySize, incorrectParameterSize, authenticationFailure }

/// A class, so that what holds it is not Sendable.
final class Bytes {
    let all: [UInt8]

    init(_ bytes: some ContiguousBytes) { all = bytes.withUnsafeBytes { Array($0) } }
}

/// The real results are slices, whose first index is not zero.
func slice(_ bytes: some Sequence<UInt8>) -> Data { (Data(count: 3) + Array(bytes)).dropFirst(3) }

func array(_ data: some DataProtocol) -> [UInt8] { data.regions.flatMap { $0.withUnsafeBytes { Array($0) } } }

public struct SymmetricKey: ContiguousBytes {
    let bytes: Bytes

    public init<D: ContiguousBytes>(data: D) { bytes = Bytes(data) }

    public func withUnsafeBytes<R>(_ body: (UnsafeRawBufferPointer) throws -> R) rethrows -> R {
        try bytes.all.withUnsafeBytes(body)
    }
}

public enum AES {
    public enum GCM {
        public struct Nonce {
            let bytes: Bytes

            public init<D: DataProtocol>(data: D) throws {
                guard data.count >= 12 else { throw CryptoKitError.incorrectParameterSize }
                bytes = Bytes(array(data))
            }
        }

        public struct SealedBox {
            public let nonce: Nonce
            public let ciphertext: Data
            public let tag: Data

            public init<C: DataProtocol, T: DataProtocol>(nonce: Nonce, ciphertext: C, tag: T) throws {
                guard tag.count == 16 else { throw CryptoKitError.incorrectParameterSize }
                self.nonce = nonce
                self.ciphertext = slice(array(ciphertext))
                self.tag = slice(array(tag))
            }
        }

        public static func seal<P: DataProtocol, A: DataProtocol>(
            _ message: P, using key: SymmetricKey, nonce: Nonce? = nil, authenticating context: A
        ) throws -> SealedBox {
            let nonce = try nonce ?? Nonce(data: (0..<12).map { _ in UInt8.random(in: 0...255) })
            let (output, tag) = try aead(
                "aes-\(key.bytes.all.count * 8)-gcm", key, nonce.bytes, array(message), array(context), tag: nil)
            return try SealedBox(nonce: nonce, ciphertext: output, tag: tag)
        }

        public static func open<A: DataProtocol>(_ box: SealedBox, using key: SymmetricKey, authenticating context: A)
            throws -> Data
        {
            slice(
                try aead(
                    "aes-\(key.bytes.all.count * 8)-gcm", key, box.nonce.bytes, array(box.ciphertext), array(context),
                    tag: array(box.tag)
                ).0)
        }
    }
}

public enum ChaChaPoly {
    public struct Nonce {
        let bytes: Bytes

        public init<D: DataProtocol>(data: D) throws {
            guard data.count == 12 else { throw CryptoKitError.incorrectParameterSize }
            bytes = Bytes(array(data))
        }
    }

    public struct SealedBox {
        public let nonce: Nonce
        public let ciphertext: Data
        public let tag: Data

        public init<C: DataProtocol, T: DataProtocol>(nonce: Nonce, ciphertext: C, tag: T) throws {
            guard tag.count == 16 else { throw CryptoKitError.incorrectParameterSize }
            self.nonce = nonce
            self.ciphertext = slice(array(ciphertext))
            self.tag = slice(array(tag))
        }
    }

    public static func seal<P: DataProtocol, A: DataProtocol>(
        _ message: P, using key: SymmetricKey, nonce: Nonce? = nil, authenticating context: A
    ) throws -> SealedBox {
        let nonce = try nonce ?? Nonce(data: (0..<12).map { _ in UInt8.random(in: 0...255) })
        let (output, tag) = try aead("chacha20-poly1305", key, nonce.bytes, array(message), array(context), tag: nil)
        return try SealedBox(nonce: nonce, ciphertext: output, tag: tag)
    }

    public static func open<A: DataProtocol>(_ box: SealedBox, using key: SymmetricKey, authenticating context: A)
        throws -> Data
    {
        slice(
            try aead(
                "chacha20-poly1305", key, box.nonce.bytes, array(box.ciphertext), array(context), tag: array(box.tag)
            ).0)
    }
}

private func aead(
    _ name: String, _ key: SymmetricKey, _ nonce: Bytes, _ input: [UInt8], _ context: [UInt8], tag given: [UInt8]?
) throws -> ([UInt8], [UInt8]) {
    guard let cipher = EVP_get_cipherbyname(name), EVP_CIPHER_get_key_length(cipher) == key.bytes.all.count else {
        throw CryptoKitError.incorrectKeySize
    }
    let state = EVP_CIPHER_CTX_new()
    defer { EVP_CIPHER_CTX_free(state) }
    var output = [UInt8](repeating: 0, count: input.count + 1)
    var tag = given ?? [UInt8](repeating: 0, count: 16)
    var count = Int32(0)
    EVP_CipherInit_ex(state, cipher, nil, nil, nil, given == nil ? 1 : 0)
    EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_IVLEN, Int32(nonce.all.count), nil)
    EVP_CipherInit_ex(state, nil, nil, key.bytes.all, nonce.all, -1)
    if given != nil { EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_TAG, 16, &tag) }
    if !context.isEmpty { EVP_CipherUpdate(state, nil, &count, context, Int32(context.count)) }
    if !input.isEmpty { EVP_CipherUpdate(state, &output, &count, input, Int32(input.count)) }
    var spare = [UInt8](repeating: 0, count: 16)
    guard EVP_CipherFinal_ex(state, &spare, &count) == 1 else { throw CryptoKitError.authenticationFailure }
    if given == nil { EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_GET_TAG, 16, &tag) }
    output.removeLast()
    return (output, tag)
}
