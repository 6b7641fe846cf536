import AtRestCore
import AtRestDatabase
import Foundation

/// Searches a column by decrypting all of it. Threads take turns to copy a batch out of SQLite, and open it meanwhile.
///
/// Unchecked: the lock guards the statement and the results, and the column is only read.
final class Scan: @unchecked Sendable {
    private struct Batch {
        var bytes: [UInt8] = []
        /// Where each value ends, and where the id after it does.
        var rows: [(kind: Plain.Kind, valueEnd: Int, end: Int)] = []
    }

    private static let batchSize: Int = 64 << 10

    private let field: EncryptedColumn
    private let query: FieldQuery
    private let lock = NSLock()
    /// Nil once it has ended.
    private var select: Statement?
    private var found: [RowID] = []

    init(_ field: EncryptedColumn, query: FieldQuery) {
        self.field = field
        self.query = query
    }

    func run(in sql: SQLTransaction) throws -> [RowID] {
        try sql.withStatement("SELECT \(field.sqlName), \(field.rowKey.list) FROM \(field.table.sqlName)") {
            statement in
            select = statement
            defer { select = nil }
            // A small table needs no threads.
            var batch = Batch()
            if try searchNext(&batch) {
                try field.core.job().forEach(upTo: 4, many: 2) { _ in
                    var batch = Batch()
                    while try self.searchNext(&batch) {}
                }
            }
            return found
        }
    }

    /// Returns whether there may be more.
    private func searchNext(_ batch: inout Batch) throws -> Bool {
        do {
            let hasMore = try lock.withLock { try fill(&batch) }
            let matches = try search(batch)
            lock.withLock { found += matches }
            return hasMore
        } catch {
            lock.withLock { select = nil }
            throw error
        }
    }

    private func fill(_ batch: inout Batch) throws -> Bool {
        batch.bytes.removeAll(keepingCapacity: true)
        batch.rows.removeAll(keepingCapacity: true)
        guard let statement = select else { return false }
        // Stays so after an error, since another step would start the query again.
        select = nil
        let idColumns = 1..<1 + field.rowKey.count
        while batch.bytes.count < Self.batchSize {
            guard try statement.step() else { return false }
            statement.withPlain(at: 0) { stored in
                guard let stored else { return }
                batch.bytes.append(stored.bytes)
                let valueEnd = batch.bytes.count
                statement.appendRowID(at: idColumns, to: &batch.bytes)
                batch.rows.append((stored.kind, valueEnd, batch.bytes.count))
            }
        }
        select = statement
        return true
    }

    private func search(_ batch: Batch) throws -> [RowID] {
        let field = field
        let query = query
        return try field.core.withCipher { cipher in
            try batch.bytes.withBuffer { bytes in
                var start = 0
                var matches = [RowID]()
                for (kind, valueEnd, end) in batch.rows {
                    let id = bytes[valueEnd..<end]
                    let value = try field.open(Plain(kind: kind, bytes: bytes[start..<valueEnd]), row: id, with: cipher)
                    if query.accepts(value, cipher: cipher) { matches.append(RowID(bytes: [UInt8](id))) }
                    start = end
                }
                return matches
            }
        }
    }
}
