import AtRestCore
import AtRestDatabase
import Foundation

/// One row on its way into a table.
struct RowWrite {
    private typealias Assignment = (column: String, value: SQLValue)

    /// A value for an encrypted column, before it is sealed.
    private struct Secret {
        let field: EncryptedColumn
        let value: SQLValue
        let sortKey: String?
    }

    private let transaction: FieldTransaction
    private let table: FieldTable
    private let policy: SaveFailurePolicy
    private var plain: [Assignment] = []
    private var secrets: [Secret] = []

    private var sql: SQLTransaction { transaction.connection }
    private var target: String { table.schema.sqlName }

    init(
        _ values: [String: (any SQLValueConvertible)?], sortKeys: [String: String], policy: SaveFailurePolicy,
        table: FieldTable,
        in transaction: FieldTransaction
    ) throws {
        self.transaction = transaction
        self.table = table
        self.policy = policy
        var seen: Set<String> = []
        // In one order, so that the same columns make the same statement.
        for (name, value) in values.sorted(by: { $0.key < $1.key }) {
            guard let (column, field) = try? table.column(named: name), seen.insert(column.name).inserted else {
                throw AtRestError(
                    .invalidArgument,
                    "the table \(quoted(table.schema.name)) has no column \(quoted(name)), or it is given twice")
            }
            if let field, field.entry.phase != .decrypting {
                let sortKey = sortKeys.first { $0.key.isSQLName(name) }?.value
                secrets.append(Secret(field: field, value: value?.sqlValue ?? .null, sortKey: sortKey))
            } else {
                plain.append((column.name, value?.sqlValue ?? .null))
            }
        }
        if let stray = sortKeys.keys.first(where: { key in !values.keys.contains { $0.isSQLName(key) } }) {
            throw AtRestError(.invalidArgument, "the sort key for \(quoted(stray)) comes without its value")
        }
    }

    func run() throws {
        if let id = try existingID() {
            try updateRow(id)
        } else {
            try insertRow()
        }
    }

    private func updateRow(_ id: RowID) throws {
        // A value is bound to the id as it is stored, even if another spelling has found it.
        var assignments = plain.filter { !table.rowKey.names.contains(where: $0.column.isSQLName) }
        for secret in secrets { assignments += try seal(secret, row: id, isNew: false) }
        try update(id, assignments)
    }

    /// The id may be SQLite's to choose, so the row comes first and its sealed values afterwards.
    private func insertRow() throws {
        let all = try secrets + omittedDefaults()
        let placeholders: [Assignment] = all.map { ($0.field.column.name, $0.value == .null ? .null : .blob(Data())) }
        guard let id = try insert(plain + placeholders), !all.isEmpty else { return }
        var sealed: [Assignment] = []
        for secret in all { sealed += try seal(secret, row: id, isNew: true) }
        try table.schema.withoutTriggers(in: sql) { try update(id, sealed) }
    }

    /// The defaults of the fields that were not given, which SQLite would store in the clear.
    private func omittedDefaults() throws -> [Secret] {
        var defaults: [Secret] = []
        for field in table.fields {
            let isGiven = secrets.contains { $0.field === field }
            guard !isGiven, field.entry.phase != .decrypting, let expression = field.column.defaultValue else {
                continue
            }
            let value = try sql.rows("SELECT \(expression)").next()?.values[0] ?? .null
            defaults.append(Secret(field: field, value: value, sortKey: nil))
        }
        return defaults
    }

    private func existingID() throws -> RowID? {
        for key in [table.rowKey, table.schema.primaryKey].compactMap({ $0 }) {
            let values = key.names.compactMap { name in plain.first { $0.column.isSQLName(name) }?.value }
            guard values.count == key.count else { continue }
            return try sql.withStatement("SELECT \(table.rowKey.list) FROM \(target) WHERE \(key.equals(from: 1))") {
                select in
                try select.bind(ArraySlice(values))
                return try select.step() ? id(at: select) : nil
            }
        }
        return nil
    }

    /// Nil when the table's own conflict clause has ignored the row.
    private func insert(_ values: [Assignment]) throws -> RowID? {
        let columns = values.map { sqlIdentifier($0.column) }.joined(separator: ", ")
        let parameters = values.map { _ in "?" }.joined(separator: ", ")
        let content = values.isEmpty ? "DEFAULT VALUES" : "(\(columns)) VALUES (\(parameters))"
        return try sql.withStatement("INSERT INTO \(target) \(content) RETURNING \(table.rowKey.list)") { insert in
            try insert.bind(ArraySlice(values.map(\.value)))
            var id: RowID?
            while try insert.step() { id = try self.id(at: insert) }
            return id
        }
    }

