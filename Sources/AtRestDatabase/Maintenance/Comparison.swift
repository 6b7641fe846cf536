import AtRestCore

/// Proves that a copy holds exactly what its original does: settings, schema, and every row with its rowid.
struct Comparison {
    let original: Connection
    let copy: Connection

    /// `report` hears roughly how many bytes have been compared.
    func run(report: (Int64) throws -> Void) throws {
        var bytes: Int64 = 0
        func compare(_ sql: String, of subject: String, needing collation: String? = nil) throws {
            let left = try original.prepare(sql)
            let right = try copy.prepare(sql)
            var count = 0
            while true {
                let hasRow = try left.step()
                guard try right.step() == hasRow, !hasRow || left.hasSameRow(as: right) else {
                    if let collation { throw cannotCopy(subject, without: collation) }
                    throw AtRestError(
                        .damaged, "the copy differs from \(original.name) in \(subject), so it was discarded")
                }
                guard hasRow else { return }
                count += 1
                guard count.isMultiple(of: 256) else { continue }
                // One row stands for them all.
                for column in 0..<left.columnCount { bytes += 256 * Int64(left.bytes(at: column).count) }
                try report(bytes)
            }
        }
        for setting in ["user_version", "application_id", "auto_vacuum", "encoding"] {
            try compare("PRAGMA \(setting)", of: setting)
        }
        // VACUUM drops sqlite_sequence once no table needs it. Where the copy has it, its rows are compared below.
        let schema = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE name <> 'sqlite_sequence' ORDER BY 1, 2"
        try compare(schema, of: "the schema")
        // A virtual table has no pages. What it stores is in ordinary tables of its own.
        for case .text(let table) in try copy.column(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        {
            // SQLite's own check cannot tell whether these have kept their order.
            for index in try indexesWithMissingCollation(of: table) {
                let subject = "the index \(quoted(index.name))"
                do {
                    try compare(query(for: table, inOrderOf: index.name), of: subject, needing: index.collation)
                } catch let error as AtRestError where error.code == .invalidArgument {
                    throw cannotCopy(subject, without: index.collation)
                }
            }
            try compare(query(for: table), of: "table \(quoted(table))")
        }
    }

    private func cannotCopy(_ subject: String, without collation: String) -> AtRestError {
        AtRestError(
            .unsupported, "\(subject) of \(original.name) cannot be copied without the collation \(quoted(collation))",
            hint: "convert it in the app, with the collation registered in DatabaseOptions.configure; or drop the index"
        )
    }

    private func indexesWithMissingCollation(of table: String) throws -> [(name: String, collation: String)] {
        var indexes: [(name: String, collation: String)] = []
        let sql = """
            SELECT DISTINCT i.name FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) c
            WHERE c.coll = ? COLLATE NOCASE
            """
        for collation in original.missingCollations.names.sorted() {
            for case .text(let name) in try original.column(sql, table, collation) { indexes.append((name, collation)) }
        }
        return indexes
    }

    /// It asks only for what the index holds, so nothing is looked up.
    private func query(for table: String, inOrderOf index: String) throws -> String {
        let sql = "SELECT iif(cid = -1, '_rowid_', name) FROM pragma_index_xinfo(?) WHERE cid != -2"
        let columns = try original.column(sql, index).compactMap(String.init(sqlValue:)).map(sqlIdentifier)
        return
            "SELECT \(columns.joined(separator: ", ")) FROM main.\(sqlIdentifier(table)) INDEXED BY \(sqlIdentifier(index))"
    }

    private func query(for table: String) throws -> String {
        let hasRowID =
            try original.column("SELECT wr FROM pragma_table_list(?) WHERE schema = 'main'", table) == [.integer(0)]
        let columns = try original.column("SELECT name FROM pragma_table_info(?)", table).compactMap(
            String.init(sqlValue:))
        let rowID = ["rowid", "_rowid_", "oid"].first { alias in
            hasRowID && !columns.contains { $0.lowercased() == alias }
        }
        // With no index in play, both sides give rows in the table's own order.
        let list = (rowID.map { [$0] } ?? []) + columns.map(sqlIdentifier)
        return "SELECT \(list.joined(separator: ", ")) FROM main.\(sqlIdentifier(table)) NOT INDEXED"
    }
}
