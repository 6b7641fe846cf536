import AtRestCore
import AtRestDatabase

extension Ledger.Entry {
    var triggerName: String { marker + "_null" }
}

extension EncryptedColumn {
    /// So that plain SQL can clear a value, and leave no token or place in the order behind. Nil when there is neither.
    func triggerDefinition(for entry: Ledger.Entry) -> String? {
        let names = entry.attributes.map(entry.name)
        guard !names.isEmpty else { return nil }
        let hasAny = names.map { "new.\($0) NOT NULL" }.joined(separator: " OR ")
        let clearAll = names.map { $0 + " = NULL" }.joined(separator: ", ")
        let comparisons = zip(rowKey.terms, rowKey.names).map { term, name in "\(term) = new.\(sqlIdentifier(name))" }
        let isThisRow = comparisons.joined(separator: " AND ")
        return """
            CREATE TRIGGER \(entry.triggerName) AFTER UPDATE OF \(sqlName) ON \(table.sqlName)
            WHEN new.\(sqlName) ISNULL AND (\(hasAny))
            BEGIN UPDATE \(table.sqlName) SET \(clearAll) WHERE \(isThisRow); END
            """
    }

    /// With `legacy_alter_table` on, as on Apple's systems, renaming the table leaves its old name in the trigger.
    func hasStaleTrigger(in sql: SQLTransaction) throws -> Bool {
        let lookUp = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name = ?"
        guard isWhole, let definition = try sql.first(String.self, lookUp, [entry.triggerName]) else { return false }
        return !definition.contains("BEGIN UPDATE \(table.sqlName) SET")
    }
}

extension FieldTransaction {
    /// Until then, every update of such a field would fail. A layout that cannot be read is left to whoever needs it.
    func mendStaleTriggers() throws {
        guard let stale = try? layout().withStaleTriggers, !stale.isEmpty else { return }
        try withSQL { sql in
            for field in stale {
                try sql.execute("DROP TRIGGER \(field.entry.triggerName)")
                if let definition = field.triggerDefinition(for: field.entry) { try sql.execute(definition) }
            }
        }
    }
}
