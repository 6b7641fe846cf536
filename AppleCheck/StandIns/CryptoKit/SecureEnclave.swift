import Foundation
import LocalAuthentication
import Security

public enum SecureEnclave {
    public static var isAvailable: Bool { StandInDevice.current.hasEnclave }

    public enum P256 {
        public enum KeyAgreement { public typealias PrivateKey = StandInEnclaveKey<CryptoKit.P256.KeyAgreement> }
        public enum Signing { public typealias PrivateKey = StandInEnclaveKey<CryptoKit.P256.Signing> }
    }
}

/// The blob is only a ticket, which another stand-in device does not know.
public struct StandInEnclaveKey<Usage> {
    private let key: StandInPrivateKey<Usage>
    private let guardian: StandInGuard
    private let context: LAContext?
    public let dataRepresentation: Data

    public var publicKey: StandInPublicKey<Usage> { key.publicKey }

    public init(
        compactRepresentable: Bool = true, accessControl: SecAccessControl, authenticationContext: LAContext? = nil
    ) throws {
        guard accessControl.flags.contains(.privateKeyUsage) else {
            throw NSError(domain: "NSOSStatusErrorDomain", code: -50)
        }
        let ticket = Data(UUID().uuidString.utf8)
        StandInDevice.lock.lock()
        defer { StandInDevice.lock.unlock() }
        StandInDevice.current.enclave[ticket] = (
            Data((0..<32).map { _ in .random(in: 0...0xFE) }), accessControl.guardian
        )
        try self.init(dataRepresentation: ticket, authenticationContext: authenticationContext)
    }

    public init(dataRepresentation: Data, authenticationContext: LAContext? = nil) throws {
        StandInDevice.lock.lock()
        defer { StandInDevice.lock.unlock() }
        guard let (scalar, guardian) = StandInDevice.current.enclave[dataRepresentation] else {
            throw NSError(domain: "CryptoTokenKit", code: -3)
        }
        key = try StandInPrivateKey(rawRepresentation: scalar)
        self.guardian = guardian
        self.dataRepresentation = dataRepresentation
        context = authenticationContext
    }

    fileprivate func admitted() throws -> StandInPrivateKey<Usage> {
        switch guardian.admit(context) {
        case 0: return key
        case -128: throw NSError(domain: "com.apple.LocalAuthentication", code: -2)
        case -25300: throw NSError(domain: "CryptoTokenKit", code: -3)
        case let status: throw NSError(domain: "NSOSStatusErrorDomain", code: Int(status))
        }
    }
}

extension StandInEnclaveKey<P256.KeyAgreement> {
    public func sharedSecretFromKeyAgreement(with peer: P256.KeyAgreement.PublicKey) throws -> SharedSecret {
        try admitted().sharedSecretFromKeyAgreement(with: peer)
    }
}

extension StandInEnclaveKey<P256.Signing> {
    public func signature<D: Digest>(for digest: D) throws -> P256.Signing.ECDSASignature {
        try admitted().signature(for: digest)
    }
}
