import Foundation

/// The vault's files. A cache file is one whose `lastUse` is not NULL. That only orders them, and owes nothing to the clock.
struct FileTable {
    /// Which rows a call is about.
    struct Selection {
        fileprivate let condition: String
        fileprivate let arguments: CatalogSQL.Arguments

        static func named(_ name: String) -> Selection { Selection(condition: "name = ?1", arguments: [name]) }

        /// No UTF-8 has the byte FF, so it sorts after every longer name.
        static func prefixed(_ prefix: String, after last: String? = nil) -> Selection {
            // One lower bound, since SQLite might seek to the lesser of two and scan from there.
            guard let last, !last.utf8.lexicographicallyPrecedes(prefix.utf8) else {
                return Selection(condition: "name >= ?1 AND name < ?1 || x'ff'", arguments: [prefix])
            }
            return Selection(condition: "name > ?2 AND name < ?1 || x'ff'", arguments: [prefix, last])
        }

        var inCache: Selection { Selection(condition: condition + " AND lastUse NOT NULL", arguments: arguments) }
    }

    static let layout = TableLayout(
        name: "file",
        columns: [
            "name TEXT PRIMARY KEY", "id TEXT NOT NULL", "key BLOB NOT NULL", "context BLOB NOT NULL",
            "header BLOB NOT NULL", "storedSize INTEGER NOT NULL", "size INTEGER NOT NULL", "type TEXT NOT NULL",
            "modified REAL NOT NULL", "lastUse REAL", "isAuthenticated INTEGER NOT NULL", "metadata TEXT",
        ])
    static let index: String = "CREATE INDEX cacheByUse ON file(lastUse) WHERE lastUse NOT NULL"

    private static let selectRecords: String =
        "SELECT name, id, key, context, header, storedSize, lastUse NOT NULL FROM file"
    private static let nextUse: String = "(SELECT ifnull(max(lastUse), 0) + 1 FROM file WHERE lastUse NOT NULL)"
    private static let selectRecordByName: String = selectRecords + " WHERE name = ?"

    let sql: any CatalogSQL

    // MARK: Reading

    func record(named name: String) throws -> FileRecord? {
        try sql.select(Self.selectRecordByName, [name], as: Self.record).first
    }

    /// Those that are not in the cache, newest first.
    func forEachKeptRecord(_ body: (FileRecord) throws -> Void) throws {
        let query = Self.selectRecords + " WHERE lastUse ISNULL ORDER BY modified DESC"
        try sql.forEachRow(query, []) { try body(Self.record($0)) }
    }

    func forEachRecord(of selection: Selection, _ body: (FileRecord) throws -> Void) throws {
        let query = "\(Self.selectRecords) WHERE \(selection.condition)"
        try sql.forEachRow(query, selection.arguments) { try body(Self.record($0)) }
    }

    /// With their sizes, the one that was used last first.
    func forEachCacheFile(_ body: (Listed<Int64>) throws -> Void) throws {
        try sql.forEachRow("SELECT size, name, id FROM file WHERE lastUse NOT NULL ORDER BY lastUse DESC, name", []) {
            row in
            try body(Listed(value: row.value(at: 0), name: row.value(at: 1), cacheID: row.value(at: 2)))
        }
    }

    func contains(_ selection: Selection) throws -> Bool {
        try sql.hasRow("SELECT 1 FROM file WHERE \(selection.condition)", selection.arguments)
    }

    func containsKeptFile(named name: String) throws -> Bool {
        try sql.hasRow("SELECT 1 FROM file WHERE name = ? AND lastUse ISNULL", [name])
    }

    func contains(id: String) throws -> Bool { try sql.hasRow("SELECT 1 FROM file WHERE id = ?", [id]) }

    func forEachID(_ body: (String) -> Void) throws {
        try sql.forEachRow("SELECT id FROM file", []) { body(try $0.value(at: 0)) }
    }

    func infos(_ selection: Selection, limit: Int = .max) throws -> [Listed<VaultFileInfo>] {
        let columns = "size, type, modified, lastUse NOT NULL, isAuthenticated, metadata"
        return try list(columns, of: selection, limit: limit) { name, row in
            try VaultFileInfo(
                name: name, size: row.value(at: 0), type: FileType(name: row.value(at: 1)),
                modificationDate: row.value(at: 2), isCache: row.value(at: 3), isAuthenticated: row.value(at: 4),
                metadata: Self.metadata(from: row.value(at: 5), of: name))
        }
    }

