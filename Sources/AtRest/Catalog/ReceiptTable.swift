/// The inbox items that have been taken in, by their ids in `files/`.
struct ReceiptTable {
    static let schema: String = "CREATE TABLE receipt(id TEXT PRIMARY KEY) WITHOUT ROWID"

    let sql: any CatalogSQL

    func contains(_ id: String) throws -> Bool { try sql.hasRow("SELECT 1 FROM receipt WHERE id = ?", [id]) }

    /// Returns false when it was there already.
    func insert(_ id: String) throws -> Bool {
        try sql.change("INSERT OR IGNORE INTO receipt(id) VALUES (?)", [id]) == 1
    }
}
