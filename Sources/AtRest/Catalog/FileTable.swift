import Foundation

/// The vault's files. A cache file is one whose `lastUse` is not NULL.
struct FileTable {
    /// Which rows a call is about.
    struct Selection {
        fileprivate let condition: String
        fileprivate let argument: any SQLValueConvertible

        static func named(_ name: String) -> Selection { Selection(condition: "name = ?1", argument: name) }

        /// No UTF-8 has the byte FF, so it sorts after every longer name.
        static func prefixed(_ prefix: String) -> Selection {
            Selection(condition: "name >= ?1 AND name < ?1 || x'ff'", argument: prefix)
        }

        /// The cache files that have gone unused the longest, so that the rest hold at most this many bytes.
        static func cacheBeyond(_ bytes: Int64) -> Selection {
            let condition = """
                lastUse NOT NULL AND name IN (SELECT name FROM (
                    SELECT name, sum(size) OVER (ORDER BY lastUse DESC, name) AS total FROM file WHERE lastUse NOT NULL
                ) WHERE total > ?1)
                """
            return Selection(condition: condition, argument: bytes)
        }

        var inCache: Selection { Selection(condition: condition + " AND lastUse NOT NULL", argument: argument) }
    }

    static let schema: String = """
        CREATE TABLE file(
            name TEXT PRIMARY KEY, id TEXT NOT NULL, key BLOB NOT NULL, context BLOB NOT NULL, header BLOB NOT NULL,
            storedSize INTEGER NOT NULL, size INTEGER NOT NULL, type TEXT NOT NULL, modified REAL NOT NULL,
            lastUse REAL, isAuthenticated INTEGER NOT NULL, metadata TEXT) WITHOUT ROWID;
        CREATE INDEX cacheByUse ON file(lastUse) WHERE lastUse NOT NULL
        """

    private static let selectRecords: String =
        "SELECT name, id, key, context, header, storedSize, lastUse NOT NULL FROM file"
    private static let selectRecordByName: String = selectRecords + " WHERE name = ?"

    let sql: any CatalogSQL

    // MARK: Reading

    func record(named name: String) throws -> FileRecord? {
        try sql.select(Self.selectRecordByName, [name]).first.map(Self.record)
    }

    /// Those that are not in the cache, newest first.
    func keptRecords() throws -> [FileRecord] {
        try sql.select(Self.selectRecords + " WHERE lastUse ISNULL ORDER BY modified DESC", []).map(Self.record)
    }

    func contains(_ selection: Selection) throws -> Bool {
        try sql.hasRow("SELECT 1 FROM file WHERE \(selection.condition)", [selection.argument])
    }

    func containsKeptFile(named name: String) throws -> Bool {
        try sql.hasRow("SELECT 1 FROM file WHERE name = ? AND lastUse ISNULL", [name])
    }

    func contains(id: String) throws -> Bool { try sql.hasRow("SELECT 1 FROM file WHERE id = ?", [id]) }

    func ids() throws -> Set<String> { Set(try sql.values("SELECT id FROM file")) }

    /// The longest unused first.
    func namesByUse(_ selection: Selection) throws -> [String] {
        try sql.values("SELECT name FROM file WHERE \(selection.condition) ORDER BY lastUse", [selection.argument])
    }

    func infos(_ selection: Selection) throws -> [Listed<VaultFileInfo>] {
        try list("size, type, modified, lastUse NOT NULL, isAuthenticated, metadata", of: selection) { name, row in
            try VaultFileInfo(
                name: name, size: row.value(at: 0), type: FileType(name: row.value(at: 1)),
                modificationDate: row.value(at: 2), isCache: row.value(at: 3), isAuthenticated: row.value(at: 4),
                metadata: Self.metadata(from: row.value(at: 5), of: name))
        }
    }

    func sizes(_ selection: Selection) throws -> [Listed<Int64>] {
        try list("size", of: selection) { _, row in try row.value(at: 0) }
    }

