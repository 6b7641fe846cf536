import AtRestCore

/// The table for rows whose own table is not known. Its columns are those that SQLite's `.recover` uses.
final class LostAndFound {
    let name: String
    private(set) var rowCount: Int64 = 0

    private let connection: Connection
    private let encoding: TextEncoding
    /// Nil until there is a table.
    private var statement: Statement?
    private var valueCount: Int = 0

    /// `takenNames` are in lower case.
    init(on connection: Connection, avoiding takenNames: Set<String>, from encoding: TextEncoding) {
        self.connection = connection
        self.encoding = encoding
        var name = "lost_and_found"
        var number = 0
        while takenNames.contains(name) {
            number += 1
            name = "lost_and_found_\(number)"
        }
        self.name = name
    }

    /// `root` is the same for rows that are known to belong together.
    func insert(_ row: StoredRow, root: Int64) throws {
        let statement = try statement(forCount: row.values.count)
        defer { statement.reset() }
        try statement.bind(.integer(root), to: 1)
        try statement.bind(.integer(row.page), to: 2)
        try statement.bind(row.values.count.sqlValue, to: 3)
        try statement.bind(row.rowID.sqlValue, to: 4)
        for (index, value) in row.values.enumerated() { try value.bind(to: 5 + index, of: statement, from: encoding) }
        _ = try statement.step()
        rowCount += 1
    }

    private func statement(forCount count: Int) throws -> Statement {
        if let statement, count <= valueCount { return statement }
        if statement == nil {
            try connection.execute("CREATE TABLE \(name)(rootpgno INTEGER, pgno INTEGER, nfield INTEGER, id INTEGER)")
        }
        while valueCount < count {
            try connection.execute("ALTER TABLE \(name) ADD COLUMN c\(valueCount)")
            valueCount += 1
        }
        let marks = String(repeating: ", ?", count: valueCount)
        let wider = try connection.prepare("INSERT INTO \(name) VALUES (?, ?, ?, ?\(marks))")
        statement = wider
        return wider
    }
}
