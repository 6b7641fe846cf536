// Declarations only, from developer.apple.com/documentation/cryptokit/xwingmlkem768x25519. It makes no key, and so stands
// for a system that has no ML-KEM.
import Foundation

public enum KEM {
    public struct EncapsulationResult {
        public let sharedSecret: SymmetricKey
        public let encapsulated: Data
    }
}

public enum XWingMLKEM768X25519 {
    public struct PublicKey {
        public let rawRepresentation: Data

        public init<D: ContiguousBytes>(rawRepresentation: D) throws { throw CryptoKitError.incorrectKeySize }

        public func encapsulate() throws -> KEM.EncapsulationResult { throw CryptoKitError.incorrectKeySize }
    }

    public struct PrivateKey {
        public let publicKey: PublicKey

        public init<D: DataProtocol>(seedRepresentation: D, publicKey: PublicKey?) throws {
            throw CryptoKitError.incorrectKeySize
        }

        public func decapsulate(_ encapsulated: Data) throws -> SymmetricKey { throw CryptoKitError.incorrectKeySize }
    }
}
