import AtRestCore

/// Proves that a copy holds exactly what its original does: settings, schema, and every row with its rowid.
struct Comparison {
    let original: Connection
    let copy: Connection

    /// `report` hears roughly how many bytes have been compared.
    func run(report: (Int64) throws -> Void) throws {
        var bytes: Int64 = 0
        func compare(_ sql: String, of subject: String) throws {
            let (left, right) = (try original.prepare(sql), try copy.prepare(sql))
            var count = 0
            while true {
                let hasRow = try left.step()
                guard try right.step() == hasRow, !hasRow || left.hasSameRow(as: right) else {
                    throw AtRestError(
                        .damaged, "the copy differs from \(original.name) in \(subject), so it was discarded")
                }
                guard hasRow else { return }
                count += 1
                guard count.isMultiple(of: 256) else { continue }
                bytes += 256 * (0..<left.columnCount).reduce(0) { $0 + Int64(left.bytes(at: $1).count) }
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
            try compare(query(for: table), of: "table \(quoted(table))")
        }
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
