/// The ids in `files/` and `cache/` that are no file's: those that a migration is writing, and those that are to be removed.
struct PendingTable {
    struct Deleted {
        let id: String
        let isCache: Bool
    }

    /// Losing a row only leaves a leftover.
    static let layout = TableLayout(
        name: "pending",
        columns: [
            "id TEXT PRIMARY KEY", "since REAL NOT NULL", "isDeleted INTEGER NOT NULL", "isCache INTEGER NOT NULL",
            "importedAs TEXT",
        ], hasSpare: false)

    /// The start of a statement that adds ids to be removed.
    static let burial: String = "INSERT OR REPLACE INTO pending(id, since, isDeleted, isCache)"

    let sql: any CatalogSQL

    /// `since` is that of the write's marker. `importedAs` is the file's name, when a migration is writing it.
    func begin(_ id: String, since: Double, isCache: Bool, importedAs name: String?) throws {
        try sql.change(
            "INSERT INTO pending(id, since, isDeleted, isCache, importedAs) VALUES (?, ?, 0, ?, ?)",
            [id, since, isCache, name])
    }

    /// Returns false when the write has been given up meanwhile.
    func finish(_ id: String) throws -> Bool {
        try sql.change("DELETE FROM pending WHERE id = ? AND NOT isDeleted", [id]) == 1
    }

    func bury(_ id: String, isCache: Bool) throws {
        try sql.change(Self.burial + " VALUES (?, 0, 1, ?)", [id, isCache])
    }

    /// It touches only what is still being written, and so nothing of a commit that has happened after all.
    func markDeleted(_ id: String) throws { try sql.change("UPDATE pending SET isDeleted = 1 WHERE id = ?", [id]) }

    /// Returns how many there were.
    func markDeleted(importedAs name: String) throws -> Int {
        try sql.change("UPDATE pending SET isDeleted = 1 WHERE importedAs = ?", [name])
    }

    func markDeleted(begunAt since: Double) throws {
        try sql.change("UPDATE pending SET isDeleted = 1 WHERE since = ? AND NOT isDeleted", [since])
    }

    /// When each unfinished write began.
    func startTimes() throws -> [Double] { try sql.values("SELECT DISTINCT since FROM pending WHERE NOT isDeleted") }

    func ids() throws -> [String] { try sql.values("SELECT id FROM pending") }

    func deleted() throws -> [Deleted] {
        try sql.select("SELECT id, isCache FROM pending WHERE isDeleted") { row in
            try Deleted(id: row.value(at: 0), isCache: row.value(at: 1))
        }
    }

    func forget(_ id: String) throws { try sql.change("DELETE FROM pending WHERE id = ?", [id]) }

    func forget(begunAt since: Double) throws {
        try sql.change("DELETE FROM pending WHERE since = ? AND NOT isDeleted", [since])
    }
}
