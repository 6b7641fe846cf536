import Foundation

/// The columns of one of the catalog's tables. Most tables have a spare with the same ones, and the same rows.
struct TableLayout: Sendable {
    let name: String
    /// Each as SQL declares it. The first is the primary key.
    let columns: [String]
    var hasRowIDs: Bool = false
    var hasSpare: Bool = true

    var spareName: String { name + "Spare" }

    private var columnNames: [String] { columns.map { String($0.prefix { $0 != " " }) } }
    private var list: String { columnNames.joined(separator: ", ") }

    func create(in sql: any CatalogSQL, asSpare: Bool = false) throws {
        let definition = "(\(columns.joined(separator: ", ")))\(hasRowIDs ? "" : " WITHOUT ROWID")"
        try sql.change("CREATE TABLE \(asSpare ? spareName : name)\(definition)", [])
    }

    func addSpare(in sql: any CatalogSQL) throws {
        try create(in: sql, asSpare: true)
        try sql.change("INSERT INTO \(spareName)(\(list)) SELECT \(list) FROM \(name)", [])
    }

    func agreesWithSpare(in sql: any CatalogSQL) throws -> Bool {
        let key = columnNames[0]
        let twin = "SELECT 1 FROM \(spareName) b WHERE b.\(key) = a.\(key) AND \(row(of: "b")) IS \(row(of: "a"))"
        guard try !sql.hasRow("SELECT 1 FROM \(name) a WHERE NOT EXISTS (\(twin)) LIMIT 1", []) else { return false }
        return try sql.hasRow("SELECT 1 WHERE (SELECT count(*) FROM \(name)) = (SELECT count(*) FROM \(spareName))", [])
    }

    func rowCount(in sql: any CatalogSQL) throws -> Int {
        let counts: [Int] = try sql.values("SELECT count(*) FROM \(name)")
        return counts.first ?? 0
    }

    func copyRows(from source: any CatalogSQL, to destination: any CatalogSQL) throws {
        let insertion = insertion
        try source.forEachRow("SELECT \(list) FROM \(name)", []) { try destination.change(insertion, $0.values) }
    }

    /// Keeps the row that is there. It counts as a change when the row is new, and when the one that is there differs.
    var merging: String {
        let key = columnNames[0]
        return
            "\(insertion) ON CONFLICT DO UPDATE SET \(key) = \(key) WHERE \(row(of: name)) IS NOT \(row(of: "excluded"))"
    }

    /// Puts a row in the place of the one that is there.
    var replacing: String { "REPLACE" + insertion.dropFirst("INSERT".count) }

    /// Whether a row that no table leads to has this table's shape.
    func fits(_ values: [SQLValue], hasRowID: Bool) -> Bool {
        guard hasRowID == hasRowIDs, values.count == columns.count else { return false }
        return zip(columns, values).allSatisfy { column, value in
            let words = column.utf8.split(separator: UInt8(ascii: " "))
            let type = String(decoding: words[1], as: UTF8.self)
            switch value {
            case .null: return words.count == 2
            // SQLite stores a whole number as an integer.
            case .integer: return type == "INTEGER" || type == "REAL"
            case .real: return type == "REAL"
            case .text: return type == "TEXT"
            case .blob: return type == "BLOB"
            }
        }
    }

    private var insertion: String {
        "INSERT INTO \(name)(\(list)) VALUES (\(columns.map { _ in "?" }.joined(separator: ", ")))"
    }

    private func row(of table: String) -> String { "(\(columnNames.map { "\(table).\($0)" }.joined(separator: ", ")))" }
}