    /// The plaintext bytes in those of the files that are not in the cache.
    func keptSize(_ selection: Selection) throws -> Int64 {
        let sum = "SELECT ifnull(sum(size), 0) FROM file WHERE \(selection.condition) AND lastUse ISNULL"
        let sizes: [Int64] = try sql.values(sum, [selection.argument])
        return sizes.first ?? 0
    }

    /// What the files that are not in the cache take on disk. Nil when there is none.
    func keptStoredSize() throws -> Int64? {
        let sizes: [Int64?] = try sql.values("SELECT sum(storedSize) FROM file WHERE lastUse ISNULL")
        return sizes.first ?? nil
    }

    // MARK: Writing

    /// Its name must be free.
    func insert(_ file: NewFile) throws {
        let record = file.record
        let now = Date()
        try sql.change(
            """
            INSERT INTO file(name, id, key, context, header, storedSize, size, type, modified, lastUse, isAuthenticated, metadata)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            """,
            [
                record.name, record.id, record.key, record.context, record.header, record.storedSize, file.size,
                file.type.name, file.modified ?? now, record.isCache ? now : nil, file.metadata == nil,
                Self.json(of: file.metadata),
            ])
    }

    /// Returns whether there was such a file.
    func rename(_ selection: Selection, to name: String) throws -> Bool {
        try sql.change("UPDATE file SET name = ?2 WHERE \(selection.condition)", [selection.argument, name]) == 1
    }

    /// Returns how many there were. Their keys are gone with the commit, and their ids wait in `pending` for the sweep.
    @discardableResult
    func delete(_ selection: Selection) throws -> Int {
        let mark = "INSERT INTO pending(id, since, isDeleted, isCache) SELECT id, 0, 1, lastUse NOT NULL FROM file"
        guard try sql.change("\(mark) WHERE \(selection.condition)", [selection.argument]) > 0 else { return 0 }
        return try sql.change("DELETE FROM file WHERE \(selection.condition)", [selection.argument])
    }

    /// For a cache file whose bytes are gone.
    func forgetCacheFile(named name: String, id: String) throws {
        try sql.change("DELETE FROM file WHERE name = ? AND id = ? AND lastUse NOT NULL", [name, id])
    }

    /// Using the newest again changes no order, and so no byte.
    func noteUse(of name: String, at time: Date) throws {
        try sql.change(
            """
            UPDATE file SET lastUse = ?2 WHERE name = ?1 AND lastUse < ?2
            AND EXISTS (SELECT 1 FROM file other WHERE other.lastUse >= file.lastUse AND other.name != ?1)
            """, [name, time])
    }

    // MARK: Rows

    /// In the order of their names' bytes.
    private func list<Value>(_ columns: String, of selection: Selection, value: (String, SQLRow) throws -> Value) throws
        -> [Listed<Value>]
    {
        let query =
            "SELECT \(columns), name, iif(lastUse ISNULL, NULL, id) FROM file WHERE \(selection.condition) ORDER BY name"
        return try sql.select(query, [selection.argument]).map { row in
            let name: String = try row.value(at: row.values.count - 2)
            return try Listed(value: value(name, row), name: name, cacheID: row.value(at: row.values.count - 1))
        }
    }

    private static func record(_ row: SQLRow) throws -> FileRecord {
        try FileRecord(
            name: row.value(at: 0), id: row.value(at: 1), key: row.value(at: 2), context: row.value(at: 3),
            header: row.value(at: 4), storedSize: row.value(at: 5), isCache: row.value(at: 6))
    }

    private static func json(of metadata: [String: String]?) throws -> String? {
        guard let metadata, !metadata.isEmpty else { return nil }
        return String(decoding: try JSONValue.object(metadata.mapValues(JSONValue.string)).encoded(), as: UTF8.self)
    }

    private static func metadata(from json: String?, of name: String) throws -> [String: String] {
        guard let json else { return [:] }
        guard let metadata = JSONValue(parsing: Data(json.utf8))?.strings else {
            throw AtRestError(.damaged, "the metadata of \(quoted(name)) is malformed")
        }
        return metadata
    }
}
