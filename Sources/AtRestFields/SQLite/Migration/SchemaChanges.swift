import AtRestCore
import AtRestDatabase
import Foundation

/// The start of each step: its checks, and then the ledger and the schema, in one transaction. The rows follow in batches.
extension FieldTransaction {
    func beginEncrypting(
        table name: String, column: String, idColumn: String?, as spec: FieldSpec, from source: ColumnImport?
    ) throws {
        let layout = try layout()
        let table = try layout.uncheckedTable(named: name, in: connection)
        let (column, existing) = try table.column(named: column)
        guard layout.field(named: spec.name) === existing else {
            throw AtRestError(
                .alreadyExists,
                "the column \(quoted(column.name)) has another field, or the field \(quoted(spec.name)) another column")
        }
        let key = try rowKey(of: table, idColumn: idColumn)
        if let existing, try !existing.hasStartedOver(in: connection) { return try beginReindexing(existing, as: spec) }
        try table.schema.requireNothingDepends(on: column, boundTo: key, in: connection)
        let entry = Ledger.Entry(
            id: try Crypto.randomData(count: 4).hexDigits, spec: spec, table: table.schema.name, column: column.name,
            rowColumns: key.names, phase: source == nil ? .encrypting : .importing)
        let field = try EncryptedColumn(
            entry, core: FieldCore(spec, keys: database.keys), table: table.schema, rowKey: key, hasMarker: false)
        field.imports = database.imports
        try requireNoMixture(in: field)
        try prepareImport(into: field)
        if spec.options.isUnique { try requireUnique(field, folding: spec.options.folding) }
        var ledger = layout.ledger
        ledger.fields = ledger.fields.filter { $0.spec.name != spec.name } + [entry]
        try rebuild(field, as: entry, keeping: [], in: ledger)
    }

    /// Also mends a field that has lost its marker or attributes, or whose folding is out of date.
    func beginReindexing(_ field: EncryptedColumn, as spec: FieldSpec) throws {
        let old = field.entry.spec.options
        let new = spec.options
        guard old.bindsRow == new.bindsRow else {
            throw AtRestError(
                .invalidArgument, "whether \(quoted(spec.name)) binds its rows cannot change",
                hint: "decrypt it, and encrypt it again")
        }
        let isUsable = field.isWhole && field.entry.phase != .decrypting
        let hasSameTokens =
            field.entry.spec.search == spec.search && old.folding == new.folding && old.stretching == new.stretching
        let hasStaleTokens = field.entry.tokens != nil && field.entry.tokens != TextFolding.version
        let keepsTokens = isUsable && hasSameTokens && !hasStaleTokens
        let keepsRanks = isUsable && field.entry.spec.order == spec.order
        guard !keepsTokens || !keepsRanks || field.entry.spec != spec else { return }
        if new.isUnique, !old.isUnique || old.folding != new.folding { try requireUnique(field, folding: new.folding) }
        var entry = field.entry
        entry.spec = spec
        if !keepsTokens || old.padding != new.padding { entry.tokens = nil }
        if !keepsRanks { entry.ranks = nil }
        if entry.phase == .decrypting { entry.phase = .encrypting }
        var kept: [EncryptedColumn.Attribute] = []
        if keepsTokens { kept += [.exact, .prefix] }
        if keepsRanks { kept.append(.rank) }
        try rebuild(field, as: entry, keeping: kept, in: layout().ledger)
    }

    func beginDecrypting(_ field: EncryptedColumn) throws {
        guard field.entry.phase != .decrypting else { return }
        guard field.entry.phase != .importing else {
            throw AtRestError(
                .invalidArgument, "\(quoted(field.entry.spec.name)) is half imported", hint: "finish that step first")
        }
        if try field.hasStartedOver(in: connection) { return try finishDecrypting(field) }
        // Afterwards, a damaged value would pass for plaintext.
        try field.forEachValue(in: connection, body: { _, _, _ in })
        var entry = field.entry
        entry.phase = .decrypting
        entry.tokens = nil
        entry.ranks = nil
        try rebuild(field, as: entry, keeping: [], in: layout().ledger)
    }

    func finishDecrypting(_ field: EncryptedColumn) throws {
        var ledger = try layout().ledger
        ledger.fields.removeAll { $0.id == field.entry.id }
        try connection.execute("DROP INDEX IF EXISTS \(field.entry.marker)")
        try save(ledger)
    }

