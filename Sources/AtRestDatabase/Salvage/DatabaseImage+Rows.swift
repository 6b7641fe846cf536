import AtRestCore

/// How much of a database `DatabaseImage.forEachRow` could read.
package struct RowSurvey {
    package fileprivate(set) var lostPageCount: Int64 = 0
    package fileprivate(set) var isSchemaWhole: Bool = false
    /// The tables that the schema names.
    package fileprivate(set) var tableNames: Set<String> = []
    /// Of each table that has lost none, how many rows it has.
    package fileprivate(set) var wholeTables: [String: Int] = [:]
    /// How many tables and indexes were found, with or without a name.
    package fileprivate(set) var treeCount: Int = 0
}

extension DatabaseImage {
    /// Calls `body` with every row on a page that is authentic, for an owner that knows its rows by their shape.
    ///
    /// `table` is nil for a row that no table leads to. That may also be an entry of an index.
    package func forEachRow(job: Job, _ body: (_ table: String?, _ hasRowID: Bool, [SQLValue]) throws -> Void) throws
        -> RowSurvey
    {
        let walker = try TreeWalker(self, job: Job(parent: job))
        let schema = try FoundSchema(reading: walker)
        func pass(_ row: StoredRow, of table: String?) throws {
            try body(table, row.rowID != nil, row.values.map { $0.sqlValue(in: schema.encoding) })
        }
        var survey = RowSurvey()
        for entry in schema.entries where entry.root != 0 {
            survey.treeCount += 1
            guard entry.type == "table" else {
                _ = try walker.passOver(treeAt: entry.root)
                continue
            }
            survey.tableNames.insert(entry.name)
            var count = 0
            let losses = try walker.walk(from: entry.root) { row in
                count += 1
                try pass(row, of: entry.name)
            }
            if losses.isEmpty { survey.wholeTables[entry.name] = count }
        }

        let orphans = try walker.findOrphans()
        var losses = TreeWalker.Losses()
        for orphan in orphans {
            try job.checkCancellation()
            for row in try walker.rows(onPage: orphan.number, losses: &losses) { try pass(row, of: nil) }
        }
        survey.treeCount += Set(orphans.map(\.root)).count
        survey.lostPageCount = walker.lostPageCount
        survey.isSchemaWhole = schema.isWhole
        return survey
    }
}
