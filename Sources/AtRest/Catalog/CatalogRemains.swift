import Foundation

/// Every row that can still be read from a damaged catalog, from either copy, gathered in a temporary database.
final class CatalogRemains: Sendable {
    /// The catalog's change counter when it was read.
    let counter: UInt32?
    /// Whether no row can be missing or out of date.
    let isWhole: Bool
    /// Whether a catalog that is made from it would have all that the old one had, also of a later release's.
    let canReplaceCatalog: Bool
    let lostPageCount: Int64

    private let scratch: EncryptedDatabase

    init(of image: DatabaseImage, lifecycle: VaultLifecycle, job: Job) throws {
        counter = try image.changeCounter()
        scratch = try .scratch(supervisor: lifecycle)
        var gathering = Gathering()
        isWhole = try scratch.write { transaction in
            try Tables(in: transaction).create()
            return try gathering.run(on: image, into: transaction, job: job)
        }
        canReplaceCatalog = isWhole && !gathering.hasUnknownParts
        lostPageCount = gathering.lostPageCount
    }

    /// For a question that it cannot answer.
    var loss: AtRestError {
        let reason: AtRestError.Reason = lostPageCount > 0 ? .altered : .inconsistent
        let message = "store.db is damaged, and some of its entries may be lost or out of date"
        return .damage(reason, message, hint: "keep the folder, and use Vault.salvage").about(.catalog)
    }

    func read<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try scratch.read { try body(Tables(sql: Reading(transaction: $0, counter: counter))) }
    }

    /// Makes a sound catalog of it.
    func write(to file: DatabaseFile, job: Job) throws {
        try file.openOrCreate().run(.write, job: job) { transaction in
            let tables = Tables(in: transaction)
            try tables.create()
            try scratch.read { source in
                for layout in Tables.layouts { try layout.copyRows(from: source, to: transaction) }
            }
            try tables.upgrade()
        }
    }

    private struct Reading: CatalogSQL {
        let transaction: SQLTransaction
        let counter: UInt32?

        func forEachRow(_ sql: String, _ arguments: Arguments, _ body: (SQLRow) throws -> Void) throws {
            try transaction.forEachRow(sql, arguments, body)
        }

        func change(_ sql: String, _ arguments: Arguments) throws -> Int { try transaction.change(sql, arguments) }
        func changeCounter() -> UInt32? { counter }
    }
}

/// One pass over a catalog's pages.
private struct Gathering {
    private(set) var hasUnknownParts: Bool = false
    private(set) var lostPageCount: Int64 = 0

    /// By table, how many rows were new, or differed from the one that was there.
    private var changeCounts: [String: Int] = [:]
    private let statements: [String: String] = Dictionary(
        uniqueKeysWithValues: Tables.layouts.map { ($0.name, $0.merging) })

    /// Returns whether the result is whole.
    mutating func run(on image: DatabaseImage, into sql: any CatalogSQL, job: Job) throws -> Bool {
        var byName: [String: TableLayout] = [:]
        for layout in Tables.layouts {
            byName[layout.name] = layout
            byName[layout.spareName] = layout
        }
        let survey = try image.forEachRow(job: job) { table, hasRowID, values in
            let layout = table == nil ? Self.layout(fitting: values, hasRowID: hasRowID) : table.flatMap { byName[$0] }
            if table != nil, values.count != layout?.columns.count { hasUnknownParts = true }
            if let layout, values.count >= layout.columns.count { try add(values, to: layout, in: sql) }
        }
        lostPageCount = survey.lostPageCount

        // With the schema gone, the only sign that all is there is that no other page has gone.
        let hasLostOnlySchema =
            !survey.isSchemaWhole && survey.lostPageCount == 1 && survey.treeCount >= Tables.layouts.count
        return try Tables.layouts.filter(\.hasSpare).allSatisfy { layout in
            let count = try layout.rowCount(in: sql)
            let wholeCopies = [layout.name, layout.spareName].compactMap { survey.wholeTables[$0] }
            let areCopiesAlike =
                changeCounts[layout.name, default: 0] == count && wholeCopies.allSatisfy { $0 == count }
            return areCopiesAlike && (hasLostOnlySchema || !wholeCopies.isEmpty)
        }
    }

    private static func layout(fitting values: [SQLValue], hasRowID: Bool) -> TableLayout? {
        let fitting = Tables.layouts.filter { $0.fits(values, hasRowID: hasRowID) }
        guard fitting.count > 1 else { return fitting.first }
        // These two have the same shape.
        let isID = String(sqlValue: values[0]).flatMap(Data.init(hexDigits:))?.count == 16
        return isID ? ReceiptTable.layout : FeatureTable.layout
    }

    private mutating func add(_ values: [SQLValue], to layout: TableLayout, in sql: any CatalogSQL) throws {
        // The temporary database has no spares.
        if layout.name == FeatureTable.layout.name, values[0] == .text(VaultFolder.secondCopies) { return }
        let arguments: CatalogSQL.Arguments = values.prefix(layout.columns.count).map { $0 }
        changeCounts[layout.name, default: 0] += try sql.change(statements[layout.name] ?? layout.merging, arguments)
    }
}
