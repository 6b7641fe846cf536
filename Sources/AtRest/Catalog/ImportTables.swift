import Foundation

/// What a vault remembers of a file that a migration brought in, so that a rerun can tell what has been done.
package struct ImportRecord: Equatable, Sendable {
    /// The end of the original's path.
    package let origin: String
    /// Changes with the original, and with the key that it is read under.
    let stamp: Data

    package init(origin: String, stamp: Data) {
        self.origin = origin
        self.stamp = stamp
    }
}

/// The files that migrations have brought in, by name.
struct ImportedFileTable {
    static let layout = TableLayout(
        name: "importedFile", columns: ["name TEXT PRIMARY KEY", "origin TEXT NOT NULL", "stamp BLOB NOT NULL"])

    let sql: any CatalogSQL

    func record(named name: String) throws -> ImportRecord? {
        let records = try sql.select("SELECT origin, stamp FROM importedFile WHERE name = ?", [name]) { row in
            try ImportRecord(origin: row.value(at: 0), stamp: row.value(at: 1))
        }
        return records.first
    }

    func set(_ record: ImportRecord, named name: String) throws {
        try sql.changeBoth(Self.layout, [name, record.origin, record.stamp]) { table in
            "INSERT OR REPLACE INTO \(table)(name, origin, stamp) VALUES (?, ?, ?)"
        }
    }
}

/// The digest of each preference as it was imported.
struct ImportedPreferenceTable {
    static let layout = TableLayout(
        name: "importedPreference", columns: ["name TEXT PRIMARY KEY", "digest BLOB NOT NULL"])

    let sql: any CatalogSQL

    func digest(named name: String) throws -> Data? {
        let digests: [Data] = try sql.values("SELECT digest FROM importedPreference WHERE name = ?", [name])
        return digests.first
    }

    func set(_ digest: Data, named name: String) throws {
        try sql.changeBoth(Self.layout, [name, digest]) { "INSERT OR REPLACE INTO \($0)(name, digest) VALUES (?, ?)" }
    }
}
