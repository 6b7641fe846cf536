import AtRestCore
import AtRestKeys
import Foundation

/// The secrets with which to open an age file.
struct AgeKeys: Sendable {
    let identities: [AgeIdentity]
    var deviceKeys: [DeviceKey] = []
    /// Each costs a passphrase, so they come last.
    var lockedIdentities: [@Sendable () throws -> [AgeIdentity]] = []
    let passphrase: (@Sendable () throws -> Passphrase)?

    func fileKey(from stanzas: [AgeStanza], limits: Limits) throws -> SecretBytes {
        if let stanza = stanzas.first, stanza.type == ScryptStanza.type {
            let scrypt = try ScryptStanza(stanza)
            guard let passphrase else { throw mismatch("the data is encrypted with a passphrase, and none was given") }
            return try scrypt.unwrap(limits: limits, passphrase: passphrase)
        }
        guard !identities.isEmpty || !deviceKeys.isEmpty || !lockedIdentities.isEmpty else {
            throw mismatch("the data is encrypted to a recipient, not with a passphrase, and no identity was given")
        }
        func open(with identities: [AgeIdentity]) throws -> SecretBytes? {
            for identity in identities {
                for stanza in stanzas {
                    if let fileKey = try identity.unwrap(stanza) { return fileKey }
                }
            }
            return nil
        }
        if let fileKey = try open(with: identities) { return fileKey }
        for key in deviceKeys {
            for stanza in stanzas {
                if let fileKey = try P256TagStanza.unwrap(stanza, with: key) { return fileKey }
            }
        }
        for unlock in lockedIdentities {
            if let fileKey = try open(with: unlock()) { return fileKey }
        }
        throw mismatch(
            "no identity matches: the data is for another recipient, or its age header is damaged",
            hint: Self.hint(for: stanzas))
    }

    private static func hint(for stanzas: [AgeStanza]) -> String? {
        let types = Set(stanzas.map(\.type))
        guard types.isDisjoint(with: [X25519Stanza.type, P256TagStanza.type]) else { return nil }
        guard types.contains(PostQuantumStanza.type) else {
            return "it is for a kind of key that is not supported, such as SSH"
        }
        return "it is for a post-quantum key"
            + (AgeIdentity.supportsPostQuantum ? "" : ", and " + PostQuantumStanza.requirement)
    }

    private func mismatch(_ message: String, hint: String? = nil) -> AtRestError {
        let hasNoKey = identities.isEmpty && deviceKeys.isEmpty && passphrase == nil
        return AtRestError(hasNoKey ? .keyMissing : .wrongKey, message, hint: hint)
    }
}
