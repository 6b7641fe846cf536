import AtRestCore

/// SQLite's integrity check, with damage told apart from what depends on the app's own code.
///
/// An index that lacks a row is damage, as after an older page was put back. It is not where the index's content comes
/// from a collation, a function or a tokenizer, since those can be missing here, or have changed.
struct IntegrityCheck {
    private let connection: Connection
    /// What is damaged.
    private(set) var problems: [String] = []
    /// What could not be checked, or is only out of date.
    private(set) var unchecked: [String] = []

    /// The connection should tolerate missing collations.
    init(of connection: Connection) throws {
        self.connection = connection
        var whole = try run("integrity_check")
        if whole.isClean { return }
        if !whole.hasStarted { whole = try runLightly("quick_check") }
        // Only the check of the whole database sees pages that are unused, or used twice. It does that first.
        problems = whole.linesAboutPages
        if !problems.isEmpty { return }
        if !whole.hasStarted, let failure = whole.failure {
            unchecked.append("whether each page is used once: \(failure)")
        }

        let tables = try strings("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        for table in ["sqlite_master"] + tables { try check(table: table) }
        for table in try strings("SELECT name FROM sqlite_master WHERE type = 'table' AND NOT ifnull(rootpage, 0)") {
            // Its content is in ordinary tables, which have been checked. SQLite looks at it from 3.44 on.
            let outcome = try run("integrity_check(\(sqlIdentifier(table)))")
            guard let reason = outcome.failure ?? outcome.lines.first?.escapingControls else { continue }
            unchecked.append("the virtual table \(quoted(table)): \(reason)")
        }
    }

    private mutating func check(table: String) throws {
        let outcome = try run("integrity_check(\(sqlIdentifier(table)))")
        if outcome.isClean { return }
        let definitions = try strings("SELECT sql FROM sqlite_master WHERE tbl_name = ?", table).joined(separator: " ")
        let collation = connection.missingCollations.first(usedIn: definitions)

        var lines = outcome.lines
        var staleIndexes: [String] = []
        for index in try computedIndexes(of: table) {
            let count = lines.count
            lines.removeAll { $0.hasSuffix("index " + index) || $0.hasPrefix("index \(index) ") }
            if lines.count < count { staleIndexes.append(index) }
        }
        if collation != nil {
            // A stand-in decides comparisons at random. Of what is left, only an ordinary index or a page says anything.
            lines = lines.filter { $0.contains(" index ") } + outcome.linesAboutPages
        }
        problems += lines

        guard let reason = collation.map({ "they need the collation \(quoted($0))" }) ?? outcome.failure else {
            for index in staleIndexes {
                unchecked.append(
                    "the index \(quoted(index)): it holds other values than are computed now, which REINDEX mends")
            }
            return
        }
        unchecked.append("the indexes and constraints of the table \(quoted(table)): \(reason)")
        guard !outcome.hasStarted else { return }
        problems += try runLightly("quick_check(\(sqlIdentifier(table)))").linesAboutPages
    }

    /// Those over an expression, a generated column or a collation that is not SQLite's, or with a condition that may
    /// depend on one.
    private func computedIndexes(of table: String) throws -> [String] {
        var indexes = try strings(
            """
            SELECT DISTINCT i.name FROM pragma_index_list(?1) i, pragma_index_xinfo(i.name) c
            WHERE c.cid = -2 OR upper(c.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')
                OR c.cid IN (SELECT cid FROM pragma_table_xinfo(?1) WHERE hidden = 2)
            """, table)
        let tableDefinition = try strings("SELECT sql FROM sqlite_master WHERE name = ?", table).joined()
        let call = #"(?is)\bwhere\b.*\b(?!(where|in|and|or|not|is|between)\b)\w+\s*\("#
        for index in try strings("SELECT name FROM pragma_index_list(?) WHERE partial", table) {
            let definition = try strings("SELECT sql FROM sqlite_master WHERE name = ?", index).joined()
            let hasCall = definition.range(of: call, options: .regularExpression) != nil
            if hasCall || connection.missingCollations.first(usedIn: tableDefinition + " " + definition) != nil {
                indexes.append(index)
            }
        }
        return indexes
    }

    /// Without the constraints, which may call the app's functions.
    private func runLightly(_ pragma: String) throws -> Outcome {
        try connection.execute("PRAGMA ignore_check_constraints = ON")
        let outcome = try run(pragma)
        try connection.execute("PRAGMA ignore_check_constraints = OFF")
        return outcome
    }

    private func run(_ pragma: String) throws -> Outcome {
        var outcome = Outcome()
        do {
            let statement = try connection.prepare("PRAGMA main." + pragma)
            outcome.hasStarted = true
            while try statement.step() {
                if case .text(let finding) = statement.value(at: 0), finding != "ok" {
                    outcome.findings.append(finding)
                }
            }
        } catch let error as AtRestError where error.code == .invalidArgument {
            outcome.failure = error.message
        }
        return outcome
    }

    private func strings(_ sql: String, _ argument: String? = nil) throws -> [String] {
        let values = try argument.map { try connection.column(sql, $0) } ?? connection.column(sql)
        return values.compactMap(String.init(sqlValue:))
    }
}

/// What one of SQLite's checks has said.
private struct Outcome {
    var hasStarted: Bool = false
    var findings: [String] = []
    /// Set when it stopped, or did not start, for lack of something that it needs.
    var failure: String?

    var isClean: Bool { findings.isEmpty && failure == nil }
    var lines: [String] { Self.lines(of: findings) }
    var linesAboutPages: [String] { Self.lines(of: findings.filter { $0.hasPrefix("*** in database") }) }

    private static func lines(of findings: [String]) -> [String] {
        findings.flatMap { $0.split(separator: "\n") }.map(String.init)
    }
}
