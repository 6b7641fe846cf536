import Foundation

/// `store.db`: what a vault knows of its files, preferences and databases. The cache has a second one, for its files only.
///
/// All of the module's SQL is in this folder.
final class Catalog: Sendable {
    let file: DatabaseFile
    /// Which of the two it is.
    let item: AtRestError.Item
    let rescue: CatalogRescue
    let sharedCommits: SharedCommits
    private let connection: EncryptedDatabase
    private let snapshots: SnapshotReader
    private let lifecycle: VaultLifecycle
    private let cacheUse: CacheUse
    private let reserve: SpaceReserve
    /// It then reads without SQLite's locks, since those would recover from a crash, and so change the folder.
    private let isOnlyLooking: Bool

    /// Throws `unsupported` for a catalog that needs a later release.
    init(
        opening file: DatabaseFile, as item: AtRestError.Item = .catalog, in folder: VaultFolder, isOnlyLooking: Bool,
        lifecycle: VaultLifecycle,
        cacheUse: CacheUse,
        reserve: SpaceReserve
    ) throws {
        self.file = file
        self.item = item
        sharedCommits = SharedCommits(lifecycle: lifecycle)
        self.isOnlyLooking = isOnlyLooking
        self.lifecycle = lifecycle
        self.cacheUse = cacheUse
        self.reserve = reserve
        connection = file.withoutSpilling().openLazily()
        snapshots = SnapshotReader(file)
        rescue = CatalogRescue(of: file, in: folder, snapshots: snapshots, lifecycle: lifecycle)
        if item == .catalog { try VaultFolder.refuseUnknown(features: features()) }
    }

    static func file(in folder: VaultFolder, keys: VaultKeys) throws -> DatabaseFile {
        try keys.databaseFile(
            label: "AtRest vault store", owner: VaultAsOwner(of: .catalog, in: folder), at: folder[.store])
    }

    /// Does nothing when there is a file already. The caller flushes the folder.
    @discardableResult
    static func create(_ file: DatabaseFile, withSpares: Bool = true) throws -> Bool {
        try file.createIfAbsent { transaction in
            try Tables(in: transaction).create()
            if withSpares { try Tables(in: transaction).upgrade() }
        }
    }

    /// Gives a catalog from an earlier release its spare tables, in one commit. The keyring must have been upgraded.
    func upgrade() throws {
        guard try read({ try $0.needsUpgrade() }) else { return }
        let hasUpgraded = try connection.write { transaction in
            try CatalogWrite.run(in: transaction, isLarge: true) { tables in
                guard try tables.needsUpgrade() else { return false }
                try tables.upgrade()
                return true
            }
        }
        if hasUpgraded { lifecycle.events.note(.upgraded, "the catalog has a second copy of each entry") }
    }

    /// What `body` makes of the last commit, which may not be durable yet. It must do nothing else, since it may be
    /// called again.
    ///
    /// It waits for no writer, unless it is so long that commits keep overtaking it. It then waits for the one under way.
    ///
    /// Where it runs into damage, it reads the second copies. If those may lack something too, it throws, unless
    /// `isEnough` says that the answer does not depend on that.
    func readLatest<Result>(orRemainsIf isEnough: (Result) -> Bool = { _ in false }, _ body: (Tables) throws -> Result)
        throws -> Result
    {
        try lifecycle.check()
        if rescue.remainsAtHand()?.isWhole != true {
            if let result = snapshots.read({ try body(Tables(sql: $0)) }) { return result }
            do {
                if !isOnlyLooking { return try connection.run(.read, isUrgent: true) { try body(Tables(in: $0)) } }
            } catch let error as AtRestError where error.isDamage && error.item == .catalog {}
        }
        guard item == .catalog else { throw AtRestError(.damaged, "\(item) cannot be read").about(item) }
        let remains = try rescue.remains()
        let result = try remains.read(body)
        guard remains.isWhole || isEnough(result) else { throw remains.loss }
        return result
    }

    /// The same, for work that goes on with whatever is left, and reports the damage by itself.
    func readWhatIsLeft<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try readLatest(orRemainsIf: { _ in true }, body)
    }

    /// Runs `body` on a state that is durable. It waits its turn among the writers.
    func read<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try advisingRepair { try connection.read { try body(Tables(in: $0)) } }
    }

    /// Runs `body` in a transaction that is durable on return. What the cache has noted goes into the same commit.
    @discardableResult
    func write<Result>(job: Job? = nil, savingCacheUse: Bool = true, _ body: (Tables) throws -> Result) throws -> Result
    {
        var notes = CacheUse.Notes()
        let result = try advisingRepair {
            try connection.run(.write, job: job) { transaction in
                try CatalogWrite.run(in: transaction) { tables in
                    if savingCacheUse { notes = try cacheUse.save(in: tables.files) }
                    return try body(tables)
                }
            }
        }
        cacheUse.didCommit(notes)
        reserve.refill()
        return result
    }

    /// The same, in a commit that it shares with whoever else is waiting. `body` must be ours and not the app's, since
    /// it may run on another thread, and more than once.
    func writeTogether(job: Job? = nil, _ body: (Tables) throws -> Void) throws {
        try sharedCommits.run(body, job: job) { try write(job: job, $0) }
    }

    /// A write that deletes, and so may use the reserve when the disk is full. `body` may be called again.
    @discardableResult
    func delete<Result>(whenDiskIsFull: () -> Void = {}, _ body: (Tables) throws -> Result) throws -> Result {
        do {
            return try write(body)
        } catch let error as AtRestError where error.mayBeDiskFull {
            reserve.release()
            whenDiskIsFull()
        }
        defer { reserve.refill() }
        do {
            return try write(body)
        } catch let error as AtRestError where error.mayBeDiskFull {
            return try write(savingCacheUse: false, body)
        }
    }

    /// For work on a connection of its own, which would never get SQLite's lock between this vault's busy writers.
    func pausingWrites<Result>(job: Job, _ body: () throws -> Result) throws -> Result {
        try connection.inTurn(job: job, body)
    }

    /// A number that every commit changes. No lock is taken, so a change may also be one that is not yet committed.
    func changeCounter() throws -> UInt32? {
        try lifecycle.check()
        return try snapshots.changeCounter()
    }

    private func features() throws -> [String] {
        do {
            if !isOnlyLooking { return try read { try $0.features.names() } }
        } catch let error as AtRestError where error.isDamage {}
        do {
            return try readWhatIsLeft { try $0.features.names() }
        } catch let error as AtRestError where error.isDamage && isOnlyLooking {
            return []
        }
    }

    private func advisingRepair<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as AtRestError where error.isDamage && error.item == .catalog {
            throw error.advising("Vault.repair restores what has a second copy")
        }
    }
}

extension AtRestError {
    var isDiskFull: Bool { (underlyingError as? SQLiteError)?.isDiskFull == true }

    fileprivate var mayBeDiskFull: Bool { (underlyingError as? SQLiteError)?.mayBeDiskFull == true }
}
