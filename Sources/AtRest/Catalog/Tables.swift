/// The catalog's tables. Each has a file in this folder, with its schema, its row type and all of its SQL.
///
/// Every release so far has this schema, so there is no upgrade yet. A new column needs a default, and an `ALTER TABLE`
/// in `Catalog.init` for the vaults that lack it. One that an earlier release must not ignore needs a row in `feature`.
struct Tables {
    static let schemas: [String] = [
        FeatureTable.schema, FileTable.schema, PendingTable.schema, ReceiptTable.schema, DatabaseTable.schema,
        PreferenceTable.schema, ImportedFileTable.schema, ImportedPreferenceTable.schema,
    ]

    let sql: any CatalogSQL

    var features: FeatureTable { FeatureTable(sql: sql) }
    var files: FileTable { FileTable(sql: sql) }
    var pending: PendingTable { PendingTable(sql: sql) }
    var receipts: ReceiptTable { ReceiptTable(sql: sql) }
    var databases: DatabaseTable { DatabaseTable(sql: sql) }
    var preferences: PreferenceTable { PreferenceTable(sql: sql) }
    var importedFiles: ImportedFileTable { ImportedFileTable(sql: sql) }
    var importedPreferences: ImportedPreferenceTable { ImportedPreferenceTable(sql: sql) }

    /// A number that every commit changes, as it is in the state that these tables show.
    func changeCounter() throws -> UInt32? { try sql.changeCounter() }
}

extension Tables {
    init(in transaction: SQLTransaction) {
        self.init(sql: transaction)
    }
}

/// Where a table's statements run.
protocol CatalogSQL {
    typealias Arguments = [(any SQLValueConvertible)?]

    /// The rows may have no column names.
    func forEachRow(_ sql: String, _ arguments: Arguments, _ body: (SQLRow) throws -> Void) throws

    /// Returns how many rows it changed.
    @discardableResult
    func change(_ sql: String, _ arguments: Arguments) throws -> Int

    func changeCounter() throws -> UInt32?
}

extension CatalogSQL {
    /// Each row is decoded as it comes, so that a long result is not held twice.
    func select<Value>(_ sql: String, _ arguments: Arguments = [], as decode: (SQLRow) throws -> Value) throws
        -> [Value]
    {
        var values: [Value] = []
        try forEachRow(sql, arguments) { values.append(try decode($0)) }
        return values
    }

    /// The first column of each row.
    func values<Value: SQLValueConvertible>(_ sql: String, _ arguments: Arguments = []) throws -> [Value] {
        try select(sql, arguments) { try $0.value(at: 0) }
    }

    func hasRow(_ sql: String, _ arguments: Arguments) throws -> Bool { try !select(sql, arguments) { _ in }.isEmpty }
}

extension SQLTransaction: CatalogSQL {
    func change(_ sql: String, _ arguments: Arguments) throws -> Int { try execute(sql, arguments) }
}

extension SnapshotReader.Snapshot: CatalogSQL {
    func change(_ sql: String, _ arguments: Arguments) throws -> Int {
        throw AtRestError(.invalidArgument, "a snapshot of the catalog cannot be changed")
    }

    func changeCounter() -> UInt32? { counter }
}
