import AtRestCore

/// Builds a new database from the schema and the rows on a damaged one's authentic pages.
///
/// Everything goes in through SQL, so the result is sound whatever the old pages say of each other.
final class DatabaseSalvage {
    /// Before the others, since their statements refer to this one.
    private let draft: Connection
    private let walker: TreeWalker
    private let schema: FoundSchema
    private var lostAndFound: LostAndFound?
    private var trees: [SalvagedTree] = []
    private var report = DatabaseSalvageReport()
    private var hasUnplacedPage: Bool = false

    /// `draft` is empty.
    init(of image: DatabaseImage, into draft: Connection, job: Job) throws {
        self.draft = draft
        walker = try TreeWalker(image, job: job)
        schema = try FoundSchema(reading: walker)
    }

    func run() throws -> DatabaseSalvageReport {
        try begin()
        defer {
            trees = []
            lostAndFound = nil
        }
        try createTables()
        // The counters first, so that rows with AUTOINCREMENT find them.
        let counters = trees.filter { $0.entry.name == "sqlite_sequence" }
        for tree in counters + trees.filter({ $0.entry.name != "sqlite_sequence" }) { try copy(tree) }
        for orphan in try walker.findOrphans() { try place(orphan) }

        let isEveryPagePlaced = !walker.hasUnexplainedLoss && !hasUnplacedPage
        report.tables = trees.compactMap { $0.report(isEveryPagePlaced: isEveryPagePlaced) }
        try createAll("index")
        try createAll("view")
        try addVirtualTables()
        try createAll("trigger")
        try draft.execute("COMMIT")
        if walker.image.header?.isInWALMode == true { try draft.execute("PRAGMA journal_mode = WAL") }
        noteWhatElseIsLost()
        try noteBrokenReferences()
        return report
    }

    private func begin() throws {
        let header = walker.image.header
        draft.allowWritingInternals()
        // The file is synced once, before it takes its name.
        try draft.execute(
            """
            PRAGMA encoding = '\(schema.encoding.name)'; PRAGMA auto_vacuum = \(header?.autoVacuum ?? 0);
            PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
            PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON; BEGIN IMMEDIATE;
            PRAGMA user_version = \(header?.userVersion ?? 0); PRAGMA application_id = \(header?.applicationID ?? 0)
            """)
        let names = Set(schema.entries.map { $0.name.lowercased() })
        lostAndFound = LostAndFound(on: draft, avoiding: names, from: schema.encoding)
    }

    private func createTables() throws {
        let stored = schema.entries.filter { $0.root != 0 }
        for entry in stored where entry.type == "table" && !entry.name.hasPrefix("sqlite_") { try create(entry) }
        let made = try draft.column("SELECT name FROM sqlite_master WHERE type = 'table'")
        for entry in stored {
            let fate: SalvagedTree.Fate
            if made.contains(.text(entry.name)) {
                fate = .copied(try TableWriter(table: entry.name, on: draft, from: schema.encoding))
            } else if entry.type == "index" || entry.name.hasPrefix("sqlite_") {
                fate = .derived
            } else {
                fate = .homeless
            }
            trees.append(SalvagedTree(entry, fate: fate))
        }
    }

    private func copy(_ tree: SalvagedTree) throws {
        if tree.isDerived {
            tree.losses = try walker.passOver(treeAt: tree.entry.root)
        } else {
            tree.losses = try walker.walk(from: tree.entry.root) { try insert($0, into: tree) }
        }
    }

    private func insert(_ row: StoredRow, into tree: SalvagedTree) throws {
        if try tree.writer?.insert(row) != true { try lostAndFound?.insert(row, root: tree.entry.root) }
    }

    /// A page goes to a table only when no other could have had it, since a row in the wrong table is a wrong row.
    private func place(_ orphan: TreeWalker.Orphan) throws {
        var losses = TreeWalker.Losses()
        let rows = try walker.rows(onPage: orphan.number, losses: &losses)
        // Otherwise it may be the page of an unknown table, or a free one with rows that were deleted.
        let mustHaveOwner = schema.isWhole && walker.knowsFreePages
        let owners = mustHaveOwner && !rows.isEmpty ? trees.filter { $0.mayOwn(rows) } : []
        if !owners.isEmpty, owners.allSatisfy(\.isDerived) { return }
        guard owners.count == 1 else {
            hasUnplacedPage = hasUnplacedPage || !rows.isEmpty || !losses.isEmpty
            for row in rows { try lostAndFound?.insert(row, root: orphan.root) }
            return
        }
        owners[0].noteAdoption(of: rows, losses: losses)
        for row in rows { try insert(row, into: owners[0]) }
    }

    private func createAll(_ type: String) throws {
        for entry in schema.entries where entry.type == type { try create(entry) }
    }

    private func create(_ entry: FoundSchema.Entry) throws {
        guard let sql = entry.sql else { return }
        do {
            try draft.column(sql)
        } catch let error as AtRestError where error.isAboutSQL {
            report.otherLosses.append(
                "the \(entry.type) \(quoted(entry.name)) could not be made again: \(error.message)")
        }
    }

    private func addVirtualTables() throws {
        let virtualTables = VirtualTables(connection: draft)
        let damagedTables = report.tables.filter { !$0.isComplete }.map(\.name)
        for entry in schema.entries where entry.isVirtualTable {
            if VirtualTables.isDamagedRTree(entry, damagedTables: damagedTables), try virtualTables.startAfresh(entry) {
                report.otherLosses.append(
                    "the R-tree \(quoted(entry.name)) is empty now, and its old tables' names start with lost_and_found_"
                )
                continue
            }
            guard VirtualTables.needsRebuilding(entry, damagedTables: damagedTables) else {
                try virtualTables.add(entry)
                continue
            }
            do {
                try virtualTables.rebuild(entry)
                let indexTables = VirtualTables.indexTables(behind: entry)
                report.tables.removeAll { indexTables.contains($0.name) }
            } catch let error as AtRestError where error.isAboutSQL {
                try virtualTables.add(entry)
                report.notes.append("the full-text index \(quoted(entry.name)) must be built again: \(error.message)")
            }
        }
    }

    /// An app's next migration may well check them, and stop.
    private func noteBrokenReferences() throws {
        guard !report.isComplete else { return }
        for table in report.tables.map(\.name) {
            do {
                guard try !draft.column("SELECT 1 FROM pragma_foreign_key_check(?) LIMIT 1", table).isEmpty else {
                    continue
                }
                report.notes.append(
                    "the table \(quoted(table)) refers to lost rows, which PRAGMA foreign_key_check lists")
            } catch let error as AtRestError where error.isAboutSQL {
                // Its foreign keys cannot be checked, and so never have been.
            }
        }
    }

    private func noteWhatElseIsLost() {
        report.lostPageCount = walker.lostPageCount
        if walker.image.header == nil {
            report.otherLosses.append(
                "page 1 is lost, with user_version, application_id and any of the schema that it held")
        } else if !schema.isWhole {
            report.otherLosses.append("a part of the schema is lost")
        }
        if let damage = walker.image.committed?.damage { report.otherLosses.append(damage) }
        if let doubt = walker.image.committed?.doubt { report.notes.append(doubt) }
        if let lostAndFound, lostAndFound.rowCount > 0 {
            report.lostAndFoundTable = lostAndFound.name
            report.otherLosses.append(
                "the rows that could not be put in their own tables are in \(lostAndFound.name): \(lostAndFound.rowCount)"
            )
        }
        for collation in draft.missingCollations.names.sorted() {
            report.notes.append("the indexes that use the collation \(quoted(collation)) need a REINDEX by the app")
        }
    }
}
