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
    func select(_ sql: String, _ arguments: Arguments) throws -> [SQLRow]

    /// Returns how many rows it changed.
    @discardableResult
    func change(_ sql: String, _ arguments: Arguments) throws -> Int
}

extension CatalogSQL {
    /// The first column of each row.
    func values<Value: SQLValueConvertible>(_ sql: String, _ arguments: Arguments = []) throws -> [Value] {
        try select(sql, arguments).map { try $0.value(at: 0) }
    }

    func hasRow(_ sql: String, _ arguments: Arguments) throws -> Bool { try !select(sql, arguments).isEmpty }
}

extension SQLTransaction: CatalogSQL {
    func select(_ sql: String, _ arguments: Arguments) throws -> [SQLRow] { try allRows(sql, arguments) }
    func change(_ sql: String, _ arguments: Arguments) throws -> Int { try execute(sql, arguments) }
}
