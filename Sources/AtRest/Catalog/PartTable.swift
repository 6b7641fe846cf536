import Foundation

/// The parts of each file after its first, which the file's own row has. A catalog that has not been upgraded lacks it.
struct PartTable {
    /// `place` is the id of the file's first part, and then the offset of this one as 16 hex digits.
    static let layout = TableLayout(
        name: "part",
        columns: [
            "place TEXT PRIMARY KEY", "id TEXT NOT NULL", "key BLOB NOT NULL", "header BLOB NOT NULL",
            "storedSize INTEGER NOT NULL", "size INTEGER NOT NULL",
        ])

    let sql: any CatalogSQL

    func exists() throws -> Bool { try sql.hasRow("SELECT 1 FROM sqlite_master WHERE name = 'part'", []) }
    func hasAny() throws -> Bool { try exists() && sql.hasRow("SELECT 1 FROM part LIMIT 1", []) }

    /// The last `limit` of them, in order.
    func parts(ofFile id: String, limit: Int) throws -> [FilePart] {
        let query = """
            SELECT place, id, key, header, storedSize, size FROM part WHERE place > ?1 AND place < ?1 || 'g'
            ORDER BY place DESC LIMIT ?2
            """
        let parts = try sql.select(query, [id, limit]) { row in
            let start = Int64(try row.value(at: 0, as: String.self).suffix(16), radix: 16) ?? 0
            let id: String = try row.value(at: 1)
            return try FilePart(
                id: id, key: row.value(at: 2), context: Data(id.utf8), header: row.value(at: 3),
                storedSize: row.value(at: 4),
                range: start..<start + max(0, row.value(at: 5)))
        }
        return parts.reversed()
    }

    func contains(id: String) throws -> Bool { try exists() && sql.hasRow("SELECT 1 FROM part WHERE id = ?", [id]) }

    func forEachID(_ body: (String) -> Void) throws {
        if try exists() { try sql.forEachRow("SELECT id FROM part", []) { body(try $0.value(at: 0)) } }
    }

    /// Its context must be its id.
    func insert(_ part: FilePart, ofFile id: String) throws {
        let arguments: CatalogSQL.Arguments = [
            Self.place(of: part, inFile: id), part.id, part.key, part.header, part.storedSize, part.range.count,
        ]
        try sql.changeBoth(Self.layout, arguments) {
            "INSERT INTO \($0)(place, id, key, header, storedSize, size) VALUES (?, ?, ?, ?, ?, ?)"
        }
    }

    func delete(_ part: FilePart, ofFile id: String) throws {
        try sql.changeBoth(Self.layout, [Self.place(of: part, inFile: id)]) { "DELETE FROM \($0) WHERE place = ?" }
    }

    /// `files` is a query for rows of the table `file`. With `burying`, the parts' ids go into `pending`.
    func deleteAll(ofFiles files: String, _ arguments: CatalogSQL.Arguments, burying: Bool) throws {
        let theirs = "FROM (\(files)) f JOIN part p ON p.place > f.id AND p.place < f.id || 'g'"
        if burying {
            try sql.change("\(PendingTable.burial) SELECT p.id, 0, 1, f.lastUse NOT NULL \(theirs)", arguments)
        }
        try sql.changeBoth(Self.layout, arguments) { "DELETE FROM \($0) WHERE place IN (SELECT p.place \(theirs))" }
    }

    private static func place(of part: FilePart, inFile id: String) -> String {
        id + Data(count: 8) { $0.setBigEndian64(UInt64(part.range.lowerBound), at: 0) }.hexDigits
    }
}
