/// An identity that its owner keeps, so that the vault stores nothing for it.
struct IdentityProtector: ProtectorKind {
    static let name: String = "identity"

    let identity: AgeIdentity
    let isRecoveryKey: Bool

    var name: String { Self.name }

    func guardIdentity(itemName: String, limits: Limits) -> GuardedIdentity {
        var members: [String: JSONValue] = [:]
        if isRecoveryKey { members["recovery"] = .bool(true) }
        if identity.recipient.isPostQuantum { members["postQuantum"] = .bool(true) }
        return GuardedIdentity(identity: identity, members: members)
    }

    /// It needs no entry, so it opens a vault that has lost `vault.json`.
    func attempts(on manifest: Manifest?, limits: Limits) -> [UnlockAttempt] {
        [UnlockAttempt(entry: nil) { identity }]
    }

    func withoutPrompts() -> Self { self }
}
