import Foundation

/// The vault's preferences.
struct PreferenceTable {
    static let schema: String = "CREATE TABLE preference(name TEXT PRIMARY KEY, value BLOB NOT NULL)"

    let sql: any CatalogSQL

    /// In the order of their bytes.
    func names() throws -> [String] { try sql.values("SELECT name FROM preference ORDER BY name") }

    func value(named name: String) throws -> StoredPreference? {
        let values: [Data] = try sql.values("SELECT value FROM preference WHERE name = ?", [name])
        return values.first.map(StoredPreference.init(bytes:))
    }

    func set(_ value: StoredPreference, named name: String) throws {
        // An update, so that columns from a later release keep their values.
        try sql.change(
            "INSERT INTO preference(name, value) VALUES (?, ?) ON CONFLICT(name) DO UPDATE SET value = excluded.value",
            [name, value.bytes])
    }

    /// Returns whether it was there.
    @discardableResult
    func delete(named name: String) throws -> Bool {
        try sql.change("DELETE FROM preference WHERE name = ?", [name]) > 0
    }
}
