import AtRestCore
import AtRestDatabase
import Foundation

/// Brings a column's values to what its ledger entry says, in batches. Each row shows whether it has been done.
struct RowRewriter {
    private static let mostRows: Int = 20_000
    private static let mostBytes: Int = 16 << 20

    let field: EncryptedColumn
    /// Whether values under an earlier key count as not done.
    let rotates: Bool
    let sql: SQLTransaction

    /// The quickest way to find a row again within the transaction.
    private var locator: RowKey { field.table.rowid ?? field.rowKey }
    private var tokens: [EncryptedColumn.Attribute] { field.attributes.filter { $0 != .rank } }

    func remaining() throws -> Int64 {
        try sql.first(Int64.self, "SELECT count(*) FROM \(field.table.sqlName) WHERE \(isPending())") ?? 0
    }

    /// Does a batch from after `cursor`. Returns where it stopped, or nil at the end of the table.
    func rewrite(after cursor: RowID?, job: Job) throws -> RowID? {
        let locator = locator
        let table = field.table.sqlName
        let selection = """
            SELECT \(field.sqlName), \(field.rowKey.list), \(locator.list) FROM \(table)
            WHERE \(cursor == nil ? "1" : locator.follows(from: 1)) AND \(try isPending()) ORDER BY \(locator.order())
            """
        let columns = [field.sqlName] + tokens.map(field.entry.name)
        let targets = columns.enumerated().map { index, column in "\(column) = ?\(index + 1)" }
        let change =
            "UPDATE \(table) SET \(targets.joined(separator: ", ")) WHERE \(locator.equals(from: targets.count + 1))"
        return try field.table.withoutTriggers(in: sql) {
            try sql.withStatement(selection) { select in
                if let cursor { try select.bind(cursor, from: 1) }
                return try sql.withStatement(change) { update in
                    try field.core.withCipher { try copy(from: select, to: update, with: $0, job: job) }
                }
            }
        }
    }

    private func copy(from select: Statement, to update: Statement, with cipher: FieldCipher, job: Job) throws -> RowID?
    {
        let key = try cipher.currentKey()
        let tokens = tokens
        let idColumns = 1..<1 + field.rowKey.count
        let locatorColumns = idColumns.upperBound..<idColumns.upperBound + locator.count
        let isImporting = field.entry.phase == .importing
        var rows = 0
        var bytes = 0
        var id = [UInt8]()
        var kept = ScratchBuffer()
        while try select.step() {
            guard !idColumns.contains(where: { select.storage(at: $0) == .null }) else {
                throw field.rowKey.isNull(in: field.table)
            }
            id.removeAll(keepingCapacity: true)
            select.appendRowID(at: idColumns, to: &id)
            update.reset()
            var written: Plain?
            try select.withPlain(at: 0) { stored in
                guard let stored else { return }
                bytes += stored.bytes.count
                try id.withBuffer { row in
                    let value = try field.open(stored, row: row, with: cipher)
                    guard field.entry.phase != .decrypting else { return try update.bind(plain: value, to: 1) }
                    let (exact, prefix) = try cipher.tokens(of: value, under: key)
                    for (index, token) in tokens.enumerated() {
                        try update.bind((token == .exact ? exact : prefix).sqlValue, to: index + 2)
                    }
                    // Sealing uses the memory that an opened value is in.
                    let copy = value.copied(to: &kept)
                    try update.bind(cipher.seal(copy, row: row, under: key), asText: false, to: 1)
                    if isImporting { written = copy }
                }
            }
            for (index, column) in locatorColumns.enumerated() {
                try select.withPlain(at: column) { try update.bind(plain: $0, to: tokens.count + 2 + index) }
            }
            rows += 1
            let cursor = rows == Self.mostRows || bytes >= Self.mostBytes ? select.rowID(at: locatorColumns) : nil
            _ = try update.step()
            if let written { try readBack(written, from: RowID(bytes: id), with: cipher) }
            if cursor != nil {
                try job.advance(by: rows)
                return cursor
            }
        }
        try job.advance(by: rows)
        return nil
    }

    /// Before the commit, which takes the old value away.
    private func readBack(_ value: Plain, from row: RowID, with cipher: FieldCipher) throws {
        try sql.withStatement(
            "SELECT \(field.sqlName) FROM \(field.table.sqlName) WHERE \(field.rowKey.equals(from: 1))"
        ) { select in
            try select.bind(row, from: 1)
            var isSame = false
            if try select.step() {
                let stored = try row.bytes.withBuffer { try cipher.open(select.bytes(at: 0), row: $0) }
                isSame = Crypto.constantTimeEquals(stored.bytes, value.bytes)
            }
            guard isSame else { throw AtRestError(.io, "the new value of row \(row.label) did not read back") }
        }
    }

    private func isPending() throws -> String {
        guard field.entry.phase != .decrypting else { return try field.sealedCondition() }
        var reasons = [try "NOT " + field.sealedCondition(currentOnly: rotates)]
        reasons += tokens.map { field.entry.name(of: $0) + " ISNULL" }
        let isUnpadded =
            "(length(\(field.sqlName)) - \(FieldCipher.overhead)) % \(field.entry.spec.options.padding) != 0"
        reasons.append(isUnpadded)
        return "\(field.sqlName) NOT NULL AND (\(reasons.joined(separator: " OR ")))"
    }
}

extension EncryptedColumn {
    func hasSealedValue(in sql: SQLTransaction) throws -> Bool {
        try sql.first(Int.self, "SELECT 1 FROM \(table.sqlName) WHERE \(sealedCondition())") != nil
    }

    /// Its table was dropped, and another made with no ciphertext. Only a step that names the column believes that.
    func hasStartedOver(in sql: SQLTransaction) throws -> Bool {
        try !hasMarker && attributes.isEmpty && !hasSealedValue(in: sql)
    }

    /// SQL for what `FieldCipher.isSealed` says.
    func sealedCondition(currentOnly: Bool = false) throws -> String {
        let keys = try core.withCipher { try currentOnly ? [$0.currentKey()] : $0.liveKeys() }
        let fingerprints = keys.map { key in ByteBuffer.withBigEndian(key.fingerprint) { Data($0).hexDigits } }
        let list = fingerprints.map { "x'\($0)'" }.joined(separator: ", ")
        let start = "x'\(Data([FieldCipher.version]).hexDigits)'"
        let range = FieldCipher.fingerprintRange
        return """
            (typeof(\(sqlName)) = 'blob' AND length(\(sqlName)) > \(FieldCipher.overhead) AND substr(\(sqlName), 1, 1) = \(start)
            AND substr(\(sqlName), \(range.lowerBound + 1), \(range.count)) IN (\(list)))
            """
    }
}

extension Plain {
    fileprivate func copied(to buffer: inout ScratchBuffer) -> Plain {
        let memory = buffer.take(bytes.count + (sortKey?.count ?? 0))
        let end = memory.fill(from: bytes)
        var copy = Plain(kind: kind, bytes: memory.prefix(end))
        if let sortKey {
            let rest = memory.dropFirst(end)
            rest.fill(from: sortKey)
            copy.sortKey = rest
        }
        return copy
    }
}
