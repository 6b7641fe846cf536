#if APPLE
internal import CryptoKit
import Foundation

package final class CryptoKitCipher: AEADCipher {
    private let algorithm: AEADAlgorithm
    private let key: SymmetricKey

    package init(_ algorithm: AEADAlgorithm, key: SecretBytes, nonceSize: Int) throws {
        guard key.count == 32 || (algorithm == .aesGCM && [16, 24].contains(key.count)) else {
            throw AtRestError(.invalidArgument, "a key of \(key.count) bytes does not fit this cipher")
        }
        self.algorithm = algorithm
        self.key = key.buffer.lend { SymmetricKey(data: $0) }
    }

    package func seal(_ plaintext: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into sealed: ByteBuffer)
        throws
    {
        defer { withExtendedLifetime((plaintext, nonce, authenticating)) {} }
        let message = UnsafeRawBufferPointer(plaintext.memory)
        let nonce = Data(nonce)
        let context = Data(authenticating)
        let (ciphertext, tag): (Data, Data) = try AppleBackend.attempt("encrypt") {
            guard algorithm == .aesGCM else {
                let box = try ChaChaPoly.seal(
                    message, using: key, nonce: ChaChaPoly.Nonce(data: nonce), authenticating: context)
                return (box.ciphertext, box.tag)
            }
            let box = try AES.GCM.seal(message, using: key, nonce: AES.GCM.Nonce(data: nonce), authenticating: context)
            return (box.ciphertext, box.tag)
        }
        let written = sealed.fill(with: ciphertext)
        sealed.dropFirst(written).fill(with: tag)
    }

    /// The sizes are right by now, so every error means "not authentic". Systems differ in which they throw.
    package func open(_ sealed: ByteBuffer, nonce: ByteBuffer, authenticating: ByteBuffer, into plaintext: ByteBuffer)
        throws -> Bool
    {
        defer { withExtendedLifetime(sealed) {} }
        let body = UnsafeRawBufferPointer(sealed.prefix(plaintext.count).memory)
        let tag = Data(sealed.dropFirst(plaintext.count))
        let nonce = Data(nonce)
        let context = Data(authenticating)
        var opened: Data
        do {
            if algorithm == .aesGCM {
                let box = try AES.GCM.SealedBox(nonce: AES.GCM.Nonce(data: nonce), ciphertext: body, tag: tag)
                opened = try AES.GCM.open(box, using: key, authenticating: context)
            } else {
                let box = try ChaChaPoly.SealedBox(nonce: ChaChaPoly.Nonce(data: nonce), ciphertext: body, tag: tag)
                opened = try ChaChaPoly.open(box, using: key, authenticating: context)
            }
        } catch {
            plaintext.wipe()
            return false
        }
        plaintext.fill(with: opened)
        opened.wipe()
        return true
    }
}
#endif
