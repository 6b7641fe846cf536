import AtRest
import Foundation

/// The least that reading something encrypted can add.
enum CipherBenchmark {
    /// Prints the seconds that AES-GCM takes to open `size` bytes, under a key that is ready.
    static func run(size: Int) throws {
        let cipher = try Crypto.Cipher(.aesGCM, key: .random())
        let nonce = ByteBuffer(count: AEADAlgorithm.nonceSize)
        let plain = ByteBuffer(count: size)
        let sealed = ByteBuffer(count: size + AEADAlgorithm.tagSize)
        try cipher.seal(plain, nonce: nonce, authenticating: .empty, into: sealed)
        let count = 20_000
        let time = try seconds {
            for _ in 0..<count where try !cipher.open(sealed, nonce: nonce, authenticating: .empty, into: plain) {
                throw AtRestError(.io, "a wrong tag")
            }
        }
        print(time / Double(count))
    }
}
