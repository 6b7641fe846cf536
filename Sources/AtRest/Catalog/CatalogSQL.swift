/// Where a table's statements run.
protocol CatalogSQL {
    typealias Arguments = [(any SQLValueConvertible)?]

    /// The rows may have no column names.
    func forEachRow(_ sql: String, _ arguments: Arguments, _ body: (SQLRow) throws -> Void) throws

    /// Returns how many rows it changed.
    @discardableResult
    func change(_ sql: String, _ arguments: Arguments) throws -> Int

    func changeCounter() throws -> UInt32?

    /// False for a catalog from an earlier release.
    func keepsSpares() throws -> Bool
}

extension CatalogSQL {
    func keepsSpares() throws -> Bool { try FeatureTable(sql: self).contains(VaultFolder.secondCopies) }

    /// Changes a table and its spare alike, and returns how many rows that was. `statement` gets the name of each.
    ///
    /// The spare goes first, so that a subquery on the table itself has the same answer both times.
    @discardableResult
    func changeBoth(_ table: TableLayout, _ arguments: Arguments, _ statement: (String) -> String) throws -> Int {
        if try keepsSpares() { try change(statement(table.spareName), arguments) }
        return try change(statement(table.name), arguments)
    }

    /// Each row is decoded as it comes, so that a long result is not held twice.
    func select<Value>(_ sql: String, _ arguments: Arguments = [], as decode: (SQLRow) throws -> Value) throws
        -> [Value]
    {
        var values: [Value] = []
        try forEachRow(sql, arguments) { values.append(try decode($0)) }
        return values
    }

    /// The first column of each row.
    func values<Value: SQLValueConvertible>(_ sql: String, _ arguments: Arguments = []) throws -> [Value] {
        try select(sql, arguments) { try $0.value(at: 0) }
    }

    func hasRow(_ sql: String, _ arguments: Arguments) throws -> Bool { try !select(sql, arguments) { _ in }.isEmpty }
}

extension SQLTransaction: CatalogSQL {
    func change(_ sql: String, _ arguments: Arguments) throws -> Int { try execute(sql, arguments) }
}

/// A write transaction on the live catalog. Once it proves to be large, it stops holding all of its pages in memory.
final class CatalogWrite: CatalogSQL {
    private static let mostRowsInMemory: Int = 2000

    private let transaction: SQLTransaction
    private var changedRowCount: Int = 0
    private var isSpilling: Bool = false
    private var hasSpares: Bool?

    private init(_ transaction: SQLTransaction) {
        self.transaction = transaction
    }

    /// `isLarge` is for a single statement that changes many rows.
    static func run<Result>(in transaction: SQLTransaction, isLarge: Bool = false, _ body: (Tables) throws -> Result)
        throws -> Result
    {
        let write = CatalogWrite(transaction)
        if isLarge { write.changedRowCount = mostRowsInMemory + 1 }
        // This fails only on a connection that has been closed.
        defer { if write.isSpilling { try? transaction.stopSpilling() } }
        return try body(Tables(sql: write))
    }

    func forEachRow(_ sql: String, _ arguments: Arguments, _ body: (SQLRow) throws -> Void) throws {
        try transaction.forEachRow(sql, arguments, body)
    }

    func change(_ sql: String, _ arguments: Arguments) throws -> Int {
        if changedRowCount > Self.mostRowsInMemory, !isSpilling {
            isSpilling = true
            try transaction.startSpilling()
        }
        let count = try transaction.execute(sql, arguments)
        changedRowCount += count
        return count
    }

    func changeCounter() throws -> UInt32? { try transaction.changeCounter() }

    func keepsSpares() throws -> Bool {
        let answer = try hasSpares ?? FeatureTable(sql: self).contains(VaultFolder.secondCopies)
        hasSpares = answer
        return answer
    }
}

extension Snapshot: CatalogSQL {
    func change(_ sql: String, _ arguments: Arguments) throws -> Int {
        throw AtRestError(.invalidArgument, "a snapshot of the catalog cannot be changed")
    }

    func changeCounter() -> UInt32? { counter }
}
