import Foundation

extension Vault {
    /// The vault's protectors, as its keyring has them.
    public func protectors() throws -> [ProtectorInfo] { try keys.current().keyring.members.map(\.entry.info) }

    /// Adds another way to open the vault.
    @discardableResult
    public func addProtector(_ protector: Protector) throws -> ProtectorInfo {
        let new = try enroll(protector)
        try apply(.add(new))
        return new.entry.info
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
        let new = try enroll(protector)
        try apply(.replace(.id(id), with: new))
        return new.entry.info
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
        try apply(.remove(id: id))
    }

    /// Removes off the cooperative pool. Once begun, it is not cancelled.
    public func removeProtector(id: String) async throws { try await Job.run { _ in try self.removeProtector(id: id) } }

    /// Replaces the passphrase that opened the vault, or else its only one, in a single step, and rotates.
    ///
    /// When it returns, the new passphrase holds. When it throws, the old one does, unless the error's
    /// `mayHaveTakenEffect` is true.
    public func changePassphrase(to passphrase: Passphrase, workFactor: Int = 18) throws {
        let new = try enroll(Protector.passphrase(passphrase, workFactor: workFactor).bypassingPIN)
        try apply(.replace(.passphrase, with: new))
    }

    /// Changes it off the cooperative pool. Once begun it is not cancelled, so the caller always learns which passphrase holds.
    public func changePassphrase(to passphrase: Passphrase, workFactor: Int = 18) async throws {
        try await Job.run { _ in try self.changePassphrase(to: passphrase, workFactor: workFactor) }
    }

    /// Once the change has taken effect this returns, whatever becomes of the re-encryption.
    func apply(_ change: KeyChange, job: Job = Job()) throws {
        try Flush.combining(in: folder.path) {
            try change.apply(to: keys)
            if change.rotates { try? reencryption.finish(job: job) }
        }
    }

    private func enroll(_ protector: Protector) throws -> Enrollment {
        // So that a locked vault prompts for nothing.
        _ = try keys.current()
        return try protector.enroll(vaultID: keys.vaultID, limits: limits)
    }
}
