import Foundation

/// The vault's preferences.
struct PreferenceTable {
    static let layout = TableLayout(
        name: "preference", columns: ["name TEXT PRIMARY KEY", "value BLOB NOT NULL"], hasRowIDs: true)

    let sql: any CatalogSQL

    /// In the order of their bytes.
    func names() throws -> [String] { try sql.values("SELECT name FROM preference ORDER BY name") }

    func total() throws -> VaultSummary.Total {
        let sizes: [Int64] = try sql.values("SELECT length(value) FROM preference")
        return VaultSummary.Total(count: sizes.count, size: sizes.reduce(0, +))
    }

    func value(named name: String) throws -> StoredPreference? {
        let values: [Data] = try sql.values("SELECT value FROM preference WHERE name = ?", [name])
        return values.first.map(StoredPreference.init(bytes:))
    }

    func set(_ value: StoredPreference, named name: String) throws {
        // An update, so that columns from a later release keep their values.
        try sql.changeBoth(Self.layout, [name, value.bytes]) { table in
            "INSERT INTO \(table)(name, value) VALUES (?, ?) ON CONFLICT(name) DO UPDATE SET value = excluded.value"
        }
    }

    /// Returns whether it was there.
    @discardableResult
    func delete(named name: String) throws -> Bool {
        try sql.changeBoth(Self.layout, [name]) { "DELETE FROM \($0) WHERE name = ?" } > 0
    }
}
