import AtRestCore
import AtRestDatabase

/// What an import adds to the start and the end of encrypting a column.
extension FieldTransaction {
    /// Finds out now what would stop it half way.
    func prepareImport(into field: EncryptedColumn) throws {
        guard field.entry.phase == .importing else { return }
        try connection.execute("SAVEPOINT probe")
        try finishImport(into: field)
        try connection.execute("ROLLBACK TO probe; RELEASE probe")
        try field.forEachValue(in: connection) { value, row, _ in _ = try field.core.seal(value, row: row) }
    }

    func finishImport(into field: EncryptedColumn) throws {
        guard let source = try field.currentImport(), !source.clearedColumns.isEmpty else { return }
        let changes = try clearings(of: source, beside: field).joined(separator: ", ")
        _ = try field.table.withoutTriggers(in: connection) {
            try connection.execute("UPDATE \(field.table.sqlName) SET \(changes)")
        }
    }

    /// An SQL assignment for each of the app's old columns.
    private func clearings(of source: ColumnImport, beside field: EncryptedColumn) throws -> [String] {
        let table = try layout().uncheckedTable(named: field.table.name, in: connection)
        let isReferredTo = """
            SELECT 1 FROM sqlite_master m, pragma_foreign_key_list(m.name) k
            WHERE m.type = 'table' AND k."table" = ? COLLATE NOCASE AND k."to" = ? COLLATE NOCASE
            """
        return try source.clearedColumns.map { name in
            let (column, encrypted) = try table.column(named: name)
            guard encrypted == nil, !column.isInPrimaryKey, !column.isGenerated,
                !(field.rowKey.names + [field.column.name]).contains(where: column.name.isSQLName),
                try connection.first(Int.self, isReferredTo, [table.schema.name, column.name]) == nil
            else {
                throw AtRestError(
                    .invalidArgument,
                    "the column \(quoted(column.name)) cannot be cleared: it is a key, is generated, or is encrypted")
            }
            return "\(sqlIdentifier(column.name)) = \(emptyValue(for: column, in: table.schema))"
        }
    }

    /// As SQL: NULL where that is allowed, and otherwise something that says nothing.
    private func emptyValue(for column: TableSchema.Column, in table: TableSchema) -> String {
        guard column.isRequired else { return "NULL" }
        let isBlob = column.type.uppercased() == "BLOB"
        let isUnique = table.uniqueKeys.contains { $0.names.contains(column.name) }
        if isUnique { return isBlob ? "randomblob(16)" : "random()" }
        return isBlob ? "x''" : "0"
    }
}
