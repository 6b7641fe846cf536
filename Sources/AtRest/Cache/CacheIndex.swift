import Foundation

/// `cache/index.db`: the catalog of the cache's files. It is never flushed, so a power cut can leave it in any state, and
/// the system may delete it. Where it makes no sense, the cache starts again empty.
final class CacheIndex: Sendable {
    static let fileName: String = "index.db"

    private struct Opened {
        let status: FileStatus
        let store: FileStore
    }

    let path: String
    private let keys: VaultKeys
    private let mode: Vault.Mode
    private let reserve: SpaceReserve
    private let opened = Locked<Opened?>(nil)

    init(keys: VaultKeys, mode: Vault.Mode, reserve: SpaceReserve) {
        path = keys.folder[.cache, Self.fileName]
        self.keys = keys
        self.mode = mode
        self.reserve = reserve
    }

    /// Nil when there is no index, or it turns out to be damaged.
    func use<Result>(_ body: (FileStore) throws -> Result?) throws -> Result? {
        guard let current = try current() else { return nil }
        do {
            return try body(current.store)
        } catch let error as AtRestError where Self.isBroken(error) {
            try discard(current)
            return nil
        }
    }

    /// Makes an empty one unless there is one, and returns whether it has.
    func createIfAbsent() throws -> Bool {
        guard try Files.status(of: path) == nil else { return false }
        try keys.folder.ensure(.cache)
        // It would be played back into the new one.
        try Files.remove(path + "-journal")
        return try Catalog.create(file(), withSpares: false)
    }

    private func file() throws -> DatabaseFile {
        var owner = VaultAsOwner(of: .cacheIndex, in: keys.folder)
        owner.isDeleted = { false }
        return try keys.databaseFile(label: "AtRest vault cache", owner: owner, at: path)
    }

    private func current() throws -> Opened? {
        guard let status = try Files.status(of: path) else { return nil }
        if let known = opened.withValue({ $0 }), known.status.isSameFile(as: status) { return known }
        let file = try file()
        let use = CacheUse(savingTo: mode.mayTidy ? file : nil)
        keys.lifecycle.register(use)
        let catalog = try Catalog(
            opening: file, as: .cacheIndex, in: keys.folder, isOnlyLooking: mode == .onlyLooking,
            lifecycle: keys.lifecycle,
            cacheUse: use, reserve: reserve)
        let store = FileStore(
            folder: keys.folder, catalog: catalog, cacheUse: use, lifecycle: keys.lifecycle, limits: keys.limits)
        let new = Opened(status: status, store: store)
        // The old one is released outside the lock.
        _ = opened.withValue { exchange(&$0, with: new) }
        return new
    }

    /// Our statements violate a constraint only where pages of different commits have come together.
    private static func isBroken(_ error: AtRestError) -> Bool {
        (error.code == .damaged && error.item == .cacheIndex) || error.reason == .deleted
            || error.code == .constraintViolated
    }

    /// Someone else may have put a new one in its place already.
    private func discard(_ broken: Opened) throws {
        broken.store.cacheUse.forget()
        guard mode != .onlyLooking, try Files.status(of: path)?.isSameFile(as: broken.status) == true else { return }
        try Files.remove(path)
        _ = opened.withValue { exchange(&$0, with: nil) }
        keys.lifecycle.events.note(.swept, "the cache, whose index was torn")
    }
}
