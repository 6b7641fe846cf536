import AtRestCore
import Foundation

/// Brings back virtual tables, whose content is in ordinary tables that have been salvaged already.
struct VirtualTables {
    /// The tables behind a full-text table, by how their names end: those with its data, and those that index it.
    private static let dataSuffixes: [String] = ["_content", "_config"]
    private static let indexSuffixes: [String] = ["_data", "_idx", "_docsize", "_segments", "_segdir", "_stat"]

    private static let rTreeSuffixes: [String] = ["_node", "_rowid", "_parent"]

    let connection: Connection

    static func isDamagedRTree(_ entry: FoundSchema.Entry, damagedTables: [String]) -> Bool {
        let pattern = #"(?i)\busing\W+(rtree|rtree_i32|geopoly)\b"#
        return entry.sql?.range(of: pattern, options: .regularExpression) != nil
            && rTreeSuffixes.contains { damagedTables.contains(entry.name + $0) }
    }

    static func indexTables(behind entry: FoundSchema.Entry) -> [String] { indexSuffixes.map { entry.name + $0 } }

    /// Whether it is a full-text table whose index, or whose text, is in one of the damaged tables.
    static func needsRebuilding(_ entry: FoundSchema.Entry, damagedTables: [String]) -> Bool {
        guard let sql = entry.sql?.lowercased(),
            sql.range(of: #"\busing\W+fts[345]\b"#, options: .regularExpression) != nil
        else { return false }
        let own = (dataSuffixes + indexSuffixes).map { entry.name + $0 }
        let contentOption = sql.range(of: #"(?<=\bcontent)\s*=[^,)]*"#, options: .regularExpression)
        let source = contentOption.map { sql[$0].trimmingCharacters(in: .init(charactersIn: "= \t\n'\"`[]")) }
        return damagedTables.contains { own.contains($0) || $0.lowercased() == source }
    }

    /// Adds it to the schema as it was. That needs neither its module nor its tokenizer.
    func add(_ entry: FoundSchema.Entry) throws {
        try connection.execute("PRAGMA writable_schema = ON")
        try connection.column(
            "INSERT INTO sqlite_master(type, name, tbl_name, rootpage, sql) VALUES ('table', ?1, ?1, 0, ?2)",
            entry.name, entry.sql)
        try connection.execute("PRAGMA writable_schema = RESET")
    }

    /// Makes a full-text table anew, and indexes the text that is left. If it throws, nothing has changed.
    func rebuild(_ entry: FoundSchema.Entry) throws {
        try undoingOnFailure {
            try recreate(entry)
            let table = sqlIdentifier(entry.name)
            try connection.execute("INSERT INTO \(table)(\(table)) VALUES ('rebuild')")
        }
    }

    /// An R-tree with a hole in it cannot be read at all. Returns false, and changes nothing, when SQLite lacks them.
    func startAfresh(_ entry: FoundSchema.Entry) throws -> Bool {
        do {
            try undoingOnFailure {
                for name in Self.rTreeSuffixes.map({ entry.name + $0 }) {
                    let copy = sqlIdentifier("lost_and_found_" + name)
                    try connection.execute("CREATE TABLE \(copy) AS SELECT * FROM \(sqlIdentifier(name))")
                    try connection.execute("DROP TABLE \(sqlIdentifier(name))")
                }
                try connection.column(entry.sql ?? "")
            }
            return true
        } catch let error as AtRestError where error.isAboutSQL {
            return false
        }
    }

    private func undoingOnFailure(_ body: () throws -> Void) throws {
        try connection.execute("SAVEPOINT rebuilding")
        do {
            try body()
            try connection.execute("RELEASE rebuilding")
        } catch let error as AtRestError where error.isAboutSQL {
            try connection.execute("ROLLBACK TO rebuilding; RELEASE rebuilding")
            throw error
        }
    }

    private func recreate(_ entry: FoundSchema.Entry) throws {
        var kept: [String] = []
        for suffix in Self.dataSuffixes + Self.indexSuffixes {
            let name = entry.name + suffix
            // SQLite puts the name of such a table in single quotes, which tells it from one of the app's.
            let query = "SELECT 1 FROM sqlite_master WHERE name = ? AND sql LIKE 'CREATE TABLE ''%'"
            guard try !connection.column(query, name).isEmpty else { continue }
            if Self.dataSuffixes.contains(suffix) {
                try connection.execute("CREATE TEMP TABLE kept\(suffix) AS SELECT * FROM main.\(sqlIdentifier(name))")
                kept.append(suffix)
            }
            try connection.execute("DROP TABLE main.\(sqlIdentifier(name))")
        }
        try connection.column(entry.sql ?? "")
        for suffix in kept {
            let table = sqlIdentifier(entry.name + suffix)
            try connection.execute("INSERT OR REPLACE INTO main.\(table) SELECT * FROM temp.kept\(suffix)")
            try connection.execute("DROP TABLE temp.kept\(suffix)")
        }
    }
}
