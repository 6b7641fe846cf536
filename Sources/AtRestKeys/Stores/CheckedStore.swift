import AtRestCore

/// A secret store whose failures are all `AtRestError`s. An app's own store can throw anything, which means "cannot look".
package struct CheckedStore: SecretStore {
    private let store: any SecretStore

    package init(_ store: any SecretStore) {
        self.store = store
    }

    package var kind: String { store.kind }

    package func secret(named name: String) throws -> SecretBytes? { try checked { try store.secret(named: name) } }

    package func addSecret(_ secret: SecretBytes, named name: String) throws {
        try checked { try store.addSecret(secret, named: name) }
    }

    package func setSecret(_ secret: SecretBytes, named name: String) throws {
        try checked { try store.setSecret(secret, named: name) }
    }

    package func deleteSecret(named name: String) throws { try checked { try store.deleteSecret(named: name) } }

    package func names(withPrefix prefix: String) throws -> [String] {
        try checked { try store.names(withPrefix: prefix) }
    }

    package func withoutPrompts() -> any SecretStore { CheckedStore(store.withoutPrompts()) }

    private func checked<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as AtRestError {
            throw error
        } catch {
            // Its own words could quote the secret.
            throw AtRestError(.keyUnavailable, "the secret store cannot be used now", underlyingError: error)
        }
    }
}
