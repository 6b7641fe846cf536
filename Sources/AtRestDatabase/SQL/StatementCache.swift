import AtRestCore

/// A connection's idle prepared statements, by their SQL. One in use is taken out, so the same SQL can be nested.
final class StatementCache {
    private static let capacity: Int = 128

    let connection: Connection
    // By bytes: Swift would take two spellings of an accented literal for one, and SQLite does not.
    private var idle: [[UInt8]: (statement: Statement, lastUse: Int)] = [:]
    /// Those that are lent to a `SQLRows`, which fetches from them. They are owned here, so that closing the connection ends them.
    private var lent: [Statement] = []
    private var repeated: [(sql: String, statement: Statement)] = []
    private var uses: Int = 0
    private var file: RawFile?

    init(_ connection: Connection) {
        self.connection = connection
        file = connection.rawMainFile
    }

    // These go before their connection.
    deinit {
        idle = [:]
        lent = []
        repeated = []
        file = nil
    }

    func take(_ sql: String) -> Statement? { idle.removeValue(forKey: Array(sql.utf8))?.statement }

    func lend(_ statement: Statement) { lent.append(statement) }

    func giveBack(_ statement: Statement, for sql: String) {
        lent.removeAll { $0 === statement }
        statement.reset()
        if idle.count >= Self.capacity, let oldest = idle.min(by: { $0.value.lastUse < $1.value.lastUse }) {
            idle[oldest.key] = nil
        }
        uses += 1
        idle[Array(sql.utf8)] = (statement, uses)
    }

    func changeCounter() throws -> UInt32? { try file?.changeCounter() }

    /// For a connection that runs the same few queries of ours, over and over. The rows have no column names.
    func forEachRow(_ sql: String, _ arguments: [(any SQLValueConvertible)?], _ body: (SQLRow) throws -> Void) throws {
        let statement = try repeated.first { $0.sql == sql }?.statement ?? connection.prepare(sql)
        if !repeated.contains(where: { $0.statement === statement }) { repeated.append((sql, statement)) }
        defer { statement.reset() }
        try statement.bind(arguments[...])
        while try statement.step() {
            try body(SQLRow(columns: [], values: (0..<statement.columnCount).map(statement.value(at:))))
        }
    }

    /// Runs one statement that has no arguments.
    func run(_ sql: String) throws {
        let statement = try take(sql) ?? connection.prepare(sql)
        defer { giveBack(statement, for: sql) }
        while try statement.step() {}
    }
}
