import Foundation

/// One encrypted folder for an app's files, preferences and databases. Threads and processes can share it.
///
///     let vault = try Vault.openOrCreate(at: folder, using: [.passphrase(passphrase)])
///     try vault.files.write(photo, named: "photos/1.heic")
///
/// A key is made only where there is no part of a vault. No failure to find a key ever replaces one.
public final class Vault: Sendable {
    let state: VaultState

    /// The vault's files.
    public var files: VaultFiles { state.files }
    /// Those of the vault's files that can be downloaded again. What is written here can be evicted, and is not backed up.
    public var cache: VaultFiles { VaultFiles(state: state, isCache: true) }
    /// The files that arrived without the vault's key.
    public var inbox: VaultInbox { VaultInbox(state: state) }
    /// The vault's preferences.
    public var preferences: VaultPreferences { VaultPreferences(state: state) }
    /// The vault's folder. It can be moved, or copied as a backup, while no one has the vault open.
    public var url: URL { URL(fileURLWithPath: state.folder.path, isDirectory: true) }

    init(_ state: VaultState) {
        self.state = state
    }

    /// Opens a vault with the first of the protectors that fits, and never creates one.
    ///
    /// - Throws: `notFound` when there is no vault, `keyUnavailable` when a store is locked and it is worth trying later,
    ///   `keyMissing` when the data is there without its key, `wrongKey`, or `damaged`.
    public static func open(at url: URL, using protectors: [Protector], limits: Limits = Limits()) throws -> Vault {
        try open(atPath: url.filePath(), using: protectors, limits: limits)
    }

    /// Opens off the cooperative pool.
    public static func open(at url: URL, using protectors: [Protector], limits: Limits = Limits()) async throws -> Vault
    {
        try await Job.run { _ in try open(at: url, using: protectors, limits: limits) }
    }

    /// Opens a vault for an app extension. It never prompts, creates, migrates or sweeps, and its synchronous calls start
    /// no thread. What it would have to prompt for throws `keyUnavailable`.
    public static func openLightly(at url: URL, using protectors: [Protector], limits: Limits = .light) throws -> Vault
    {
        let folder = try VaultFolder(resolving: url.filePath())
        let unlocked = try VaultKeys.unlock(folder, using: protectors.map(\.withoutPrompts), limits: limits)
        return Vault(try VaultState(unlocked, in: folder, limits: limits, isLight: true))
    }

    /// Makes a vault that each of the protectors opens. The folder must be absent or empty.
    public static func create(at url: URL, using protectors: [Protector], limits: Limits = Limits()) throws -> Vault {
        try create(atPath: url.filePath(), using: protectors, limits: limits)
    }

    /// Creates off the cooperative pool.
    public static func create(at url: URL, using protectors: [Protector], limits: Limits = Limits()) async throws
        -> Vault
    {
        try await Job.run { _ in try create(at: url, using: protectors, limits: limits) }
    }

    /// Creates the vault if its folder holds no part of one, and otherwise opens it. Racing callers all get the same vault.
    ///
    /// An existing vault gains no protector. So a recovery key that it lacks throws `invalidArgument`, before a user is
    /// told to rely on it.
    public static func openOrCreate(at url: URL, using protectors: [Protector], limits: Limits = Limits()) throws
        -> Vault
    {
        let folder = try VaultFolder(resolving: url.filePath())
        do {
            if try !folder.holdsVault() { return try create(at: url, using: protectors, limits: limits) }
        } catch let error as AtRestError where error.code == .alreadyExists {
            guard try folder.holdsVault() else { throw error }
        }
        try folder.requireRecoveryKeys(among: protectors, limits: limits)
        return try open(at: url, using: protectors, limits: limits)
    }

    /// Opens or creates off the cooperative pool.
    public static func openOrCreate(at url: URL, using protectors: [Protector], limits: Limits = Limits()) async throws
        -> Vault
    {
        try await Job.run { _ in try openOrCreate(at: url, using: protectors, limits: limits) }
    }

    /// An empty vault with a throwaway key, for tests and previews. It is deleted when it is no longer in use.
    public static func temporary() throws -> Vault {
        let path = FileManager.default.temporaryDirectory.appendingPathComponent("atrest-\(UUID())").path
        let folder = try VaultFolder(resolving: path)
        let unlocked = try folder.createVault(using: [.identity(.generate())], limits: Limits())
        return Vault(try VaultState(unlocked, in: folder, limits: Limits(), isTemporary: true))
    }

