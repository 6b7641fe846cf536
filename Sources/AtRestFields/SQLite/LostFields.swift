import AtRestCore
import AtRestDatabase

/// Fields that the ledger records, and whose columns are nowhere to be seen, as after a table was made again under other
/// names. An empty column cannot show that it is such a field's, so nothing is put until each has been accounted for.
extension FieldTransaction {
    func requireNoLostField() throws {
        // One that was being decrypted is meant to be plain.
        guard let entry = try layout().lost.first(where: { $0.phase != .decrypting }) else { return }
        throw AtRestError(
            .damaged,
            "the field \(quoted(entry.spec.name)) was in the column \(quoted(entry.column)) of \(quoted(entry.table)), "
                + "which is gone, so its values could now be stored in the clear",
            hint: "encrypt the column that has taken its place; if it is still lost, decrypt it to forget it")
    }

    /// A table is also made again by renaming it first. The field then follows the old table, and the new one is plain.
    func requireNoLookalike(among columns: some Collection<String>, of table: String) throws {
        for entry in try layout().displaced {
            guard entry.table.isSQLName(table), columns.contains(where: entry.column.isSQLName) else { continue }
            throw AtRestError(
                .damaged,
                "the field \(quoted(entry.spec.name)) was in the column \(quoted(entry.column)) of \(quoted(entry.table)), "
                    + "which has been renamed, and a plain column has taken that name",
                hint: "drop the old one, or encrypt the new one; if it is meant to be plain, rotate the fields")
        }
    }

    /// The name of the lost field that was last seen in that column.
    package func lostFieldName(lastIn column: String, of table: String) throws -> String? {
        try layout().lost.first { $0.table.isSQLName(table) && $0.column.isSQLName(column) }?.spec.name
    }

    /// The lost field that a plain column has most likely taken the place of.
    func lostField(replacedBy column: TableSchema.Column, in table: TableSchema) throws -> Ledger.Entry? {
        let lost = try layout().lost
        if let owner = try lost.first(where: { try holdsValues(of: $0, column, in: table) }) { return owner }
        // With no value to go by, only a field that has none anywhere else can be given a new column.
        let homeless = try lost.filter { try place(ofValuesOf: $0) == nil }
        let sameTable = homeless.filter { $0.table.isSQLName(table.name) }
        let sameColumn = homeless.filter { $0.column.isSQLName(column.name) }
        if let same = sameTable.first(where: { $0.column.isSQLName(column.name) }) { return same }
        // A wrong guess would let the real column be written in the clear.
        let candidates = sameTable + sameColumn
        return candidates.count == 1 ? candidates.first : nil
    }

    /// Drops the record of a lost field, unless it is all that can open values which have only moved.
    func forgetLostField(named name: String) throws {
        var ledger = try layout().ledger
        guard let entry = try layout().lost.first(where: { $0.spec.name == name }) else { return }
        if let place = try place(ofValuesOf: entry) {
            throw AtRestError(
                .invalidArgument, "the values of \(quoted(name)) have moved to \(quoted(place))",
                hint: "encrypt that column to take them back in, and then decrypt it; or delete them")
        }
        ledger.fields.removeAll { $0.id == entry.id }
        try save(ledger)
    }

    private func place(ofValuesOf entry: Ledger.Entry) throws -> String? {
        let names = try connection.all(
            String.self,
            "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*' AND name != ?",
            [Ledger.table])
        for name in names {
            let table = try TableSchema(named: name, in: connection)
            if let column = try table.columns.first(where: { try holdsValues(of: entry, $0, in: table) }) {
                return table.name + "." + column.name
            }
        }
        return nil
    }

    private func holdsValues(of lost: Ledger.Entry, _ column: TableSchema.Column, in table: TableSchema) throws -> Bool
    {
        var entry = lost
        entry.column = column.name
        let core = FieldCore(entry.spec, keys: database.keys)
        for key in table.uniqueKeys {
            let field = try EncryptedColumn(entry, core: core, table: table, rowKey: key, hasMarker: false)
            guard try field.hasSealedValue(in: connection) else { return false }
            if try field.opensAnyValue(in: connection) { return true }
        }
        return false
    }
}
