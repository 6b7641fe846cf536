import Foundation

/// A vault's keys while it is unlocked, kept in step with its key files, which other processes may change.
final class VaultKeys: Sendable {
    private struct KnownVersions {
        let watched: WatchedFile
        let newestFirst: [UInt32]
    }

    /// The file that a change of keys replaces first. It is kept open, so that no other file can have its inode.
    private struct WatchedFile {
        let path: String
        let file: OpenFile
    }

    let vaultID: Data
    let folder: VaultFolder
    let lifecycle: VaultLifecycle
    let limits: Limits
    /// Nil while the keys are wiped.
    private let unlocked: Locked<UnlockedKeyring?>
    private let lastSeen = Locked<WatchedFile?>(nil)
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
            let files = try KeyFiles(in: folder, limits: limits)
            guard files != known.source else { return known }
            if files.keyring.bytes == nil { try folder.requireVault() }
            let found = try KeyCopies(files, limits: limits).unlock(with: known.identity)
            try checkSameVault(found.keyring)
            guard found.keyring.currentVersion >= known.keyring.currentVersion else {
                throw AtRestError.damage(.outOfDate, "keyring.age has been replaced by an older copy")
                    .about(.keyFile(.keyring))
            }
            known.keyring = found.keyring
            known.file = found.file
            known.source = files
            unlocked = known
            return known
        }
    }

    /// Runs short work while no one can change the key files.
    func whileUnchanging<Result>(_ body: () throws -> Result) throws -> Result {
        try folder.whileLocked(lifecycle: lifecycle, body)
    }

    /// Runs `install`, which makes `new` the keyring on disk, while no one here can read the one with the other's key.
    func switching(to new: UnlockedKeyring, by install: () throws -> Void) throws {
        try unlocked.withValue { unlocked in
            do {
                try install()
            } catch let error as AtRestError where error.mayHaveTakenEffect {
                // It is the keyring now, unless the power fails.
                if unlocked != nil { unlocked = new }
                throw error
            }
            if unlocked != nil { unlocked = new }
        }
    }

    /// The keys for one purpose, such as a database, which open nothing else.
    func source(label: String) -> any VersionedKeySource { PurposeKeys(keys: self, label: Data(label.utf8)) }

    /// Throws when the vault is locked, or is gone. A suspension does not count, since it takes no key away.
    func requireUnlocked() throws { _ = try liveVersions() }

    /// Newest first. A field asks for each value, so this costs one system call unless the keyring has changed.
    private func liveVersions() throws -> [UInt32] {
        try versions.withValue { known in
            if let known, known.watched.file.isUntouched { return known.newestFirst }
            let watched = try openWatchedFile()
            let all = try current().keyring.rootKeys.keys.sorted(by: >)
            known = watched.map { KnownVersions(watched: $0, newestFirst: all) }
            return all
        }
    }

    /// One look, unless the keyring has been replaced or is gone.
    private func confirmPresence() throws {
        if let seen = lastSeen.withValue({ $0 }),
            try Files.status(of: seen.path)?.isSameFile(as: seen.file.status) == true
        {
            return
        }
        let watched = try openWatchedFile()
        _ = try current()
        lastSeen.withValue { $0 = watched }
    }

    private func openWatchedFile() throws -> WatchedFile? {
        for path in [folder[.spare], folder[.keyring]] {
            if let file = try OpenFile.readingIfPresent(path) { return WatchedFile(path: path, file: file) }
        }
        return nil
    }

    private func rootKey(version: UInt32) throws -> SecretBytes {
        let key = try unlocked.withValue { $0?.keyring.rootKeys[version] } ?? current().keyring.rootKeys[version]
        guard let key else {
            throw AtRestError(
                .keyMissing, "keyring.age is older than the vault's data, which needs key version \(version)",
                hint: "restore the whole folder from one backup, not single files"
            ).because(.outOfDate).about(.keyFile(.keyring))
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
