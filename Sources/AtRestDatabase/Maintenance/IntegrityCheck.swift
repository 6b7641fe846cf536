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
        let whole = try findings(of: "integrity_check")
        if case .success([]) = whole { return }
        // Only the check of the whole database sees pages that are unused, or used twice.
        problems = Self.lines(of: ((try? whole.get()) ?? []).filter(Self.isAboutPages))
        if !problems.isEmpty { return }

        let tables = try strings("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        for table in ["sqlite_master"] + tables { try check(table: table) }
        for table in try strings("SELECT name FROM sqlite_master WHERE type = 'table' AND NOT ifnull(rootpage, 0)") {
            try check(virtualTable: table)
        }
    }

    private mutating func check(table: String) throws {
        let definitions = try strings("SELECT sql FROM sqlite_master WHERE tbl_name = ?", table).joined()
        let outcome = try findings(of: "integrity_check(\(sqlIdentifier(table)))")
        let reason: String
        if let collation = connection.missingCollations.first(mentionedIn: definitions) {
            if case .success([]) = outcome { return }
            reason = "they need the collation \(quoted(collation))"
        } else {
            switch outcome {
            case .success(let found): return try classify(Self.lines(of: found), of: table)
            case .failure(let error): reason = error.message
            }
        }
        unchecked.append("the indexes and constraints of the table \(quoted(table)): \(reason)")
        try connection.execute("PRAGMA ignore_check_constraints = ON")
        let structure = try findings(of: "quick_check(\(sqlIdentifier(table)))")
        try connection.execute("PRAGMA ignore_check_constraints = OFF")
        problems += Self.lines(of: (try? structure.get()) ?? [])
    }

    private mutating func classify(_ lines: [String], of table: String) throws {
        var rest = lines
        for index in try computedIndexes(of: table) {
            let count = rest.count
            rest.removeAll { $0.hasSuffix("index " + index) || $0.hasPrefix("index \(index) ") }
            if rest.count < count {
                unchecked.append(
                    "the index \(quoted(index)): it holds other values than are computed now, which REINDEX mends")
            }
        }
        problems += rest
    }

    /// Its content is in ordinary tables, which have been checked. SQLite looks at it from 3.44 on.
    private mutating func check(virtualTable table: String) throws {
        let reason: String? =
            switch try findings(of: "integrity_check(\(sqlIdentifier(table)))") {
            case .success(let found): found.first?.escapingControls
            case .failure(let error): error.message
            }
        if let reason { unchecked.append("the virtual table \(quoted(table)): \(reason)") }
    }

    /// Those over an expression, a generated column or a collation that is not SQLite's, or whose condition has a call.
    private func computedIndexes(of table: String) throws -> [String] {
        try strings(
            """
            SELECT DISTINCT i.name FROM pragma_index_list(?1) i, pragma_index_xinfo(i.name) c
            WHERE c.cid = -2 OR upper(c.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')
                OR c.cid IN (SELECT cid FROM pragma_table_xinfo(?1) WHERE hidden = 2)
                OR i.name IN (SELECT name FROM sqlite_master WHERE i.partial AND sql LIKE '%where%(%')
            """, table)
    }

    /// A failure when SQLite lacks something that the check needs.
    private func findings(of pragma: String) throws -> Result<[String], AtRestError> {
        do {
            return .success(try strings("PRAGMA main." + pragma).filter { $0 != "ok" })
        } catch let error as AtRestError where error.code == .invalidArgument {
            return .failure(error)
        }
    }

    private func strings(_ sql: String, _ argument: String? = nil) throws -> [String] {
        let values = try argument.map { try connection.column(sql, $0) } ?? connection.column(sql)
        return values.compactMap(String.init(sqlValue:))
    }

    private static func isAboutPages(_ finding: String) -> Bool { finding.hasPrefix("*** in database") }

    private static func lines(of findings: [String]) -> [String] {
        findings.flatMap { $0.split(separator: "\n") }.map(String.init)
    }
}
