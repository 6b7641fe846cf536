import AtRestCore

/// A place where the system keeps small secrets for an app, such as a keychain.
///
/// "Absent" and "cannot look" must stay different answers: taking a locked store for an empty one is how keys get lost.
public protocol SecretStore: Sendable {
    /// A short, stable name for this kind of store, which a vault records.
    var kind: String { get }

    /// Returns nil only when the store is readable and has no such secret. Throw `keyUnavailable` when it is locked.
    func secret(named name: String) throws -> SecretBytes?
    /// Stores a new secret durably. It never replaces one: throw `alreadyExists` instead.
    func addSecret(_ secret: SecretBytes, named name: String) throws
    /// Stores a secret durably, or replaces it in one step.
    func setSecret(_ secret: SecretBytes, named name: String) throws
    /// Deletes the secret of that name, if there is one.
    func deleteSecret(named name: String) throws
    /// The names that start with `prefix`, in any order.
    func names(withPrefix prefix: String) throws -> [String]
    /// The same store, except that it throws `keyUnavailable` where it would ask the user for something.
    func withoutPrompts() -> any SecretStore
}

extension SecretStore {
    /// The default suits a store that never prompts.
    public func withoutPrompts() -> any SecretStore { self }
}
