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
