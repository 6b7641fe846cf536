import Foundation

/// Keeps the identity as an item in a secret store.
struct StoreProtector: ProtectorKind {
    let store: any SecretStore

    var name: String { store.kind }

    func guardIdentity(itemName: String, limits: Limits) throws -> GuardedIdentity {
        guard name != IdentityProtector.name, name != PassphraseProtector.name else {
            throw AtRestError(.invalidArgument, "a secret store cannot be of the kind \(quoted(name))")
        }
        let identity = try AgeIdentity.generate()
        // Read before and after: a store that takes a key and cannot give it back would lose all that follows.
        _ = try asking { try store.secret(named: itemName) }
        try asking { try store.addSecret(identity.privateKey, named: itemName) }
        guard try asking({ try store.secret(named: itemName) }) == identity.privateKey else {
            throw AtRestError(.keyUnavailable, "the secret store did not give back the key that it was given")
        }
        return GuardedIdentity(identity: identity) { try? store.deleteSecret(named: itemName) }
    }

    func attempts(on manifest: Manifest?, limits: Limits) -> [UnlockAttempt] {
        guard let manifest else { return [] }
        return manifest.entries(ofKind: name).map { entry in
            UnlockAttempt(entry: entry) { try fetch(manifest.itemNames.protector(entry.id)) }
        }
    }

    func withoutPrompts() -> Self { StoreProtector(store: store.withoutPrompts()) }

    /// Deletes the keys of one copy of a vault, and then what copies share, unless the store has a key of another.
    func deleteItems(of manifest: Manifest, in folder: VaultFolder) throws {
        let names = manifest.itemNames
        let ownIDs = try manifest.ownProtectorIDs(in: folder)
        try asking {
            for entry in manifest.entries(ofKind: name) { try store.deleteSecret(named: names.protector(entry.id)) }
            var shared: [String] = []
            var hasOtherCopy = false
            for item in try store.names(withPrefix: names.prefix) {
                let id = String(item.dropFirst(names.prefix.count).prefix { $0 != "." })
                if ownIDs.contains(id) {
                    try store.deleteSecret(named: item)
                } else if Data(hexDigits: id) != nil {
                    hasOtherCopy = true
                } else {
                    shared.append(item)
                }
            }
            guard !hasOtherCopy else { return }
            for item in shared { try store.deleteSecret(named: item) }
        }
    }

    private func fetch(_ itemName: String) throws -> AgeIdentity {
        guard let secret = try asking({ try store.secret(named: itemName) }) else {
            throw AtRestError(
                .keyMissing, "the vault's data is here, but its key is not in the \(name), as after a restore",
                hint: "open it with the recovery key or the passphrase, then add a protector for this device")
        }
        guard secret.count == 32 else { throw AtRestError(.wrongKey, "the vault's item in the \(name) is not a key") }
        return try AgeIdentity(privateKey: secret)
    }

    /// Whatever goes wrong in a store means "cannot look", and never "absent".
    private func asking<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as AtRestError
            where error.isRetryable || [.cancelled, .biometricsChanged].contains(error.code)
        {
            throw error
        } catch {
            let cause = (error as? AtRestError).map { ": " + $0.message } ?? ""
            throw AtRestError(
                .keyUnavailable, "the secret store cannot be used now\(cause)", hint: (error as? AtRestError)?.hint,
                underlyingError: (error as? AtRestError)?.underlyingError ?? error)
        }
    }
}
