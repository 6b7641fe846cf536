import AtRestLegacy
import Foundation
import Testing

/// Runs the real `openssl enc`.
func openSSLEncrypt(_ plaintext: Data, _ arguments: String...) throws -> Data {
    try python("import subprocess; subprocess.run(['openssl', 'enc', *\(arguments)], check=True)", input: plaintext)
}

/// Bare CBC under a fixed key, as an old app had it.
struct OldApp {
    let key = SecretBytes(Data.ramp(32))
    let iv = Data.ramp(16, start: 100)

    var format: LegacyFormat { get throws { try .cbc(key: key, iv: iv) } }

    func encrypt(_ plaintext: Data) throws -> Data { try format.insecureEncrypt(plaintext) }

    /// One under which the padding is valid all the same.
    func luckyWrongKey(for ciphertext: Data) throws -> LegacyFormat {
        try #require(
            (1...UInt64(10_000)).lazy.compactMap {
                try? LegacyFormat.cbc(key: SecretBytes(Data.random(32, seed: $0)), iv: iv)
            }
            .first { (try? $0.decrypt(ciphertext)) != nil })
    }
}

let pngSignature = Data([0x89, 0x50, 0x4E, 0x47, 0x0D, 0x0A, 0x1A, 0x0A])
