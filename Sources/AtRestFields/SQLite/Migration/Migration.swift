import AtRestCore
import AtRestDatabase
import Foundation

/// Runs steps. Each transaction goes by the ledger as it is then, so a kill or a second process does no harm.
struct Migration {
    let database: FieldDatabase
    let job: Job

    func run(_ steps: [FieldMigrationStep]) throws {
        while true {
            let done = try read { try $0.layout().ledger.steps }
            try StepRecord.check(done, areStartOf: steps.map(\.record))
            guard let step = steps.dropFirst(done.count).first else { break }
            try perform(step, number: done.count)
            try write { transaction in
                var ledger = try transaction.layout().ledger
                if ledger.steps.count == done.count { ledger.steps.append(step.record) }
                try transaction.save(ledger)
            }
        }
        for name in try fieldNames() { try settle(name) }
        try purge()
    }

    func run(alone step: FieldMigrationStep) throws {
        try perform(step, number: nil)
        try purge()
    }

    private func perform(_ step: FieldMigrationStep, number: Int?) throws {
        if case .encrypt(_, _, _, let spec, let source?) = step.action {
            database.imports.withValue { $0[spec.name] = source }
        }
        try write { transaction in
            let layout = try transaction.layout()
            // Another process may have gone on to later steps, which this one must not undo.
            guard number ?? layout.ledger.steps.count == layout.ledger.steps.count else { return }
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
                ledger.needsPurge = !ledger.fields.isEmpty || ledger.needsPurge
                try transaction.save(ledger)
            }
        }
        for name in try step.record.field.map({ [$0] }) ?? fieldNames() {
            try settle(name)
            if case .rotate = step.action { try rewrite(name, rotating: true) }
        }
    }

    /// Does whatever a field's entry says is not done.
    private func settle(_ name: String) throws {
        while let work = try read({ try $0.layout().field(named: name).flatMap(Work.init) }) {
            guard work != .rewrite else {
                try rewrite(name, rotating: false)
                continue
            }
            try write { transaction in
                guard let field = try transaction.layout().field(named: name), try Work(field) == work else { return }
                try work == .mend
                    ? transaction.beginReindexing(field, as: field.entry.spec)
                    : transaction.buildRanks(of: field, job: job)
            }
        }
    }

    private func rewrite(_ name: String, rotating: Bool) throws {
        var cursor: RowID? = nil
        var isFirst: Bool = true
        var isDone: Bool = false
        while !isDone {
            (cursor, isDone) = try write { transaction in
                guard let field = try transaction.layout().field(named: name), case let work = try Work(field),
                    work != .mend,
                    rotating || work == .rewrite
                else { return (nil, true) }
                let rewriter = RowRewriter(field: field, rotates: rotating, sql: transaction.connection)
                if isFirst { try job.begin(total: rewriter.remaining()) }
                if let next = try rewriter.rewrite(after: cursor, job: job) { return (next, false) }
                // Others may have written behind the cursor, so only a look at the whole table ends it.
                guard try cursor == nil || rewriter.rewrite(after: nil, job: job) == nil else { return (nil, false) }
                if work == .rewrite {
                    try field.entry.phase == .decrypting
                        ? transaction.finishDecrypting(field) : transaction.finishEncrypting(field)
                }
                return (nil, true)
            }
            isFirst = false
            // A writer that is waiting would otherwise never find the lock free.
            if !isDone { Thread.sleep(forTimeInterval: 0.005) }
        }
    }

    /// Earlier writers have left old values in free pages and in the unused parts of others, which only a VACUUM clears.
    private func purge() throws {
        let before = try read { try $0.layout().ledger }
        guard before.needsPurge else { return }
        // VACUUM gives new rowids to a table with no index, which breaks a full-text index over it. An empty index stops that.
        let keeper = TableSchema.prefix + "rowids_"
        try write { transaction in
            let bare = """
                SELECT t.name, (SELECT name FROM pragma_table_info(t.name)) FROM pragma_table_list t
                WHERE schema = 'main' AND type IN ('table', 'shadow') AND t.name NOT LIKE 'sqlite_%' AND t.name != ?
                AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) UNION ALL SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
                """
            for table in Array(try transaction.connection.rows(bare, [Ledger.table])) {
                let name = sqlIdentifier(try table.value(at: 0))
                let column = sqlIdentifier(try table.value(at: 1))
                try transaction.connection.execute(
                    "CREATE INDEX \(keeper + Crypto.randomData(count: 8).hexDigits) ON \(name)(\(column)) WHERE 0")
            }
        }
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
            for index in try transaction.connection.all(
                String.self, "SELECT name FROM sqlite_master WHERE type = 'index' AND name GLOB ?", [keeper + "*"])
            {
                try transaction.connection.execute("DROP INDEX \(sqlIdentifier(index))")
            }
            ledger.needsPurge = false
            try transaction.save(ledger)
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

private enum Work {
    case mend, rewrite, rank

    init?(_ field: EncryptedColumn) throws {
        let entry = field.entry
        if entry.phase != .decrypting, !field.isWhole || entry.tokens ?? TextFolding.version != TextFolding.version {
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
