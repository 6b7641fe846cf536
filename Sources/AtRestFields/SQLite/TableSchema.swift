import AtRestCore
import AtRestDatabase
import Foundation

/// What SQLite says of one table.
struct TableSchema {
    struct Column: Decodable {
        let name: String
        let type: String
        /// As SQL.
        let defaultValue: String?
        let isGenerated: Bool
        let isInPrimaryKey: Bool
        let isRequired: Bool
    }

    /// What the names of our own columns, indexes and triggers start with.
    static let prefix: String = "atrest_"

    let name: String
    let sqlName: String
    let isStrict: Bool
    let columns: [Column]
    let primaryKey: RowKey?
    let uniqueKeys: [RowKey]
    /// Good within one transaction only, since VACUUM may change it.
    let rowid: RowKey?
    /// The app's own, in the order in which they were made.
    let triggers: [(name: String, sql: String)]

    init(named wanted: String, in sql: SQLTransaction) throws {
        let query =
            "SELECT name, type, wr, strict FROM pragma_table_list WHERE schema = 'main' AND name = ? COLLATE NOCASE"
        guard let table = try sql.rows(query, [wanted]).next() else {
            throw AtRestError(.notFound, "the database has no table \(quoted(wanted))")
        }
        let name: String = try table.value(at: 0)
        guard try table.value(at: 1) == "table", !name.hasPrefix("sqlite_"), name != Ledger.table else {
            throw AtRestError(.invalidArgument, "\(quoted(name)) is not an ordinary table")
        }
        self.name = name
        sqlName = sqlIdentifier(name)
        isStrict = try table.value(at: 3)
        let columns = try sql.all(
            Column.self,
            """
            SELECT name, type, dflt_value AS defaultValue, hidden AS isGenerated, pk AS isInPrimaryKey, "notnull" AS isRequired
            FROM pragma_table_xinfo(?)
            """, [name])
        self.columns = columns
        let indexes = try sql.rows(
            #"SELECT name, origin = 'pk' FROM pragma_index_list(?) WHERE "unique" AND NOT partial"#, [name]
        )
        .map { (key: try RowKey(ofIndex: $0.value(at: 0), in: sql), isPrimary: try $0.value(at: 1, as: Bool.self)) }
        // An INTEGER PRIMARY KEY has no index.
        primaryKey =
            indexes.first(where: \.isPrimary)?.key
            ?? columns.first(where: \.isInPrimaryKey).map { RowKey([($0.name, "BINARY")]) }
        uniqueKeys = ([primaryKey] + indexes.map(\.key)).compactMap { $0 }
        let alias = ["rowid", "_rowid_", "oid"].first { alias in !columns.contains { $0.name.isSQLName(alias) } }
        rowid = try table.value(at: 2) ? nil : alias.map { RowKey([($0, "BINARY")]) }
        triggers = try sql.rows(
            "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE ORDER BY rowid",
            [name]
        )
        .map { (try $0.value(at: 0), try $0.value(at: 1)) }.filter { !$0.name.hasPrefix(Self.prefix) }
    }

    func column(named wanted: String) throws -> Column {
        guard let column = columns.first(where: { $0.name.isSQLName(wanted) }) else {
            throw AtRestError(.notFound, "the table \(quoted(name)) has no column \(quoted(wanted))")
        }
        return column
    }

    /// For changes that are only our bookkeeping, which must not look like edits to the app. Swift cannot call SQLite's
    /// switch for this. If `body` throws, the rollback brings the triggers back.
    func withoutTriggers<Result>(in sql: SQLTransaction, _ body: () throws -> Result) throws -> Result {
        for trigger in triggers { try sql.execute("DROP TRIGGER \(sqlIdentifier(trigger.name))") }
        let result = try body()
        // One statement at a time, since anyone may have written that text.
        for trigger in triggers { _ = try sql.withStatement(trigger.sql) { try $0.step() } }
        return result
    }

    /// The value as SQLite would store it in that column.
    func coerce(_ value: SQLValue, to column: Column, in sql: SQLTransaction) throws -> SQLValue {
        let type = column.type.uppercased()
        func has(_ words: String...) -> Bool { words.contains { type.range(of: $0) != nil } }
        func evaluate(_ expression: String) throws -> SQLValue {
            try sql.rows("SELECT " + expression, [value]).next()?.values[0] ?? value
        }
        switch value {
        case .null, .blob: return value
        case .text where type == "TEXT", .integer where type == "INTEGER": return value
        case _ where !has("INT") && has("CHAR", "CLOB", "TEXT"): return try evaluate("CAST(? AS TEXT)")
        case _ where !has("INT") && (type.isEmpty || has("BLOB") || (isStrict && type == "ANY")): return value
        default:
            let number = try evaluate("iif(CAST(?1 AS NUMERIC) = ?1, CAST(?1 AS NUMERIC), ?1)")
            if !has("INT"), has("REAL", "FLOA", "DOUB") { return Double(sqlValue: number).map(SQLValue.real) ?? number }
            return Int64(sqlValue: number).map(SQLValue.integer) ?? number
        }
    }
}

extension String {
    /// SQLite ignores the case of ASCII letters only.
    func isSQLName(_ other: String) -> Bool {
        utf8.elementsEqual(other.utf8) { left, right in
            let lower = left | 0x20
            let isLetter = lower &- UInt8(ascii: "a") < 26
            return left == right || (isLetter && lower == right | 0x20)
        }
    }
}
