/// The catalog's tables. Each has a file in this folder, with its schema, its row type and all of its SQL.
///
/// A new column needs a default, and a step in `upgrade()` for the vaults that lack it. One that an earlier release must
/// not ignore needs a row in `feature`. A vault that has only been opened lightly has had no upgrade.
struct Tables {
    static let layouts: [TableLayout] = [
        FeatureTable.layout, FileTable.layout, PendingTable.layout, ReceiptTable.layout, DatabaseTable.layout,
        PreferenceTable.layout, ImportedFileTable.layout, ImportedPreferenceTable.layout, PartTable.layout,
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

    /// Makes the tables, without their spares.
    func create() throws {
        for layout in Self.layouts { try layout.create(in: sql) }
        try sql.change(FileTable.index, [])
    }

    func needsUpgrade() throws -> Bool { try !features.contains(VaultFolder.secondCopies) }

    /// It must be the last change of its transaction.
    func upgrade() throws {
        if try !files.parts.exists() { try PartTable.layout.create(in: sql) }
        for layout in Self.layouts where layout.hasSpare { try layout.addSpare(in: sql) }
        try features.insert(VaultFolder.secondCopies)
    }

    /// The error for a spare that has other rows than its table, as after an older page was put back. It reads them all.
    func divergence() throws -> AtRestError? {
        guard try sql.keepsSpares() else { return nil }
        let diverged = try Self.layouts.first { try $0.hasSpare && !$0.agreesWithSpare(in: sql) }
        return diverged.map {
            .damage(.inconsistent, "the two copies of the table \($0.name) in store.db differ").about(.catalog)
        }
    }

    /// A number that every commit changes, as it is in the state that these tables show.
    func changeCounter() throws -> UInt32? { try sql.changeCounter() }
}

extension Tables {
    init(in transaction: SQLTransaction) {
        self.init(sql: transaction)
    }
}
