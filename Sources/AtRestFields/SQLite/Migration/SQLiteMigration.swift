import AtRestCore
import AtRestDatabase
import Foundation

/// Migrates a SQLite file. Each transaction goes by the ledger as it is then, so a kill or a second process does no harm.
struct SQLiteMigration: FieldMigration {
    private static let rowidKeeperPrefix: String = TableSchema.prefix + "rowids_"

    let database: FieldDatabase
    let job: Job

    func record(of step: FieldMigrationStep) -> StepRecord { step.record }

    func finishedSteps() throws -> [StepRecord] { try read { try $0.layout().ledger.steps } }

    func perform(_ step: FieldMigrationStep, number: Int) throws { try perform(step, ifNumbered: number) }

    func markFinished(_ record: StepRecord, number: Int) throws {
        try write { transaction in
            var ledger = try transaction.layout().ledger
            if ledger.steps.count == number { ledger.steps.append(record) }
            try transaction.save(ledger)
        }
    }

    func refreshIndexes(after steps: [FieldMigrationStep]) throws {
        for name in try fieldNames() { try settle(name) }
    }

    /// Runs a step that is in no list, and so is not recorded.
    func run(alone step: FieldMigrationStep) throws {
        try perform(step, ifNumbered: nil)
        try purge()
    }

    private func perform(_ step: FieldMigrationStep, ifNumbered number: Int?) throws {
        if case .encrypt(_, _, _, let spec, let source?) = step.action {
            database.imports.withValue { $0[spec.name] = source }
        }
        try write { transaction in
            let layout = try transaction.layout()
            // Another process may have gone on to later steps, which this one must not undo.
            if let number, number != layout.ledger.steps.count { return }
            switch step.action {
            case .encrypt(let table, let column, let idColumn, let spec, let source):
                try transaction.beginEncrypting(
                    table: table, column: column, idColumn: idColumn, as: spec, from: source)
            case .reindex(let spec):
                guard let field = layout.field(named: spec.name) else {
                    throw AtRestError(.notFound, "the database has no field \(quoted(spec.name))")
                }
                try transaction.beginReindexing(field, as: spec)
            case .decrypt(let name):
                guard let field = layout.field(named: name) else { return try transaction.forgetLostField(named: name) }
                try transaction.beginDecrypting(field)
            case .rotate:
                var ledger = layout.ledger
                if !ledger.fields.isEmpty { ledger.needsPurge = true }
                try transaction.save(ledger)
            }
        }
        let names = try step.record.field.map { [$0] } ?? fieldNames()
        for name in names {
            try settle(name)
            if case .rotate = step.action { try rewrite(name, rotating: true) }
        }
    }

    /// Does whatever a field's entry says is not done.
    private func settle(_ name: String) throws {
        while let work = try pendingWork(of: name) {
            if work == .rewrite {
                try rewrite(name, rotating: false)
                continue
            }
            try write { transaction in
                guard let field = try transaction.layout().field(named: name), try Work(field) == work else { return }
                if work == .mend {
                    try transaction.beginReindexing(field, as: field.entry.spec)
                } else {
                    try transaction.buildRanks(of: field, job: job)
                }
            }
        }
    }

    private func pendingWork(of name: String) throws -> Work? {
        try read { transaction in
            guard let field = try transaction.layout().field(named: name) else { return nil }
            return try Work(field)
        }
    }

    private func rewrite(_ name: String, rotating: Bool) throws {
        var position = Position.start
        while true {
            position = try write { try rewriteBatch(of: name, from: position, rotating: rotating, in: $0) }
            if case .end = position { return }
            // A writer that is waiting would otherwise never find the lock free.
            Thread.sleep(forTimeInterval: 0.005)
        }
    }

