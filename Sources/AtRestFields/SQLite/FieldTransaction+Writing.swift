import AtRestCore
import AtRestDatabase
import Foundation

extension FieldTransaction {
    /// Updates the given columns of the row that has this id, or inserts it. If it throws, nothing has changed.
    ///
    /// `sortKeys` gives, by column, what a value sorts by instead of itself.
    /// While the column of any recorded field cannot be found, it throws `damaged`, so as to store nothing in the clear.
    public func put(
        _ values: [String: (any SQLValueConvertible)?], in table: String, sortKeys: [String: String] = [:],
        onFailure policy: SaveFailurePolicy = .throwError
    ) throws {
        for field in try self.table(named: table).fields
        where try field.isWhole && field.entry.ranks != nil && !field.hasRanks() {
            try atomically { try buildRanks(of: field, job: Job()) }
        }
        try requireNoLostField()
        try requireNoLookalike(among: values.keys, of: table)
        // So that the ledger still finds a renamed table if that is then made again.
        if try layout().hasNewNames { try save(layout().ledger) }
        let write = try RowWrite(values, sortKeys: sortKeys, policy: policy, table: self.table(named: table), in: self)
        try atomically(write.run)
    }

    /// The app may catch the error, and commit the rest.
    private func atomically(_ body: () throws -> Void) throws {
        try connection.execute("SAVEPOINT atrest")
        do {
            try body()
        } catch {
            _ = try? connection.execute("ROLLBACK TO atrest; RELEASE atrest")
            throw error
        }
        try connection.execute("RELEASE atrest")
    }
}

/// One row on its way into a table.
private struct RowWrite {
    private typealias Assignment = (column: String, value: SQLValue)

    private let transaction: FieldTransaction
    private let table: FieldTable
    private let policy: SaveFailurePolicy
    private var plain: [Assignment] = []
    private var secret: [(field: EncryptedColumn, value: SQLValue, sortKey: String?)] = []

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
                secret.append((field, value?.sqlValue ?? .null, sortKeys.first { $0.key.isSQLName(name) }?.value))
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
            // A value is bound to the id as it is stored, even if another spelling has found it.
            let others = plain.filter { assignment in !table.rowKey.names.contains { $0.isSQLName(assignment.column) } }
            return try update(
                id,
                others
                    + secret.flatMap { try seal($0.value, sortKey: $0.sortKey, for: $0.field, row: id, isNew: false) })
        }
        // SQLite would store a default in the clear.
        let omitted = table.fields.filter { field in
            field.entry.phase != .decrypting && !secret.contains { $0.field === field }
        }
        let all =
            try secret
            + omitted.compactMap { field in
                try field.column.defaultValue.map {
                    (field, try sql.rows("SELECT \($0)").next()?.values[0] ?? .null, nil)
                }
            }
        // The id may be SQLite's to choose, so the row comes first and its values afterwards.
        guard
            let id = try insert(plain + all.map { ($0.field.column.name, $0.value == .null ? .null : .blob(Data())) }),
            !all.isEmpty
        else { return }
        let sealed = try all.flatMap { try seal($0.value, sortKey: $0.sortKey, for: $0.field, row: id, isNew: true) }
        try table.schema.withoutTriggers(in: sql) { try update(id, sealed) }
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
        let list =
            "(\(values.map { sqlIdentifier($0.column) }.joined(separator: ", "))) VALUES (\(values.map { _ in "?" }.joined(separator: ", ")))"
        return try sql.withStatement(
            "INSERT INTO \(target) \(values.isEmpty ? "DEFAULT VALUES" : list) RETURNING \(table.rowKey.list)"
        ) { insert in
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
        let list = values.enumerated().map { "\(sqlIdentifier($1.column)) = ?\($0 + 1)" }.joined(separator: ", ")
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
    private func seal(_ value: SQLValue, sortKey: String?, for field: EncryptedColumn, row: RowID, isNew: Bool) throws
        -> [Assignment]
    {
        let value = try table.schema.coerce(value, to: field.column, in: sql)
        let outcome = try policy.apply(toField: field.entry.spec.name, hasStoredValue: !isNew) {
            try Plain.lending(value) { try field.core.seal($0?.sorted(by: sortKey), row: row) }
        }
        guard let sealed = outcome ?? (isNew ? .null : nil) else { return [] }
        // SQLite sees only ciphertext, and ON CONFLICT REPLACE would store a default in the clear.
        let needsBlob = table.schema.isStrict && field.column.type.isSQLName("BLOB")
        guard sealed.ciphertext == nil ? !field.column.isRequired : !needsBlob || Data(sqlValue: value) != nil else {
            throw AtRestError(
                .constraintViolated,
                "\(quoted(field.column.name)) takes \(sealed.ciphertext == nil ? "no NULL" : "only blobs")")
        }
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

    /// Under every key version. This row is left out, since a new one holds only a placeholder so far.
    private func requireUnique(_ value: SQLValue, in field: EncryptedColumn, row: RowID) throws {
        let query = try Plain.lending(value) { try FieldQuery(.exact, $0, in: field.core) }
        let tokens = (field.hasTokens ? query.exactTokens : nil)?.map(String.init).joined(separator: ", ")
        let narrowing =
            tokens.map { _ in " AND \(field.entry.name(of: .exact)) IN (SELECT value FROM json_each(?1))" } ?? ""
        try field.forEachValue(in: sql, where: "NOT (\(field.rowKey.equals(from: 2)))" + narrowing) { select in
            try select.bind(.text("[\(tokens ?? "")]"), to: 1)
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
