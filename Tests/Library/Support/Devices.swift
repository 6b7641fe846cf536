import AtRest
import Foundation
import Testing

@testable import AtRestKeys

extension Trait where Self == ConditionTrait {
    static var needsServices: ConditionTrait {
        .enabled(
            if: ProcessInfo.processInfo.environment["ATREST_SERVICES"] != nil,
            "needs swtpm and a keyring: use `make test`")
    }
}

func softwareKey(_ scalar: String) throws -> DeviceKey {
    let handle = SecretBytes(try hex(scalar))
    return DeviceKey(
        on: SoftwareKeys(), usage: nil, publicKey: try P256PublicKey(x963: #require(Crypto.P256.publicKey(of: handle))),
        handle: handle)
}

#if !APPLE
/// The real TPM, with its operations counted, and a fault that can be injected.
struct CountedTPM: KeyDevice {
    let kind = "tpm"
    let isHardware = true
    let operations = Locked(0)
    let failure = Locked<AtRestError?>(nil)

    func generate(for usage: KeyUsage) throws -> (handle: SecretBytes, publicKey: P256PublicKey) {
        try counted().generate(for: usage)
    }
    func sharedSecret(of handle: SecretBytes, with peer: P256PublicKey) throws -> SecretBytes {
        try counted().sharedSecret(of: handle, with: peer)
    }
    func signature(by handle: SecretBytes, digest: Data) throws -> Data {
        try counted().signature(by: handle, digest: digest)
    }

    private func counted() throws -> TPM {
        if let error = failure.withValue({ $0 }) { throw error }
        operations.withValue { $0 += 1 }
        return TPM()
    }
}
#endif
