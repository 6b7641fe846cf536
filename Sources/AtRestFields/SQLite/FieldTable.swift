import AtRestCore
import AtRestDatabase

/// A table with its encrypted columns.
final class FieldTable {
    let schema: TableSchema
    let fields: [EncryptedColumn]
    /// The table's own, without ours.
    let columns: [(column: TableSchema.Column, field: EncryptedColumn?)]
    let names: [String]
    let rowKey: RowKey
    /// Selects `columns`, and then the row's key.
    let selection: String

    init(_ schema: TableSchema, fields: [EncryptedColumn]) throws {
        guard let key = fields.first?.rowKey ?? schema.primaryKey ?? schema.rowid else {
            throw AtRestError(.invalidArgument, "the rows of \(quoted(schema.name)) cannot be told apart")
        }
        self.schema = schema
        self.fields = fields
        rowKey = key
        columns = schema.columns.filter { column in !fields.contains { column.name.hasPrefix($0.entry.marker) } }
            .map { column in (column, fields.first { $0.column.name.isSQLName(column.name) }) }
        names = columns.map(\.column.name)
        selection = "SELECT \(names.map(sqlIdentifier).joined(separator: ", ")), \(key.list) FROM \(schema.sqlName)"
    }

    func column(named name: String) throws -> (column: TableSchema.Column, field: EncryptedColumn?) {
        guard let found = columns.first(where: { $0.column.name.isSQLName(name) }) else {
            throw AtRestError(.notFound, "the table \(quoted(schema.name)) has no column \(quoted(name))")
        }
        return found
    }
}
