import Foundation

/// Merges the rows of a catalog's tables and of their spares, on whichever pages they are, into empty tables.
struct CatalogGathering {
    struct Outcome {
        /// Whether no row can be missing or out of date.
        var isWhole: Bool = true
        /// Whether there are tables or columns from a later release, which have not been gathered.
        var hasUnknownParts: Bool = false
        var lostPageCount: Int64 = 0
    }

    private let image: DatabaseImage
    private let sql: any CatalogSQL
    private let job: Job
    /// Also by the names of their spares.
    private var layouts: [String: TableLayout] = [:]

    init(from image: DatabaseImage, into sql: any CatalogSQL, job: Job) {
        self.image = image
        self.sql = sql
        self.job = job
        for layout in Tables.layouts {
            layouts[layout.name] = layout
            layouts[layout.spareName] = layout
        }
    }

    func run(hasBytes: (String) throws -> Bool) throws -> Outcome {
        var outcome = Outcome()
        let merging = layouts.mapValues(\.merging)
        // By table, each row once, and once more if its two copies differ.
        var versionCounts: [String: Int] = [:]
        let survey = try forEachRow(noting: &outcome) { layout, values in
            versionCounts[layout.name, default: 0] += try sql.change(merging[layout.name] ?? layout.merging, values)
        }
        outcome.lostPageCount = survey.lostPageCount

        for layout in Tables.layouts where layout.hasSpare {
            let rowCount = try layout.rowCount(in: sql)
            let hasConflict = versionCounts[layout.name, default: 0] > rowCount
            if hasConflict || !Self.hasAllRows(of: layout, count: rowCount, in: survey) { outcome.isWhole = false }
            if hasConflict, layout.name == FileTable.layout.name { try preferFiles(where: hasBytes) }
        }
        return outcome
    }

    private static func hasAllRows(of layout: TableLayout, count: Int, in survey: RowSurvey) -> Bool {
        let wholeCopies = [layout.name, layout.spareName].compactMap { survey.wholeTables[$0] }
        guard wholeCopies.isEmpty else { return wholeCopies.allSatisfy { $0 == count } }
        // A catalog from an earlier release lacks a table.
        if survey.isSchemaWhole, !survey.tableNames.contains(layout.name) { return true }
        // With the schema gone, the only sign that all is there is that no other page has gone.
        return !survey.isSchemaWhole && survey.lostPageCount == 1 && survey.treeCount >= Tables.layouts.count
    }

    /// Of two rows for one name, the older one's file has been swept.
    private func preferFiles(where hasBytes: (String) throws -> Bool) throws {
        var ignored = Outcome()
        _ = try forEachRow(noting: &ignored) { layout, values in
            guard layout.name == FileTable.layout.name, let id = String(sqlValue: values[1]), try hasBytes(id) else {
                return
            }
            try sql.change(layout.replacing, values)
        }
    }

    private func forEachRow(noting outcome: inout Outcome, _ body: (TableLayout, [SQLValue]) throws -> Void) throws
        -> RowSurvey
    {
        try image.forEachRow(job: job) { table, hasRowID, values in
            let layout = table == nil ? Self.layout(fitting: values, hasRowID: hasRowID) : table.flatMap { layouts[$0] }
            if table != nil, values.count != layout?.columns.count { outcome.hasUnknownParts = true }
            guard let layout, values.count >= layout.columns.count else { return }
            // The tables that are being filled have no spares.
            if layout.name == FeatureTable.layout.name, values[0] == .text(VaultFolder.secondCopies) { return }
            try body(layout, Array(values.prefix(layout.columns.count)))
        }
    }

    private static func layout(fitting values: [SQLValue], hasRowID: Bool) -> TableLayout? {
        let fitting = Tables.layouts.filter { $0.fits(values, hasRowID: hasRowID) }
        guard fitting.count > 1 else { return fitting.first }
        // These two have the same shape.
        let isID = String(sqlValue: values[0]).flatMap(Data.init(hexDigits:))?.count == 16
        return isID ? ReceiptTable.layout : FeatureTable.layout
    }
}
