import AtRestCore
import Foundation

/// The secrets with which to open an age file.
struct AgeKeys: Sendable {
    let identities: [AgeIdentity]
    /// Each costs a passphrase, so they come last.
    var lockedIdentities: [@Sendable () throws -> [AgeIdentity]] = []
    let passphrase: (@Sendable () throws -> Passphrase)?

    func fileKey(from stanzas: [AgeStanza], limits: Limits) throws -> SecretBytes {
        if let stanza = stanzas.first, stanza.type == ScryptStanza.type {
            let scrypt = try ScryptStanza(stanza)
            guard let passphrase else { throw mismatch("the data is encrypted with a passphrase, and none was given") }
            return try scrypt.unwrap(limits: limits, passphrase: passphrase)
        }
        guard !identities.isEmpty || !lockedIdentities.isEmpty else {
            throw mismatch("the data is encrypted to a recipient, not with a passphrase, and no identity was given")
        }
        for group in [{ identities }] + lockedIdentities {
            for identity in try group() {
                for stanza in stanzas {
                    if let fileKey = try identity.unwrap(stanza) { return fileKey }
                }
            }
        }
        let hasKnownType = stanzas.contains { $0.type == X25519Stanza.type }
        throw mismatch(
            "no identity matches: the data is for another recipient, or its age header is damaged",
            hint: hasKnownType ? nil : "it is for a kind of key that is not supported, such as post-quantum or SSH")
    }

    private func mismatch(_ message: String, hint: String? = nil) -> AtRestError {
        AtRestError(identities.isEmpty && passphrase == nil ? .keyMissing : .wrongKey, message, hint: hint)
    }
}
