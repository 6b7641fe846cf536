import Foundation

/// A vault's keys while it is unlocked, kept in step with `keyring.age`, which other processes may change.
final class VaultKeys: Sendable {
    private struct KnownVersions {
        /// The keyring that they were read from.
        let file: OpenFile
        let newestFirst: [UInt32]
    }

    let vaultID: Data
    let folder: VaultFolder
    let lifecycle: VaultLifecycle
    let limits: Limits
    /// Nil while the keys are wiped.
    private let unlocked: Locked<UnlockedKeyring?>
    /// Kept open, so that no other file can have its inode.
    private let lastSeen = Locked<OpenFile?>(nil)
    private let versions = Locked<KnownVersions?>(nil)
    /// A throwaway vault goes with its keys, which every handle holds.
    private let deletesFolder: Bool

    init(
        _ unlocked: UnlockedKeyring, in folder: VaultFolder, lifecycle: VaultLifecycle, limits: Limits,
        deletesFolder: Bool = false
    ) {
        vaultID = unlocked.keyring.vaultID
        self.folder = folder
        self.lifecycle = lifecycle
        self.limits = limits
        self.unlocked = Locked(unlocked)
        self.deletesFolder = deletesFolder
        lifecycle.checkPresence { [weak self] in try self?.confirmPresence() }
        OpenVaults.add(self)
    }

    deinit {
        if deletesFolder { try? Folders.removeTree(folder.path) }
    }

    var isWiped: Bool { unlocked.withValue { $0 == nil } }

    var stores: [any SecretStore] { unlocked.withValue { $0?.stores ?? [] } }

    var itemNames: StoreItemNames { StoreItemNames(vaultID: vaultID) }

    /// Whether a rotation was unfinished when the keyring was last read.
    var isReencrypting: Bool { unlocked.withValue { $0?.keyring.reencrypted != nil } }

    func wipe() {
        unlocked.withValue { $0 = nil }
        versions.withValue { $0 = nil }
    }

    func unlock(using protectors: [Protector]) throws {
        let new = try UnlockedKeyring(opening: folder, using: protectors, limits: limits)
        try checkSameVault(new.keyring)
        unlocked.withValue { $0 = new }
    }

    /// As it is on disk now.
    func current() throws -> UnlockedKeyring {
        try unlocked.withValue { unlocked in
            guard var known = unlocked else {
                let state: VaultLifecycle.State = lifecycle.isIn(.destroyed) ? .destroyed : .locked
                throw state.error
            }
            let file = try folder.readKeyring(limits: limits)
            guard file != known.file else { return known }
            let keyring = try Keyring(opening: file, with: known.identity, limits: limits)
            try checkSameVault(keyring)
            guard keyring.currentVersion >= known.keyring.currentVersion else {
                throw AtRestError(.damaged, "keyring.age has been replaced by an older copy")
            }
            known.keyring = keyring
            known.file = file
            unlocked = known
            return known
        }
    }

    /// Runs short work while no one can change the keyring or `vault.json`.
    func whileUnchanging<Result>(_ body: () throws -> Result) throws -> Result {
        try folder.whileLocked(lifecycle: lifecycle, body)
    }

    /// Rewrites the keyring under the vault's lock, for a `KeyChange` or to record what has been re-encrypted.
    ///
    /// The change takes effect when the new keyring has its name. Only a failure to flush that is thrown afterwards.
    func rewriteKeyring(_ edit: (inout UnlockedKeyring) throws -> Void) throws {
        try whileUnchanging {
            let old = try current()
            try folder.removeTemporaryFiles()
            var new = old
            try edit(&new)
            new.file = try new.keyring.sealed(limits: limits)

            let before = old.keyring.members.map(\.entry)
            let after = new.keyring.members.map(\.entry)
            let added = after.filter { entry in !before.contains { $0.id == entry.id } }
            var manifest = try manifestToRewrite()
            try manifest.noteOrigin(of: added, in: folder)
            do {
                // An entry is there for as long as either keyring may be, so a crash locks no one out.
                if !manifest.listsExactly(before + added) {
                    try AtRestError.preparingChange { try manifest.write(listing: before + added, in: folder) }
                }
                try install(new)
            } catch let error as AtRestError where !error.mayHaveTakenEffect {
                if !added.isEmpty { try? manifest.write(listing: before, in: folder) }
                throw error
            }
            // A removal also rotates, and the change that ends the rotation makes up for a failure here.
            let removed = before.filter { entry in !after.contains { $0.id == entry.id } }
            guard !removed.isEmpty else { return }
            try? manifest.noteRemoval(of: removed, in: folder)
            try? manifest.write(listing: after, in: folder)
        }
    }

    private func install(_ new: UnlockedKeyring) throws {
        try unlocked.withValue { unlocked in
            do {
                try folder.replace(.keyring, with: new.file)
            } catch let error as AtRestError where error.mayHaveTakenEffect {
                // It is the keyring now, unless the power fails.
                if unlocked != nil { unlocked = new }
                throw error
            }
            if unlocked != nil { unlocked = new }
        }
    }

    /// The one on disk, for what a later release added to it, or a new one when that is lost or another vault's.
    func manifestToRewrite() throws -> Manifest {
        if let found = try Manifest(in: folder, limits: limits), found.vaultID == vaultID { return found }
        return Manifest(vaultID: vaultID)
    }

    /// The keys for one purpose, such as a database, which open nothing else.
    func source(label: String) -> any VersionedKeySource { PurposeKeys(keys: self, label: Data(label.utf8)) }

    /// Throws when the vault is locked, or is gone. A suspension does not count, since it takes no key away.
    func requireUnlocked() throws { _ = try liveVersions() }

    /// Newest first. A field asks for each value, so this costs one system call unless the keyring has changed.
    private func liveVersions() throws -> [UInt32] {
        try versions.withValue { known in
            if let known, known.file.isUntouched { return known.newestFirst }
            let file = try OpenFile.readingIfPresent(folder[.keyring])
            let all = try current().keyring.rootKeys.keys.sorted(by: >)
            known = file.map { KnownVersions(file: $0, newestFirst: all) }
            return all
        }
    }

    /// One look, unless the keyring has been replaced or is gone.
    private func confirmPresence() throws {
        if let seen = lastSeen.withValue({ $0 }),
            try Files.status(of: folder[.keyring])?.isSameFile(as: seen.status) == true
        {
            return
        }
        let file = try OpenFile.readingIfPresent(folder[.keyring])
        _ = try current()
        lastSeen.withValue { $0 = file }
    }

    private func rootKey(version: UInt32) throws -> SecretBytes {
        let key = try unlocked.withValue { $0?.keyring.rootKeys[version] } ?? current().keyring.rootKeys[version]
        guard let key else {
            throw AtRestError(
                .keyMissing, "keyring.age is older than the vault's data, which needs key version \(version)",
                hint: "restore the whole folder from one backup, not single files")
        }
        return key
    }

    private func checkSameVault(_ keyring: Keyring) throws {
        guard keyring.vaultID != vaultID else { return }
        throw AtRestError(.notFound, "the vault is gone, and another one is in its place")
    }

    private struct PurposeKeys: VersionedKeySource {
        let keys: VaultKeys
        let label: Data

        func currentVersion() throws -> UInt32 { try keys.liveVersions().first ?? 0 }
        func liveVersions() throws -> [UInt32] { try keys.liveVersions() }

        func key(version: UInt32) throws -> SecretBytes? {
            try Crypto.hkdf(.sha256, key: keys.rootKey(version: version), salt: keys.vaultID, info: label, count: 32)
        }
    }
}
