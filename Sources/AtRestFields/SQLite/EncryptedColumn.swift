import AtRestCore
import AtRestDatabase
import Foundation

/// A field in its table, as both are now.
final class EncryptedColumn {
    /// A column of ours beside the field's own: one of its tokens, or its rank.
    enum Attribute: String, CaseIterable { case exact, prefix, rank }

    let entry: Ledger.Entry
    let core: FieldCore
    let table: TableSchema
    let column: TableSchema.Column
    let sqlName: String
    let rowKey: RowKey
    /// Those of its attributes that the table has.
    let attributes: [Attribute]
    /// False when someone has made the table again without our index and columns.
    let isWhole: Bool
    let hasMarker: Bool
    var imports: ColumnImports?
    private(set) lazy var collation = Collation(entry.spec.order)

    init(_ entry: Ledger.Entry, core: FieldCore, table: TableSchema, rowKey: RowKey, hasMarker: Bool) throws {
        self.entry = entry
        self.core = core
        self.table = table
        self.rowKey = rowKey
        column = try table.column(named: entry.column)
        sqlName = sqlIdentifier(column.name)
        let wanted = entry.attributes
        attributes = wanted.filter { attribute in table.columns.contains { $0.name == entry.name(of: attribute) } }
        self.hasMarker = hasMarker
        isWhole = hasMarker && attributes == wanted
    }

    var hasTokens: Bool { isWhole && entry.phase == .encrypted && entry.tokens == TextFolding.version }

    func hasRanks() throws -> Bool {
        guard isWhole, entry.phase == .encrypted, let order = entry.spec.order else { return false }
        return try Collation.signature(of: order) == entry.ranks
    }

    /// Nil unless the phase is `importing`, in which the old values must never pass for plaintext.
    func currentImport() throws -> ColumnImport? {
        guard entry.phase == .importing else { return nil }
        guard let source = imports?.withValue({ $0[entry.spec.name] }) else {
            throw AtRestError(
                .invalidArgument, "\(quoted(entry.spec.name)) is partly still in the app's old format",
                hint: "run the step that imports it")
        }
        return source
    }

    /// Plaintext passes only while a migration is under way.
    func open(_ stored: Plain, row: ByteBuffer, with cipher: FieldCipher) throws -> Plain {
        if try entry.phase != .encrypted && (stored.kind != .blob || !cipher.isSealed(stored.bytes)) {
            guard let source = try currentImport() else { return stored }
            do {
                return try source.decode(
                    stored.isNumber ? ByteBuffer(copying: Array(stored.digits.utf8)) : stored.bytes)
            } catch let error as AtRestError {
                throw error.reworded(place(of: row) + error.message)
            }
        }
        do {
            guard stored.kind == .blob else { throw cipher.damage("it is not encrypted") }
            return try cipher.open(stored.bytes, row: row)
        } catch let error as AtRestError where error.code == .damaged || error.code == .wrongKey {
            // The ledger has opened, so the keys are the right ones.
            throw AtRestError(.damaged, place(of: row) + error.message)
        }
    }

    private func place(of row: ByteBuffer) -> String {
        "in row \(RowID(bytes: [UInt8](row)).label) of \(quoted(table.name)), "
    }

    /// Calls `body` with each value that is not NULL.
    func forEachValue(
        in sql: SQLTransaction, where condition: String = "1", binding: (Statement) throws -> Void = { _ in },
        body: (Plain, RowID, FieldCipher) throws -> Void
    ) throws {
        try sql.withStatement(
            "SELECT \(sqlName), \(rowKey.list) FROM \(table.sqlName) WHERE \(sqlName) NOT NULL AND \(condition)"
        ) { select in
            try binding(select)
            try core.withCipher { cipher in
                while try select.step() {
                    let row = select.rowID(at: 1..<1 + rowKey.count)
                    try select.withPlain(at: 0) { stored in
                        guard let stored else { return }
                        let value = try row.bytes.withBuffer { try open(stored, row: $0, with: cipher) }
                        try body(value, row, cipher)
                    }
                }
            }
        }
    }

    /// One that does proves that the column is this field's, whatever has happened to the rest.
    func opensAnyValue(in sql: SQLTransaction) throws -> Bool {
        try sql.withStatement("SELECT \(sqlName), \(rowKey.list) FROM \(table.sqlName) WHERE \(sealedCondition())") {
            select in
            while try select.step() {
                let ciphertext = Data(select.bytes(at: 0))
                let row = select.rowID(at: 1..<1 + rowKey.count)
                do {
                    try core.open(ciphertext, row: row) { _, _ in }
                    return true
                } catch let error as AtRestError where error.code == .damaged {
                    continue
                }
            }
            return false
        }
    }

    /// The rows whose values are not NULL, in order. All their keys are in memory meanwhile.
    func sortedRows(in sql: SQLTransaction, keeping keep: (Collation.Key) -> Bool = { _ in true }) throws -> [RowID] {
        var entries: [(key: Collation.Key, row: RowID)] = []
        try forEachValue(
            in: sql,
            body: { value, row, _ in
                let key = collation.key(for: value)
                if keep(key) { entries.append((key, row)) }
            })
        collation.sort(&entries)
        return entries.map(\.row)
    }
}

extension Ledger.Entry {
    /// An index that holds no row. SQLite keeps its names up to date, and so it finds the column after any renaming.
    var marker: String { TableSchema.prefix + id }

    var attributes: [EncryptedColumn.Attribute] {
        guard phase != .decrypting else { return [] }
        var attributes: [EncryptedColumn.Attribute] = []
        if spec.search.contains(.exact) { attributes.append(.exact) }
        if spec.search.contains(.prefix) { attributes.append(.prefix) }
        if spec.order != nil { attributes.append(.rank) }
        return attributes
    }

    /// Of the column and of its index. It needs no quotes.
    func name(of attribute: EncryptedColumn.Attribute) -> String { "\(marker)_\(attribute.rawValue)" }
}
