import AtRestCore
import AtRestDatabase
import Foundation

/// A column's ranks, for one search or one insert.
package final class ColumnRanks: RankStore {
    /// What all searches have cost, which the benchmark reports.
    package static let work = Locked<(decryptions: Int, rewrites: Int)>((0, 0))

    private let field: EncryptedColumn
    private let sql: SQLTransaction
    private let rank: String
    private let selectRanks: String
    private let selectValue: String
    private var moves: [(old: Int64, new: Int64)] = []

    fileprivate init(_ field: EncryptedColumn, in sql: SQLTransaction) {
        self.field = field
        self.sql = sql
        rank = field.entry.name(of: .rank)
        selectRanks = "SELECT \(rank) FROM \(field.table.sqlName) WHERE \(rank) BETWEEN ? AND ? ORDER BY 1"
        selectValue = "SELECT \(field.sqlName), \(field.rowKey.list) FROM \(field.table.sqlName) WHERE \(rank) = ?"
    }

    package func ranks(in range: ClosedRange<Int64>, descending: Bool, limit: Int) throws -> [Int64] {
        try sql.withStatement(descending ? selectRanks + " DESC" : selectRanks) { select in
            try select.bind([range.lowerBound, range.upperBound])
            var ranks: [Int64] = []
            while ranks.count < limit, try select.step() {
                if select.storage(at: 0) == .integer { ranks.append(select.integer(at: 0)) }
            }
            return ranks
        }
    }

    package func value(atRank rank: Int64) throws -> (ciphertext: Data, row: any RowIdentifier) {
        Self.work.withValue { $0.decryptions += 1 }
        return try sql.withStatement(selectValue) { select in
            try select.bind([rank])
            guard try select.step() else { return (Data(), RowID(bytes: [])) }
            return (Data(select.bytes(at: 0)), select.rowID(at: 1..<1 + field.rowKey.count))
        }
    }

    package func changeRank(_ rank: Int64, to newRank: Int64) { moves.append((rank, newRank)) }

    fileprivate func applyMoves() throws {
        guard !moves.isEmpty else { return }
        Self.work.withValue { $0.rewrites += moves.count }
        try field.table.withoutTriggers(in: sql) {
            for move in moves {
                try sql.execute(
                    "UPDATE \(field.table.sqlName) SET \(rank) = ? WHERE \(rank) = ?", [move.new, move.old])
            }
        }
    }
}

extension EncryptedColumn {
    func ranker(in sql: SQLTransaction) -> Ranker {
        Ranker(core, store: ColumnRanks(self, in: sql), collation: collation)
    }

    func rank(for ciphertext: Data, row: RowID, in sql: SQLTransaction) throws -> Int64 {
        let store = ColumnRanks(self, in: sql)
        let rank = try Ranker(core, store: store, collation: collation).place(ciphertext, row: row)
        try store.applyMoves()
        return rank
    }
}

extension FieldTransaction {
    /// In this one transaction, since a write in between would have no place to go.
    func buildRanks(of field: EncryptedColumn, job: Job) throws {
        let rows = try field.sortedRows(in: connection)
        let rank = field.entry.name(of: .rank)
        let table = field.table.sqlName
        try connection.execute("DROP INDEX IF EXISTS \(rank)")
        try job.begin(total: Int64(rows.count))
        try field.table.withoutTriggers(in: connection) {
            try connection.withStatement("UPDATE \(table) SET \(rank) = ?1 WHERE \(field.rowKey.equals(from: 2))") {
                update in
                // In the table's order, which writes each page once.
                for position in rows.indices.sorted(by: { rows[$0] < rows[$1] }) {
                    update.reset()
                    try update.bind(.integer(Ranker.initialRank(position, of: rows.count)), to: 1)
                    try update.bind(rows[position], from: 2)
                    _ = try update.step()
                    try job.advance(by: 1)
                }
            }
        }
        try connection.execute("CREATE INDEX \(rank) ON \(table)(\(rank))")
        try update(field) { $0.ranks = try Collation.signature(of: $0.spec.order ?? .standard) }
    }
}
