#if APPLE
import AtRest

/// One preference of one vault, whether or not its key has a default.
struct PreferenceSource<Value: Sendable>: Sendable {
    private let vault: Vault
    private let name: String
    let values: PreferenceValues<Value>
    let write: @Sendable (Value) throws -> Void

    init(_ key: VaultPreferenceKey<Value>.WithDefault, in vault: Vault) where Value: Codable {
        self.vault = vault
        name = key.key.name
        values = vault.preferences.values(for: key)
        write = { try vault.preferences.set($0, for: key) }
    }

    init<Stored>(_ key: VaultPreferenceKey<Stored>, in vault: Vault) where Value == Stored? {
        self.vault = vault
        name = key.name
        values = vault.preferences.values(for: key)
        write = { try vault.preferences.set($0, for: key) }
    }

    func isSame(as other: PreferenceSource) -> Bool { vault === other.vault && name == other.name }
}
#endif
