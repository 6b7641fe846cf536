import Foundation

/// A vault's keys while it is unlocked, kept in step with `keyring.age`, which other processes may change.
final class VaultKeys: Sendable {
    struct Unlocked {
        var identity: AgeIdentity
        var keyring: Keyring
        /// The file that `keyring` came from.
        var file: Data
        /// The secret stores that the vault was opened with, in which the inbox's recipient may be.
        var stores: [any SecretStore] = []
    }

    private struct Weak {
        weak var keys: VaultKeys?
    }

    private static let all: Locked<[Weak]> = Locked([])

    let vaultID: Data
    let gate: Gate
    let folder: VaultFolder
    private let limits: Limits
    private let state: Locked<Unlocked?>
    /// Kept open, so that no other file can have its inode.
    private let lastSeen: Locked<OpenFile?> = Locked(nil)
    private let versions: Locked<(file: OpenFile, all: [UInt32])?> = Locked(nil)
    /// A throwaway vault goes with its keys, which every handle holds.
    private let isTemporary: Bool

    deinit {
        if isTemporary { try? Folders.removeTree(folder.path) }
    }

    init(_ unlocked: Unlocked, in folder: VaultFolder, limits: Limits, isTemporary: Bool = false, isLight: Bool = false)
    {
        gate = Gate(allowsThreads: !isLight)
        self.isTemporary = isTemporary
        (vaultID, self.folder, self.limits) = (unlocked.keyring.vaultID, folder, limits)
        state = Locked(unlocked)
        gate.admitOnly { [weak self] in try self?.confirmPresence() }
        Self.all.withValue { $0 = $0.filter { $0.keys != nil } + [Weak(keys: self)] }
    }

    /// Ends every use that this process makes of the vault.
    static func endAll(in folder: VaultFolder) throws {
        guard let doomed = try Files.status(of: folder.path) else { return }
        for keys in all.withValue({ $0.compactMap(\.keys) })
        where (try? Files.status(of: keys.folder.path))?.isSameFile(as: doomed) == true {
            keys.forget(because: .destroyed)
        }
    }

    /// Tries each protector in turn. It only ever reads: no answer from a store leads to a new key.
    static func unlock(_ folder: VaultFolder, using protectors: [Protector], limits: Limits) throws -> Unlocked {
        while true {
            let file = try folder.readKeyring(limits: limits)
            do {
                return try unlock(
                    file, manifest: Manifest(in: folder, limits: limits), using: protectors, limits: limits)
            } catch let error as AtRestError where !error.isRetryable && error.code != .cancelled {
                // The two files may have been read on either side of someone else's change.
                if try folder.readKeyring(limits: limits) == file { throw error }
            }
        }
    }

    private static func unlock(_ file: Data, manifest: Manifest?, using protectors: [Protector], limits: Limits) throws
        -> Unlocked
    {
        var failures: [AtRestError] = []
        for attempt in protectors.flatMap({ $0.attempts(on: manifest, limits: limits) }) {
            do {
                let identity = try attempt.identity()
                let keyring = try Keyring(opening: file, with: identity, limits: limits)
                if let entry = attempt.entry {
                    guard keyring.vaultID == manifest?.vaultID, let member = keyring.member(for: identity),
                        entry.agrees(with: member.entry)
                    else {
                        throw AtRestError(.damaged, "vault.json has been changed: the keyring does not agree with it")
                    }
                }
                let stores = attempt.entry.map { entry in
                    protectors.compactMap(\.store).filter { $0.kind == entry.kind }
                }
                return Unlocked(identity: identity, keyring: keyring, file: file, stores: stores ?? [])
            } catch let error as AtRestError where error.code != .cancelled {
                failures.append(error)
            }
        }
        // "Try later" outranks everything, so that an app never gives up on a vault that is only locked.
        let rank: (AtRestError) -> Int = {
            $0.isRetryable ? 0 : $0.code == .keyMissing ? 3 : $0.code == .wrongKey ? 2 : 1
        }
        // Not keyMissing, which an app would take for a restored backup.
        if failures.isEmpty, manifest?.entries.contains(where: \.info.needsPIN) == true {
            throw AtRestError(.wrongKey, "the vault needs its PIN, and none was given for its device")
        }
        let cause =
            manifest == nil ? "vault.json is missing or damaged" : "the vault has no protector of the kind given"
        throw failures.min { rank($0) < rank($1) }
            ?? AtRestError(.keyMissing, cause, hint: "a key file or the recovery key may open it")
    }

