import AtRestCore
import AtRestDatabase
import Foundation

/// The ledger, matched with the schema. It is good until either changes.
final class Layout {
    private(set) var ledger: Ledger
    private(set) var fields: [EncryptedColumn] = []
    /// Those whose columns are nowhere to be seen. They are kept, since the values may only have moved.
    private(set) var lost: [Ledger.Entry] = []
    /// As they were recorded, those that have been renamed and whose former names a plain column now has.
    private(set) var displaced: [Ledger.Entry] = []
    private(set) var withStaleTriggers: [EncryptedColumn] = []
    private(set) var hasNewNames: Bool = false
    private let ledgerSeal: LedgerSeal
    private var tables: [[UInt8]: FieldTable] = [:]

    init(in sql: SQLTransaction, of database: FieldDatabase) throws {
        let coreData = "SELECT 1 FROM sqlite_master WHERE name IN ('Z_METADATA', 'Z_PRIMARYKEY')"
        guard try sql.first(Int.self, coreData) == nil else {
            throw AtRestError(
                .invalidArgument, "the database is a Core Data store, which only Core Data may write",
                hint: "encrypt its attributes from inside the app")
        }
        ledger = try Ledger.load(in: sql, with: database.ledgerSeal)
        ledgerSeal = database.ledgerSeal
        fields = try ledger.fields.compactMap { try Self.locate($0, in: sql, keys: database.keys) }
        for field in fields { field.imports = database.imports }
        lost = ledger.fields.filter { entry in !fields.contains { $0.entry.id == entry.id } }
        let renamed = ledger.fields.filter { entry in fields.contains { $0.entry.id == entry.id && $0.entry != entry } }
        displaced = try renamed.filter { try hasPlainColumn(namedAs: $0, in: sql) }
        // Recording the new names would end the doubt about those.
        hasNewNames = !renamed.isEmpty && displaced.isEmpty
        withStaleTriggers = try fields.filter { try $0.hasStaleTrigger(in: sql) }
        ledger.fields = fields.map(\.entry) + lost
        let markers = try sql.all(
            String.self, "SELECT tbl_name || '.' || name FROM sqlite_master WHERE type = 'index' AND name GLOB ?",
            [TableSchema.prefix + String(repeating: "[0-9a-f]", count: 8)])
        if let stray = markers.first(where: { marker in !fields.contains { marker.hasSuffix($0.entry.marker) } }) {
            throw Self.unrecorded(stray)
        }
    }

    func field(named name: String) -> EncryptedColumn? { fields.first { $0.entry.spec.name == name } }

    func table(named name: String, in sql: SQLTransaction) throws -> FieldTable {
        if let table = tables[Array(name.utf8)] { return table }
        let table = try uncheckedTable(named: name, in: sql)
        try requireNoUnrecordedField(in: table, in: sql)
        tables[Array(name.utf8)] = table
        return table
    }

    /// Without this, whoever removed the ledger could have plaintext read from and written to an encrypted column.
    private func requireNoUnrecordedField(in table: FieldTable, in sql: SQLTransaction) throws {
        for (column, field) in table.columns where field == nil {
            let sample =
                "SELECT v FROM (SELECT \(sqlIdentifier(column.name)) AS v FROM \(table.schema.sqlName) LIMIT 4096) WHERE v NOT NULL LIMIT 32"
            try sql.withStatement(sample) { rows in
                while try rows.step() {
                    guard try rows.storage(at: 0) == .blob && isSealed(rows.bytes(at: 0)) else { continue }
                    throw Self.unrecorded(table.schema.name + "." + column.name)
                }
            }
        }
    }

    func uncheckedTable(named name: String, in sql: SQLTransaction) throws -> FieldTable {
        let schema = try TableSchema(named: name, in: sql)
        return try FieldTable(schema, fields: fields.filter { $0.table.name.isSQLName(schema.name) })
    }

    func isSealed(_ value: ByteBuffer) throws -> Bool {
        try ledgerSeal.field.core.withCipher { try $0.isSealed(value) }
    }

    static func unrecorded(_ place: String) -> AtRestError {
        AtRestError(
            .damaged, "\(quoted(place)) is encrypted, but the table \(Ledger.table) has no record of it",
            hint:
                "if the column has moved, encrypting it again takes it back in; otherwise restore that table"
        )
    }

    private func hasPlainColumn(namedAs entry: Ledger.Entry, in sql: SQLTransaction) throws -> Bool {
        let isEncrypted = fields.contains {
            $0.table.name.isSQLName(entry.table) && $0.column.name.isSQLName(entry.column)
        }
        let lookUp = "SELECT 1 FROM pragma_table_info(?) WHERE name = ? COLLATE NOCASE"
        return try !isEncrypted && sql.first(Int.self, lookUp, [entry.table, entry.column]) != nil
    }

    private static func locate(_ stored: Ledger.Entry, in sql: SQLTransaction, keys: FieldKeys) throws
        -> EncryptedColumn?
    {
        var entry = stored
        let core = FieldCore(entry.spec, keys: keys)
        if let table = try sql.first(
            String.self, "SELECT tbl_name FROM sqlite_master WHERE type = 'index' AND name = ?", [entry.marker]),
            let key = try RowKey(ofIndex: entry.marker, in: sql), key.count > 1
        {
            entry.table = table
            entry.column = key.names[0]
            entry.rowColumns = Array(key.names.dropFirst())
            return try EncryptedColumn(
                entry, core: core, table: TableSchema(named: table, in: sql),
                rowKey: RowKey(Array(key.columns.dropFirst())), hasMarker: true)
        }
        // A table that was made again has lost the marker, and its values are as encrypted as before.
        do {
            let table = try TableSchema(named: entry.table, in: sql)
            _ = try table.column(named: entry.column)
            let key = table.uniqueKeys.first { candidate in
                candidate.names.elementsEqual(entry.rowColumns) { left, right in left.isSQLName(right) }
            }
            guard let key else {
                throw AtRestError(
                    .damaged, "\(quoted(table.name)) has lost the unique key that its encrypted values are bound to")
            }
            return try EncryptedColumn(entry, core: core, table: table, rowKey: key, hasMarker: false)
        } catch let error as AtRestError where error.code == .notFound {
            return nil
        }
    }
}