    /// Deletes a vault for good. It needs no key.
    ///
    /// The vault's keys are deleted from `stores` first, which also locks out every copy that relies on them. A key that
    /// was added to another copy stays. Name the store for a logout, and none to delete a backup.
    public static func destroy(at url: URL, deletingKeysFrom stores: [any SecretStore]) throws {
        try destroy(atPath: url.filePath(), deletingKeysFrom: stores)
    }

    /// Destroys off the cooperative pool.
    public static func destroy(at url: URL, deletingKeysFrom stores: [any SecretStore]) async throws {
        try await Job.run { _ in try destroy(at: url, deletingKeysFrom: stores) }
    }

    /// The protectors that a vault lists. Without a key, that list is not authenticated.
    public static func protectors(at url: URL) throws -> [ProtectorInfo] { try protectors(atPath: url.filePath()) }

    /// Whether ``lock()`` has been called and not undone.
    public var isLocked: Bool { state.keys.isLocked }

    /// Wipes the keys, and stops what is under way. Files, preferences, readers and databases then throw
    /// `keyUnavailable` until it is unlocked, and unfinished writers are discarded.
    public func lock() { state.keys.forget(because: .locked) }

    /// Makes the vault and its handles usable again.
    public func unlock(using protectors: [Protector]) throws {
        try state.keys.unlock(using: state.isLight ? protectors.map(\.withoutPrompts) : protectors)
        Reencryption(state: state).resume()
    }

    /// Unlocks off the cooperative pool, since a passphrase or a prompt takes a while.
    public func unlock(using protectors: [Protector]) async throws {
        try await Job.run { _ in try self.unlock(using: protectors) }
    }

    /// Whether ``suspend()`` has been called and not undone.
    public var isSuspended: Bool { state.gate.isClosed(by: .suspended) }

    /// Interrupts what is under way and releases every lock on the vault's files, which iOS kills a suspended app for
    /// holding. Calls then throw `suspended` until ``resume()``. A call that has returned stays done.
    ///
    /// - Returns: False when a lock is still held after two seconds, as by a write transaction that the app keeps open.
    @discardableResult
    public func suspend() -> Bool { state.gate.close(.suspended) }

    /// Lets work start again. What was interrupted has to be called again.
    public func resume() {
        state.gate.open(after: .suspended)
        Reencryption(state: state).resume()
    }

    /// Deletes the cache files that have gone unused the longest, until the rest hold at most `bytes` of plaintext.
    ///
    /// - Returns: Their names.
    @discardableResult
    public func evictCache(toFit bytes: Int64) throws -> [String] { try cache.evict(toFit: bytes) }

    package static func open(atPath path: String, using protectors: [Protector], limits: Limits = Limits()) throws
        -> Vault
    {
        let folder = try VaultFolder(resolving: path)
        let state = try VaultState(
            VaultKeys.unlock(folder, using: protectors, limits: limits), in: folder, limits: limits)
        // Leftovers only take space, so they must not keep anyone from opening, on a full or read-only disk least of all.
        // A restore or a copy can drop the mark.
        SystemCalls.excludeFromBackups(folder[.cache])
        try? LentCopy.sweep(in: folder)
        try? Sweeper(state: state).sweep()
        Reencryption(state: state).resume()
        return Vault(state)
    }

    package static func create(atPath path: String, using protectors: [Protector], limits: Limits = Limits()) throws
        -> Vault
    {
        let folder = try VaultFolder(resolving: path)
        let unlocked = try folder.createVault(using: protectors, limits: limits)
        return try AtRestError.completingChange { Vault(try VaultState(unlocked, in: folder, limits: limits)) }
    }

    package static func destroy(atPath path: String, deletingKeysFrom stores: [any SecretStore]) throws {
        try VaultFolder(resolving: path).destroyVault(deletingKeysFrom: stores)
    }

    package static func protectors(atPath path: String) throws -> [ProtectorInfo] {
        let folder = try VaultFolder(resolving: path)
        try folder.requireVault()
        guard let manifest = try Manifest(in: folder, limits: Limits()) else {
            throw AtRestError(
                .damaged, "vault.json is missing or damaged", hint: "rotating with a key file writes it again")
        }
        return manifest.entries.map(\.info)
    }
}
