/// What a release must know in order to use this vault.
struct FeatureTable {
    /// The keyring has its second copy.
    static let layout = TableLayout(name: "feature", columns: ["name TEXT PRIMARY KEY"], hasSpare: false)

    let sql: any CatalogSQL

    func names() throws -> [String] { try sql.values("SELECT name FROM feature") }
    func contains(_ name: String) throws -> Bool { try sql.hasRow("SELECT 1 FROM feature WHERE name = ?", [name]) }
    func insert(_ name: String) throws { try sql.change("INSERT INTO feature(name) VALUES (?)", [name]) }
}