    /// The indexes are made last, which is several times as quick as keeping them up.
    func finishEncrypting(_ field: EncryptedColumn) throws {
        try finishImport(into: field)
        for name in field.attributes.filter({ $0 != .rank }).map(field.entry.name) {
            try connection.execute("CREATE INDEX IF NOT EXISTS \(name) ON \(field.table.sqlName)(\(name))")
        }
        // ANALYZE keeps samples of what an index holds.
        let sampleTables = "SELECT name FROM sqlite_master WHERE name IN ('sqlite_stat3', 'sqlite_stat4')"
        for table in try connection.all(String.self, sampleTables) {
            try connection.execute("DELETE FROM \(table) WHERE tbl = ?", [field.table.name])
        }
        var ledger = try layout().ledger
        for index in ledger.fields.indices where ledger.fields[index].id == field.entry.id {
            ledger.fields[index].phase = .encrypted
            ledger.fields[index].tokens = TextFolding.version
        }
        ledger.needsPurge = true
        try save(ledger)
    }

    private func rebuild(
        _ field: EncryptedColumn, as entry: Ledger.Entry, keeping kept: [EncryptedColumn.Attribute], in ledger: Ledger
    ) throws {
        let table = field.table.sqlName
        var ledger = ledger
        var statements = ["DROP TRIGGER IF EXISTS \(entry.triggerName)"]
        for name in field.attributes.filter({ !kept.contains($0) }).map(entry.name) {
            statements += ["DROP INDEX IF EXISTS \(name)", "ALTER TABLE \(table) DROP COLUMN \(name)"]
            if entry.phase != .decrypting { ledger.needsPurge = true }
        }
        statements += entry.attributes.filter { !kept.contains($0) }.map {
            "ALTER TABLE \(table) ADD COLUMN \(entry.name(of: $0)) INTEGER"
        }
        statements.append(
            "CREATE INDEX IF NOT EXISTS \(entry.marker) ON \(table)(\(field.sqlName), \(field.rowKey.order())) WHERE 0")
        if let definition = field.triggerDefinition(for: entry) { statements.append(definition) }
        for statement in statements { try connection.execute(statement) }
        ledger.fields = ledger.fields.map { $0.id == entry.id ? entry : $0 }
        try save(ledger)
    }

    private func rowKey(of table: FieldTable, idColumn: String?) throws -> RowKey {
        let schema = table.schema
        let inUse = table.fields.first?.rowKey
        let wanted = try idColumn.map { try table.column(named: $0).column.name }
        let found: RowKey?
        if let wanted {
            found = schema.uniqueKeys.first { $0.names == [wanted] }
        } else {
            found = inUse ?? schema.primaryKey
        }
        guard let key = found else {
            throw AtRestError(
                .invalidArgument,
                wanted.map { "the column \(quoted($0)) is not UNIQUE, so it cannot identify a row" }
                    ?? "the table \(quoted(schema.name)) has no primary key, and VACUUM may change a bare rowid",
                hint: "name a unique column whose values never change as the id column")
        }
        guard inUse == nil || inUse?.names == key.names,
            try !key.names.contains(where: { try schema.column(named: $0).isGenerated })
        else {
            throw AtRestError(
                .invalidArgument, "the id column must be that of the table's other fields, and cannot be generated")
        }
        let isNull = key.names.map { sqlIdentifier($0) + " ISNULL" }.joined(separator: " OR ")
        guard try connection.first(Int.self, "SELECT 1 FROM \(schema.sqlName) WHERE \(isNull)") == nil else {
            throw key.isNull(in: schema)
        }
        return key
    }

    /// A column that is all ciphertext has only lost its record. With plaintext in it too, someone may have removed the
    /// record to have theirs accepted.
    private func requireNoMixture(in field: EncryptedColumn) throws {
        let isSealed = try field.sealedCondition()
        let from = "SELECT 1 FROM \(field.table.sqlName) WHERE"
        guard try field.hasSealedValue(in: connection) else { return }
        guard try connection.first(Int.self, "\(from) \(field.sqlName) NOT NULL AND NOT \(isSealed)") == nil else {
            throw Layout.unrecorded(field.table.name + "." + field.column.name)
        }
        try field.forEachValue(in: connection, body: { _, _, _ in })
    }

    /// It keeps a digest of each value in memory.
    private func requireUnique(_ field: EncryptedColumn, folding: TextFolding) throws {
        let folder = TextFolder(folding)
        var seen: Set<SIMD2<UInt64>> = []
        try field.forEachValue(
            in: connection,
            body: { value, row, cipher in
                let text = value.kind == .text ? folder.fold(value.bytes) : cipher.searchText(of: value)
                let digest = try Crypto.sha256(Data(text))
                let start = digest.withBuffer { SIMD2($0.bigEndian64(at: 0), $0.bigEndian64(at: 8)) }
                guard seen.insert(start).inserted else { throw field.isNotUnique(row) }
            })
    }
}