    private func rewriteBatch(
        of name: String, from position: Position, rotating: Bool, in transaction: FieldTransaction
    )
        throws -> Position
    {
        guard let field = try transaction.layout().field(named: name) else { return .end }
        let work = try Work(field)
        guard work == .rewrite || (rotating && work != .mend) else { return .end }
        let rewriter = RowRewriter(field: field, rotates: rotating, sql: transaction.connection)
        var cursor: RowID?
        switch position {
        case .start: try job.begin(total: rewriter.remaining())
        case .after(let row): cursor = row
        case .startAgain, .end: break
        }
        if let next = try rewriter.rewrite(after: cursor, job: job) { return .after(next) }
        // Others may have written behind the cursor, so only a look at the whole table ends it.
        if cursor != nil, try rewriter.rewrite(after: nil, job: job) != nil { return .startAgain }
        guard work == .rewrite else { return .end }
        if field.entry.phase == .decrypting {
            try transaction.finishDecrypting(field)
        } else {
            try transaction.finishEncrypting(field)
        }
        return .end
    }

    /// Earlier writers have left old values in free pages and in the unused parts of others, which only a VACUUM clears.
    func purge() throws {
        let before = try read { try $0.layout().ledger }
        guard before.needsPurge else { return }
        try write { try createRowidKeepers(in: $0.connection) }
        try database.connection.run(.none, job: job) { sql in
            try sql.execute("VACUUM")
            guard try sql.first(Int.self, "PRAGMA wal_checkpoint(TRUNCATE)") != 0 else { return }
            throw AtRestError(
                .busy, "the values are done, but a reader keeps old ones in the WAL",
                hint: "end other transactions, and run it again")
        }
        try write { transaction in
            var ledger = try transaction.layout().ledger
            // Otherwise another process has finished a step since, and will purge after it.
            guard ledger.fields == before.fields else { return }
            try dropRowidKeepers(in: transaction.connection)
            ledger.needsPurge = false
            try transaction.save(ledger)
        }
    }

    /// VACUUM gives new rowids to a table with no index, which breaks a full-text index over it. An empty index stops that.
    private func createRowidKeepers(in sql: SQLTransaction) throws {
        let bare = """
            SELECT t.name, (SELECT name FROM pragma_table_info(t.name)) FROM pragma_table_list t
            WHERE schema = 'main' AND type IN ('table', 'shadow') AND t.name NOT GLOB 'sqlite_*' AND t.name != ?
            AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) UNION ALL SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
            """
        for table in Array(try sql.rows(bare, [Ledger.table])) {
            let name = sqlIdentifier(try table.value(at: 0))
            let column = sqlIdentifier(try table.value(at: 1))
            let index = try Self.rowidKeeperPrefix + Crypto.randomData(count: 8).hexDigits
            try sql.execute("CREATE INDEX \(index) ON \(name)(\(column)) WHERE 0")
        }
    }

    private func dropRowidKeepers(in sql: SQLTransaction) throws {
        let query = "SELECT name FROM sqlite_master WHERE type = 'index' AND name GLOB ?"
        for index in try sql.all(String.self, query, [Self.rowidKeeperPrefix + "*"]) {
            try sql.execute("DROP INDEX \(sqlIdentifier(index))")
        }
    }

    private func fieldNames() throws -> [String] { try read { try $0.layout().fields.map(\.entry.spec.name) } }

    private func read<Result>(_ body: (FieldTransaction) throws -> Result) throws -> Result {
        try database.run(.read, job: job, body)
    }

    @discardableResult
    private func write<Result>(_ body: (FieldTransaction) throws -> Result) throws -> Result {
        try database.run(.write, job: job, body)
    }
}

/// How far a pass over a table is.
private enum Position {
    case start, startAgain, end
    case after(RowID)
}

/// What a field's entry says is still to be done.
private enum Work {
    /// Put back the marker index and attributes, or start the tokens again under today's folding.
    case mend
    /// Bring each row's value and tokens to what the entry says.
    case rewrite
    case rank

    init?(_ field: EncryptedColumn) throws {
        let entry = field.entry
        let hasStaleTokens = entry.tokens != nil && entry.tokens != TextFolding.version
        if entry.phase != .decrypting, !field.isWhole || hasStaleTokens {
            self = .mend
        } else if !field.hasTokens {
            self = .rewrite
        } else if try entry.spec.order != nil && !field.hasRanks() {
            self = .rank
        } else {
            return nil
        }
    }
}
