import Foundation

/// `store.db`: what a vault knows of its files, preferences and databases. All of the module's SQL is in this folder.
final class Catalog: Sendable {
    let file: DatabaseFile
    private let connection: EncryptedDatabase
    private let snapshots: SnapshotReader
    private let lifecycle: VaultLifecycle
    private let cacheUse: CacheUse

    /// Throws `unsupported` for a catalog that needs a later release.
    init(opening file: DatabaseFile, lifecycle: VaultLifecycle, cacheUse: CacheUse) throws {
        self.file = file
        self.lifecycle = lifecycle
        self.cacheUse = cacheUse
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

    /// For single queries, each of which sees the last commit and waits for no writer.
    var latest: Tables { Tables(sql: LatestCommit(catalog: self)) }

    /// Runs `body` on one consistent state.
    func read<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try connection.read { try body(Tables(in: $0)) }
    }

    /// Runs `body` in a transaction that is durable on return. What the cache has noted goes into the same commit.
    @discardableResult
    func write<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        var notes = CacheUse.Notes()
        let result = try connection.write { transaction in
            let tables = Tables(in: transaction)
            notes = try cacheUse.save(in: tables.files)
            return try body(tables)
        }
        cacheUse.didCommit(notes)
        return result
    }

    /// A number that every commit changes. No lock is taken, so a change may also be one that is not yet committed.
    func changeCounter() throws -> UInt32? { try connection.changeCounter() }

    /// As `read(_:)`, with the change counter of the state that `body` sees.
    func readWithCounter<Result>(_ body: (Tables, _ counter: () throws -> UInt32?) throws -> Result) throws -> Result {
        try connection.read { transaction in try body(Tables(in: transaction), transaction.changeCounter) }
    }

    private struct LatestCommit: CatalogSQL {
        let catalog: Catalog

        func select(_ sql: String, _ arguments: Arguments) throws -> [SQLRow] {
            try catalog.lifecycle.check()
            if let rows = catalog.snapshots.rows(sql, arguments) { return rows }
            return try catalog.connection.read { try $0.select(sql, arguments) }
        }

        func change(_ sql: String, _ arguments: Arguments) throws -> Int {
            try catalog.connection.write { try $0.change(sql, arguments) }
        }
    }
}
