/// An identity that its owner keeps, so that the vault stores nothing for it.
struct IdentityProtector: ProtectorKind {
    static let name: String = "identity"

    let identity: AgeIdentity
    let isRecoveryKey: Bool

    var name: String { Self.name }

    func guardIdentity(itemName: String, limits: Limits) -> GuardedIdentity {
        GuardedIdentity(identity: identity, members: isRecoveryKey ? ["recovery": .bool(true)] : [:])
    }

    /// It needs no entry, so it opens a vault that has lost `vault.json`.
    func attempts(on manifest: Manifest?, limits: Limits) -> [UnlockAttempt] {
        [UnlockAttempt(entry: nil) { identity }]
    }

    func withoutPrompts() -> Self { self }
}
