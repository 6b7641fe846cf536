/// What a release must know in order to use this vault.
struct FeatureTable {
    static let schema: String = "CREATE TABLE feature(name TEXT PRIMARY KEY) WITHOUT ROWID"

    let sql: any CatalogSQL

    func names() throws -> [String] { try sql.values("SELECT name FROM feature") }
}