    var isLocked: Bool { state.withValue { $0 == nil } }

    var stores: [any SecretStore] { state.withValue { $0?.stores ?? [] } }

    /// Whether a rotation was unfinished when the keyring was last read.
    var isReencrypting: Bool { state.withValue { $0?.keyring.reencrypted != nil } }

    /// The root keys go first, so that nothing can derive a key again once it has been taken back.
    func forget(because closure: Gate.Closure) {
        state.withValue { $0 = nil }
        versions.withValue { $0 = nil }
        gate.close(closure)
    }

    func unlock(using protectors: [Protector]) throws {
        guard !gate.isClosed(by: .destroyed) else { throw Gate.Closure.destroyed.error }
        let unlocked = try Self.unlock(folder, using: protectors, limits: limits)
        try checkSameVault(unlocked.keyring)
        state.withValue { $0 = unlocked }
        gate.open(after: .locked)
    }

    /// As it is on disk now.
    func current() throws -> Unlocked {
        try state.withValue { state in
            guard var unlocked = state else {
                throw (gate.closure == .destroyed ? Gate.Closure.destroyed : .locked).error
            }
            let file = try folder.readKeyring(limits: limits)
            guard file != unlocked.file else { return unlocked }
            let keyring = try Keyring(opening: file, with: unlocked.identity, limits: limits)
            try checkSameVault(keyring)
            guard keyring.currentVersion >= unlocked.keyring.currentVersion else {
                throw AtRestError(.damaged, "keyring.age has been replaced by an older copy")
            }
            (unlocked.keyring, unlocked.file) = (keyring, file)
            state = unlocked
            return unlocked
        }
    }

    /// Edits the keyring under the vault's lock. `edit` may also switch to another identity.
    ///
    /// The change takes effect when the new keyring has its name. Only a failure to flush that is thrown afterwards.
    func change(_ edit: (inout Unlocked) throws -> Void) throws {
        try folder.whileLocked(gate: gate) {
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

    private func install(_ new: Unlocked) throws {
        try state.withValue { state in
            do {
                try folder.replace(.keyring, with: new.file)
            } catch let error as AtRestError where error.mayHaveTakenEffect {
                // It is the keyring now, unless the power fails.
                if state != nil { state = new }
                throw error
            }
            if state != nil { state = new }
        }
    }

    /// The one on disk, for what a later release added to it, or a new one when that is lost or another vault's.
    func manifestToRewrite() throws -> Manifest {
        let found = try Manifest(in: folder, limits: limits)
        return found.flatMap { $0.vaultID == vaultID ? $0 : nil } ?? Manifest(vaultID: vaultID)
    }

    /// The keys for one purpose, such as a database, which open nothing else.
    func source(label: String) -> any VersionedKeySource { PurposeKeys(keys: self, label: Data(label.utf8)) }

    /// Throws when the vault is locked, or is gone. A suspension does not count, since it takes no key away.
    func requireUnlocked() throws { _ = try liveVersions() }

    /// Newest first. A field asks for each value, so this costs one system call unless the keyring has changed.
    private func liveVersions() throws -> [UInt32] {
        try versions.withValue { known in
            if let known, known.file.isUntouched { return known.all }
            let file = try OpenFile.readingIfPresent(folder[.keyring])
            let all = try current().keyring.rootKeys.keys.sorted(by: >)
            known = file.map { ($0, all) }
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
        let key = try state.withValue { $0?.keyring.rootKeys[version] } ?? current().keyring.rootKeys[version]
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
