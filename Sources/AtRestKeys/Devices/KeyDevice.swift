import AtRestCore
import Foundation

/// What a device key is for. It is never for both.
public struct KeyUsage: Hashable, Sendable, CustomStringConvertible {
    /// `agreement` or `signing`.
    public let description: String

    /// Key agreement, ECIES and age.
    public static let agreement = KeyUsage(description: "agreement")
    /// ECDSA.
    public static let signing = KeyUsage(description: "signing")
}

/// Something that makes and uses P-256 keys, such as a TPM. It keeps nothing: a key is a handle that the caller stores.
public protocol KeyDevice: Sendable {
    /// A short, stable name, which vaults and key files record.
    var kind: String { get }
    /// Whether a handle is of no use without this very device.
    var isHardware: Bool { get }

    /// Makes a key.
    func generate(for usage: KeyUsage) throws -> (handle: SecretBytes, publicKey: P256PublicKey)
    /// The X coordinate of ECDH. Throw `keyMissing` only when the handle is surely another device's.
    func sharedSecret(of handle: SecretBytes, with peer: P256PublicKey) throws -> SecretBytes
    /// The ECDSA signature of a SHA-256 digest, in DER.
    func signature(by handle: SecretBytes, digest: Data) throws -> Data
    /// The same device, except that it throws `keyUnavailable` where it would ask the user for something.
    func withoutPrompts() -> any KeyDevice
}

extension KeyDevice {
    /// The default suits a device that never prompts.
    public func withoutPrompts() -> any KeyDevice { self }
}

/// A device that can tell a key's public half from its handle.
protocol InspectableDevice: KeyDevice {
    func publicKey(of handle: SecretBytes) throws -> P256PublicKey
}

/// A device that may prompt.
protocol PromptingDevice: KeyDevice {
    /// For a few operations in a row, on one thread.
    func sharingOnePrompt() -> any KeyDevice
}