    private func id(at statement: Statement) throws -> RowID {
        let columns = 0..<table.rowKey.count
        guard table.fields.isEmpty || !columns.contains(where: { statement.storage(at: $0) == .null }) else {
            throw table.rowKey.isNull(in: table.schema)
        }
        return statement.rowID(at: columns)
    }

    private func update(_ id: RowID, _ values: [Assignment]) throws {
        guard !values.isEmpty else { return }
        let changes = values.enumerated().map { index, assignment in
            "\(sqlIdentifier(assignment.column)) = ?\(index + 1)"
        }
        let list = changes.joined(separator: ", ")
        try sql.withStatement("UPDATE \(target) SET \(list) WHERE \(table.rowKey.equals(from: values.count + 1))") {
            update in
            for (index, assignment) in values.enumerated() { try update.bind(assignment.value, to: index + 1) }
            try update.bind(id, from: values.count + 1)
            _ = try update.step()
        }
        guard try sql.first(Int.self, "SELECT changes()") != 1 else { return }
        throw AtRestError(
            .constraintViolated,
            "a trigger or conflict clause of \(quoted(table.schema.name)) kept row \(id.label) from being written")
    }

    /// The value and its attributes, or nothing when the stored ones are to stay.
    private func seal(_ secret: Secret, row: RowID, isNew: Bool) throws -> [Assignment] {
        let field = secret.field
        let value = try table.schema.coerce(secret.value, to: field.column, in: sql)
        let outcome = try policy.apply(toField: field.entry.spec.name, hasStoredValue: !isNew) {
            try Plain.lending(value) { try field.core.seal($0?.sorted(by: secret.sortKey), row: row) }
        }
        if outcome == nil, !isNew { return [] }
        let sealed = outcome ?? .null
        try requireColumnTakes(value, sealedAs: sealed, in: field.column)
        var rank: Int64?
        if let ciphertext = sealed.ciphertext {
            if field.entry.spec.options.isUnique { try requireUnique(value, in: field, row: row) }
            if try field.hasRanks() {
                // Its old place must not be compared with, or moved.
                if !isNew {
                    try table.schema.withoutTriggers(in: sql) {
                        try update(row, [(field.entry.name(of: .rank), .null)])
                    }
                }
                rank = try field.rank(for: ciphertext, row: row, in: sql)
            }
        }
        let attributes: [EncryptedColumn.Attribute: SQLValue] = [
            .exact: sealed.exactToken.sqlValue, .prefix: sealed.prefixToken.sqlValue, .rank: rank.sqlValue,
        ]
        return [(field.column.name, sealed.ciphertext.sqlValue)]
            + field.attributes.map { (field.entry.name(of: $0), attributes[$0] ?? .null) }
    }

    /// SQLite sees only ciphertext, and ON CONFLICT REPLACE would store a default in the clear.
    private func requireColumnTakes(_ value: SQLValue, sealedAs sealed: SealedValue, in column: TableSchema.Column)
        throws
    {
        let isNull = sealed.ciphertext == nil
        if isNull, column.isRequired {
            throw AtRestError(.constraintViolated, "\(quoted(column.name)) takes no NULL")
        }
        let needsBlob = table.schema.isStrict && column.type.isSQLName("BLOB")
        if !isNull, needsBlob, Data(sqlValue: value) == nil {
            throw AtRestError(.constraintViolated, "\(quoted(column.name)) takes only blobs")
        }
    }

    /// Under every key version. This row is left out, since a new one holds only a placeholder so far.
    private func requireUnique(_ value: SQLValue, in field: EncryptedColumn, row: RowID) throws {
        let query = try Plain.lending(value) { try FieldQuery(.exact, $0, in: field.core) }
        var condition = "NOT (\(field.rowKey.equals(from: 2)))"
        var tokenList = ""
        if field.hasTokens, let tokens = query.exactTokens {
            condition += " AND \(field.entry.name(of: .exact)) IN (SELECT value FROM json_each(?1))"
            tokenList = tokens.map(String.init).joined(separator: ", ")
        }
        try field.forEachValue(in: sql, where: condition) { select in
            try select.bind(.text("[\(tokenList)]"), to: 1)
            try select.bind(row, from: 2)
        } body: { other, id, cipher in
            if query.accepts(other, cipher: cipher) { throw field.isNotUnique(id) }
        }
    }
}

extension EncryptedColumn {
    func isNotUnique(_ row: RowID) -> AtRestError {
        AtRestError(
            .constraintViolated,
            "\(quoted(column.name)) must be unique, and row \(row.label) of \(quoted(table.name)) has the same value as another"
        )
    }
}
