/// The inbox items that have been taken in, by their ids in `files/`.
struct ReceiptTable {
    static let layout = TableLayout(name: "receipt", columns: ["id TEXT PRIMARY KEY"])

    let sql: any CatalogSQL

    func contains(_ id: String) throws -> Bool { try sql.hasRow("SELECT 1 FROM receipt WHERE id = ?", [id]) }

    /// Returns false when it was there already.
    func insert(_ id: String) throws -> Bool {
        try sql.changeBoth(Self.layout, [id]) { "INSERT OR IGNORE INTO \($0)(id) VALUES (?)" } == 1
    }
}