    func sizes(_ selection: Selection) throws -> [Listed<Int64>] {
        try list("size", of: selection) { _, row in try row.value(at: 0) }
    }

    func outlines(_ selection: Selection) throws -> [Listed<FileOutline>] {
        try list("size, modified", of: selection) { name, row in
            try FileOutline(name: name, size: row.value(at: 0), modified: row.value(at: 1))
        }
    }

    /// The plaintext bytes in the cache files, those that are gone included.
    func cacheSize() throws -> Int64 {
        let sizes: [Int64] = try sql.values("SELECT ifnull(sum(size), 0) FROM file WHERE lastUse NOT NULL")
        return sizes.first ?? 0
    }

    /// The plaintext bytes in those of the files that are not in the cache.
    func keptSize(_ selection: Selection) throws -> Int64 {
        let sum = "SELECT ifnull(sum(size), 0) FROM file WHERE \(selection.condition) AND lastUse ISNULL"
        let sizes: [Int64] = try sql.values(sum, selection.arguments)
        return sizes.first ?? 0
    }

    /// Of the files that are not in the cache.
    func keptTotal() throws -> VaultSummary.Total {
        let query = "SELECT count(*), ifnull(sum(size), 0) FROM file WHERE lastUse ISNULL"
        let totals = try sql.select(query) { try VaultSummary.Total(count: $0.value(at: 0), size: $0.value(at: 1)) }
        return totals.first ?? VaultSummary.Total(count: 0, size: 0)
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
        let arguments: CatalogSQL.Arguments = [
            record.name, record.id, record.key, record.context, record.header, record.storedSize, file.size,
            file.type.name, file.modified ?? Date(), file.metadata == nil, try Self.json(of: file.metadata),
        ]
        try sql.changeBoth(Self.layout, arguments) { table in
            """
            INSERT INTO \(table)(name, id, key, context, header, storedSize, size, type, modified, lastUse, isAuthenticated, metadata)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, \(record.isCache ? Self.nextUse : "NULL"), ?, ?)
            """
        }
    }

    /// Returns whether there was such a file.
    func rename(_ selection: Selection, to name: String) throws -> Bool {
        let count = try sql.changeBoth(Self.layout, selection.arguments + [name]) { table in
            "UPDATE \(table) SET name = ?\(selection.arguments.count + 1) WHERE \(selection.condition)"
        }
        return count == 1
    }

    /// Returns how many there were. Their keys are gone with the commit, and their ids wait in `pending` for the sweep.
    @discardableResult
    func delete(_ selection: Selection) throws -> Int {
        let mark = "INSERT INTO pending(id, since, isDeleted, isCache) SELECT id, 0, 1, lastUse NOT NULL FROM file"
        guard try sql.change("\(mark) WHERE \(selection.condition)", selection.arguments) > 0 else { return 0 }
        return try forget(selection)
    }

    /// For files that have no bytes to sweep. Returns how many there were.
    @discardableResult
    func forget(_ selection: Selection) throws -> Int {
        try sql.changeBoth(Self.layout, selection.arguments) { "DELETE FROM \($0) WHERE \(selection.condition)" }
    }

    /// For a cache file whose bytes are gone.
    func forgetCacheFile(named name: String, id: String) throws {
        try forget(Selection(condition: "name = ?1 AND id = ?2", arguments: [name, id]).inCache)
    }

    /// Using the newest again changes no order, and so no byte.
    func noteUse(of name: String) throws {
        try sql.changeBoth(Self.layout, [name]) { table in
            """
            UPDATE \(table) SET lastUse = \(Self.nextUse) WHERE name = ?1
            AND EXISTS (SELECT 1 FROM file other WHERE other.lastUse >= \(table).lastUse AND other.name != ?1)
            """
        }
    }

    // MARK: Rows

    /// In the order of their names' bytes.
    private func list<Value>(
        _ columns: String, of selection: Selection, limit: Int = .max, value: (String, SQLRow) throws -> Value
    ) throws -> [Listed<Value>] {
        let query = """
            SELECT \(columns), name, iif(lastUse ISNULL, NULL, id) FROM file WHERE \(selection.condition)
            ORDER BY name LIMIT ?
            """
        return try sql.select(query, selection.arguments + [limit]) { row in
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
