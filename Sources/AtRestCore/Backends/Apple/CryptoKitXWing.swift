#if APPLE
internal import CryptoKit
import Foundation

/// X-Wing as CryptoKit has it from iOS and macOS 26 on. The SDKs before those lack the type, and come with an older compiler.
package enum CryptoKitXWing: XWingOperations {
    package static let requirement: String = "iOS 26 or macOS 26, in an app that is built with Xcode 26 or later"

    package static let isAvailable: Bool = (try? publicKey(of: SecretBytes(Data(count: 32)))) != nil

    private static var isMissing: AtRestError { AtRestError(.unsupported, "ML-KEM needs \(requirement)") }

    package static func publicKey(of seed: SecretBytes) throws -> Data {
        #if compiler(>=6.2)
        if #available(iOS 26, macOS 26, visionOS 26, *) {
            return Data(try privateKey(seed).publicKey.rawRepresentation)
        }
        #endif
        throw isMissing
    }

    package static func encapsulate(for publicKey: Data) throws -> (secret: SecretBytes, share: Data)? {
        #if compiler(>=6.2)
        if #available(iOS 26, macOS 26, visionOS 26, *) {
            // Some systems look at the key only when it is used.
            guard let result = try? XWingMLKEM768X25519.PublicKey(rawRepresentation: publicKey).encapsulate() else {
                return nil
            }
            return (SecretBytes(copying: result.sharedSecret), Data(result.encapsulated))
        }
        #endif
        throw isMissing
    }

    package static func decapsulate(_ share: Data, with seed: SecretBytes) throws -> SecretBytes {
        #if compiler(>=6.2)
        if #available(iOS 26, macOS 26, visionOS 26, *) {
            let key = try privateKey(seed)
            return SecretBytes(
                copying: try AppleBackend.attempt("decapsulate with X-Wing") { try key.decapsulate(share) })
        }
        #endif
        throw isMissing
    }

    #if compiler(>=6.2)
    @available(iOS 26, macOS 26, visionOS 26, *)
    private static func privateKey(_ seed: SecretBytes) throws -> XWingMLKEM768X25519.PrivateKey {
        try AppleBackend.attempt("load an X-Wing key") {
            try seed.buffer.lend { try XWingMLKEM768X25519.PrivateKey(seedRepresentation: $0, publicKey: nil) }
        }
    }
    #endif
}
#endif
