import Foundation

extension Vault {
    /// The vault's protectors, as its keyring has them.
    public func protectors() throws -> [ProtectorInfo] { try state.keys.current().keyring.members.map(\.entry.info) }

    /// Adds another way to open the vault.
    @discardableResult
    public func addProtector(_ protector: Protector) throws -> ProtectorInfo {
        try enrolling(protector) { unlocked, new in try add(new, for: protector, to: &unlocked.keyring) }
    }

    /// Adds off the cooperative pool.
    @discardableResult
    public func addProtector(_ protector: Protector) async throws -> ProtectorInfo {
        try await Job.run { _ in try self.addProtector(protector) }
    }

    /// Puts a protector in another's place in a single step, as for a new PIN, and rotates.
    ///
    /// When it returns, the new protector holds. When it throws, the old one does, unless the error's
    /// `mayHaveTakenEffect` is true. See `rotate()` for a database that cannot be re-encrypted just now.
    @discardableResult
    public func replaceProtector(id: String, with protector: Protector) throws -> ProtectorInfo {
        try replace(with: protector) { unlocked in
            guard let old = unlocked.keyring.members.first(where: { $0.entry.id == id }) else {
                throw AtRestError(.notFound, "the vault has no protector \(quoted(id))")
            }
            return old
        }
    }

    /// Replaces off the cooperative pool. Once begun it is not cancelled, so the caller always learns which protector holds.
    @discardableResult
    public func replaceProtector(id: String, with protector: Protector) async throws -> ProtectorInfo {
        try await Job.run { _ in try self.replaceProtector(id: id, with: protector) }
    }

    /// Removes a protector and rotates, so that it cannot read what is written from now on. The last one is refused.
    ///
    /// When it throws, the protector is still there, unless the error's `mayHaveTakenEffect` is true.
    /// An item in a secret store is left there, because copies of the vault may need it.
    public func removeProtector(id: String) throws {
        try state.keys.change { unlocked in
            // An id that only vault.json has is from a removal that was cut short, and this finishes it.
            let listed = try Manifest(in: state.folder, limits: state.limits)?.entries ?? []
            guard (unlocked.keyring.members.map(\.entry) + listed).contains(where: { $0.id == id }) else {
                throw AtRestError(.notFound, "the vault has no protector \(quoted(id))")
            }
            try unlocked.keyring.remove(id: id)
            guard !unlocked.keyring.members.isEmpty else {
                throw AtRestError(
                    .invalidArgument, "the last protector cannot be removed", hint: "add another one first")
            }
        }
        Reencryption(state: state).finishIfPossible(job: Job())
    }

    /// Removes off the cooperative pool. Once begun, it is not cancelled.
    public func removeProtector(id: String) async throws { try await Job.run { _ in try self.removeProtector(id: id) } }

    /// Replaces the passphrase that opened the vault, or else its only one, in a single step, and rotates.
    ///
    /// When it returns, the new passphrase holds. When it throws, the old one does, unless the error's
    /// `mayHaveTakenEffect` is true.
    public func changePassphrase(to passphrase: Passphrase, workFactor: Int = 18) throws {
        try replace(with: Protector.passphrase(passphrase, workFactor: workFactor).bypassingPIN) { unlocked in
            let all = unlocked.keyring.members.filter { $0.entry.kind == Protector.passphraseKind }
            let inUse = all.first { $0.recipient == unlocked.identity.recipient }
            guard let old = inUse ?? (all.count == 1 ? all.first : nil) else {
                throw AtRestError(
                    .invalidArgument, "the vault has \(all.count) passphrases, so there is no one to change",
                    hint: "add and remove protectors instead")
            }
            return old
        }
    }

    /// Changes it off the cooperative pool. Once begun it is not cancelled, so the caller always learns which passphrase holds.
    public func changePassphrase(to passphrase: Passphrase, workFactor: Int = 18) async throws {
        try await Job.run { _ in try self.changePassphrase(to: passphrase, workFactor: workFactor) }
    }

    @discardableResult
    private func replace(with protector: Protector, choosing choose: (VaultKeys.Unlocked) throws -> Keyring.Member)
        throws -> ProtectorInfo
    {
        let info = try enrolling(protector) { unlocked, new in
            let old = try choose(unlocked)
            try unlocked.keyring.remove(id: old.entry.id)
            try add(new, for: protector, to: &unlocked.keyring, replacesPIN: old.entry.info.needsPIN)
            if old.recipient == unlocked.identity.recipient { unlocked.identity = new.identity }
        }
        Reencryption(state: state).finishIfPossible(job: Job())
        return info
    }

    private func add(_ new: Enrollment, for protector: Protector, to keyring: inout Keyring, replacesPIN: Bool = false)
        throws
    {
        let others = keyring.members.map(\.entry.info)
        try protector.requireNoSilentBypass(
            hadPIN: others.contains(where: \.needsPIN) || (replacesPIN && protector.hasPIN), others: others)
        try keyring.add(new, limits: state.limits)
    }

    /// Stretching and prompting come before the keyring's lock.
    @discardableResult
    private func enrolling(_ protector: Protector, _ edit: (inout VaultKeys.Unlocked, Enrollment) throws -> Void) throws
        -> ProtectorInfo
    {
        _ = try state.keys.current()
        let new = try protector.enroll(vaultID: state.keys.vaultID, limits: state.limits)
        do {
            try state.keys.change { try edit(&$0, new) }
        } catch let error as AtRestError where !error.mayHaveTakenEffect {
            new.undo()
            throw error
        }
        return new.entry.info
    }
}
