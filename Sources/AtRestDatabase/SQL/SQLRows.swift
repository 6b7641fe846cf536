/// The rows of a query, fetched one at a time as you iterate. It can be iterated once.
///
/// A failure on the way ends the sequence, and is thrown by the transaction's next call or at its end, which rolls it
/// back. If you keep the sequence beyond the transaction, its remaining rows are read into memory first.
public final class SQLRows: Sequence, IteratorProtocol {
    /// The names of the columns, in order.
    public private(set) var columns: [String] = []

    private var source: (sql: String, transaction: SQLTransaction)?
    private weak var statement: Statement?
    /// Fetched and not yet handed out, last first.
    private var fetched: [SQLRow] = []

    /// Takes the first step at once, so that a write with `RETURNING` happens even if no one iterates.
    init(_ statement: Statement, sql: String, in transaction: SQLTransaction) throws {
        let hasRow = try statement.step()
        source = (sql, transaction)
        self.statement = statement
        columns = statement.columnNames
        if hasRow { fetched = [row(of: statement)] } else { release() }
        // Such a write can still fail at its last step.
        if !statement.isReadOnly { try fetchAll() }
    }

    deinit { release() }

    public func next() -> SQLRow? {
        if let row = fetched.popLast() { return row }
        let transaction = source?.transaction
        do {
            return try fetch()
        } catch {
            transaction?.fail(with: error)
            return nil
        }
    }

    func fetchAll() throws {
        var rest: [SQLRow] = []
        while let row = try fetch() { rest.append(row) }
        fetched = rest.reversed() + fetched
    }

    func release() {
        guard let source else { return }
        self.source = nil
        // A connection that has been closed has nothing left to release.
        try? source.transaction.session.call { if let statement { $0.giveBack(statement, for: source.sql) } }
    }

    private func fetch() throws -> SQLRow? {
        try source?.transaction.session.call { _ in
            guard let statement else { return nil }
            var hasRow = false
            defer { if !hasRow { release() } }
            hasRow = try statement.step()
            return hasRow ? row(of: statement) : nil
        }
    }

    private func row(of statement: Statement) -> SQLRow {
        var row = SQLRow(columns: columns, values: columns.indices.map(statement.value(at:)))
        row.jsonDates = source?.transaction.jsonDates ?? .usual
        return row
    }
}
