import Foundation

/// `store.db`: what a vault knows of its files, preferences and databases. All of the module's SQL is in this folder.
final class Catalog: Sendable {
    let file: DatabaseFile
    private let connection: EncryptedDatabase
    private let snapshots: SnapshotReader
    private let lifecycle: VaultLifecycle
    private let cacheUse: CacheUse
    private let reserve: SpaceReserve

    /// Throws `unsupported` for a catalog that needs a later release.
    init(opening file: DatabaseFile, lifecycle: VaultLifecycle, cacheUse: CacheUse, reserve: SpaceReserve) throws {
        self.file = file
        self.lifecycle = lifecycle
        self.cacheUse = cacheUse
        self.reserve = reserve
        connection = try file.withoutSpilling().open()
        snapshots = SnapshotReader(file)
        try VaultFolder.refuse(features: read { try $0.features.names() })
    }

    static func file(in folder: VaultFolder, keys: VaultKeys) throws -> DatabaseFile {
        try keys.databaseFile(at: folder[.store], label: "AtRest vault store")
    }

    static func create(_ file: DatabaseFile) throws {
        try file.openOrCreate().write { transaction in
            for schema in Tables.schemas { try transaction.execute(schema) }
        }
    }

    /// What `body` makes of the last commit, which may not be durable yet. It must do nothing else, since it may be
    /// called again.
    ///
    /// It waits for no writer, unless it is so long that commits keep overtaking it. It then waits for the one under way.
    func readLatest<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try lifecycle.check()
        if let result = snapshots.read({ try body(Tables(sql: $0)) }) { return result }
        return try connection.run(.read, isUrgent: true) { try body(Tables(in: $0)) }
    }

    /// Runs `body` on a state that is durable. It waits its turn among the writers.
    func read<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try connection.read { try body(Tables(in: $0)) }
    }

    /// Runs `body` in a transaction that is durable on return. What the cache has noted goes into the same commit.
    @discardableResult
    func write<Result>(job: Job? = nil, savingCacheUse: Bool = true, _ body: (Tables) throws -> Result) throws -> Result
    {
        var notes = CacheUse.Notes()
        let result = try connection.run(.write, job: job) { transaction in
            try CatalogWrite.run(in: transaction) { tables in
                if savingCacheUse { notes = try cacheUse.save(in: tables.files) }
                return try body(tables)
            }
        }
        cacheUse.didCommit(notes)
        reserve.refill()
        return result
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
}

extension AtRestError {
    var isDiskFull: Bool { (underlyingError as? SQLiteError)?.isDiskFull == true }

    fileprivate var mayBeDiskFull: Bool { (underlyingError as? SQLiteError)?.mayBeDiskFull == true }
}
