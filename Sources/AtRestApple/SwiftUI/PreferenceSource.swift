#if APPLE
import AtRest

/// One preference of one vault, whether or not its key has a default.
struct PreferenceSource<Value: Sendable>: Sendable {
    private let vault: Vault
    private let name: String
    let values: PreferenceValues<Value>
    /// It returns at once, and reports a later failure to the closure.
    let write: @Sendable (Value, _ onFailure: @escaping @Sendable (AtRestError) -> Void) throws -> Void

    init(_ key: VaultPreferenceKey<Value>.WithDefault, in vault: Vault) where Value: Codable {
        self.vault = vault
        name = key.key.name
        values = vault.preferences.values(for: key)
        write = { try vault.preferences.setSoon($0, for: key, onFailure: $1) }
    }

    init<Stored>(_ key: VaultPreferenceKey<Stored>, in vault: Vault) where Value == Stored? {
        self.vault = vault
        name = key.name
        values = vault.preferences.values(for: key)
        write = { try vault.preferences.setSoon($0, for: key, onFailure: $1) }
    }

    func isSame(as other: PreferenceSource) -> Bool { vault === other.vault && name == other.name }
}
#endif
