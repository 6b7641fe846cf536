import AtRestCore

/// Inserts stored rows into a table that has just been made from its old definition.
final class TableWriter {
    private struct Column {
        let name: String
        let type: String
        let isInPrimaryKey: Bool
        /// As `PRAGMA table_xinfo` has it: 2 for a virtual generated column, and 3 for a stored one.
        let hidden: Int64

        /// SQLite turns a number into text before it stores it there.
        var holdsNoNumbers: Bool { !type.contains("INT") && ["CHAR", "CLOB", "TEXT"].contains { type.contains($0) } }
    }

    private struct Insertion {
        let statement: Statement
        /// Which of a row's values it takes, after the rowid.
        let positions: [Int]
    }

    let hasRowIDs: Bool
    private(set) var rowCount: Int64 = 0

    private let table: String
    private let connection: Connection
    private let encoding: TextEncoding
    /// In the order in which a record has them.
    private var columns: [Column] = []
    /// Nil when there is no rowid, or columns have taken all of its names.
    private var rowIDName: String?
    /// By count of values. A row from before `ADD COLUMN` has fewer, and gets the defaults.
    private var insertions: [Int: Insertion] = [:]

    init(table: String, on connection: Connection, from encoding: TextEncoding) throws {
        self.table = table
        self.connection = connection
        self.encoding = encoding
        let flag = try connection.column("SELECT wr FROM pragma_table_list(?) WHERE schema = 'main'", table)
        hasRowIDs = flag != [.integer(1)]

        let declared = try declaredColumns()
        guard hasRowIDs else {
            // The key comes first.
            let order = try connection.column("SELECT cid FROM pragma_index_xinfo(?)", table)
            columns = order.compactMap(Int.init(sqlValue:)).filter(declared.indices.contains).map { declared[$0] }
            return
        }
        columns = declared.filter { $0.hidden != 2 }
        let keyIndexes = try connection.column("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", table)
        let alias = keyIndexes.isEmpty ? declared.first(where: \.isInPrimaryKey) : nil
        let taken = Set(declared.map { $0.name.lowercased() })
        rowIDName = alias?.name ?? ["rowid", "_rowid_", "oid"].first { !taken.contains($0) }
    }

    /// Whether SQLite could have stored the row in this table.
    func fits(_ row: StoredRow) -> Bool {
        guard (row.rowID != nil) == hasRowIDs, row.values.count <= columns.count else { return false }
        return zip(columns, row.values).allSatisfy { column, value in
            switch value {
            case .null: true
            case .integer, .real: column.name != rowIDName && !column.holdsNoNumbers
            case .text, .blob: column.name != rowIDName
            }
        }
    }

    /// Returns false when the table does not take it.
    func insert(_ row: StoredRow) throws -> Bool {
        guard (row.rowID != nil) == hasRowIDs, row.values.count <= columns.count else { return false }
        do {
            let insertion = try insertion(forCount: row.values.count)
            defer { insertion.statement.reset() }
            let first = rowIDName == nil ? 1 : 2
            if rowIDName != nil { try insertion.statement.bind(row.rowID.sqlValue, to: 1) }
            for (index, position) in insertion.positions.enumerated() {
                try row.values[position].bind(to: first + index, of: insertion.statement, from: encoding)
            }
            _ = try insertion.statement.step()
        } catch let error as AtRestError where error.isAboutSQL {
            return false
        }
        rowCount += Int64(connection.changedRowCount)
        return connection.changedRowCount == 1
    }

    private func declaredColumns() throws -> [Column] {
        let list = try connection.prepare("SELECT name, upper(type), pk, hidden FROM pragma_table_xinfo(?)")
        try list.bind(.text(table), to: 1)
        var columns: [Column] = []
        while try list.step() {
            columns.append(
                Column(
                    name: String(decoding: list.bytes(at: 0)), type: String(decoding: list.bytes(at: 1)),
                    isInPrimaryKey: list.integer(at: 2) > 0, hidden: list.integer(at: 3)))
        }
        return columns
    }

    private func insertion(forCount count: Int) throws -> Insertion {
        if let known = insertions[count] { return known }
        var names = rowIDName.map { [$0] } ?? []
        var positions: [Int] = []
        for (position, column) in columns.prefix(count).enumerated() where column.hidden == 0 {
            guard !names.contains(column.name) else { continue }
            names.append(column.name)
            positions.append(position)
        }
        let list = names.map(sqlIdentifier).joined(separator: ", ")
        let marks = names.map { _ in "?" }.joined(separator: ", ")
        let statement = try connection.prepare(
            "INSERT OR IGNORE INTO main.\(sqlIdentifier(table))(\(list)) VALUES (\(marks))")
        let insertion = Insertion(statement: statement, positions: positions)
        insertions[count] = insertion
        return insertion
    }
}

extension AtRestError {
    /// Whether SQLite has refused one statement, and others can go on.
    var isAboutSQL: Bool { code == .invalidArgument || code == .constraintViolated }
}
