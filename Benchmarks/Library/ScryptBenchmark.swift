import AtRest
import Foundation

enum ScryptBenchmark {
    /// Prints the seconds that our core, which Apple's systems use, or the backend's takes at age's work factor.
    static func run(ours: Bool) throws {
        let derive = ours ? Scrypt.derive : Crypto.scrypt
        let passphrase = try SecretBytes.random()
        print(try seconds { _ = try derive(passphrase, Data(count: 16), 18, 8, 1, 32) })
    }
}
