import AtRestCore
import AtRestDatabase
import Foundation

extension TableSchema {
    /// Throws, and names it, when something in the schema needs the column's plaintext.
    func requireNothingDepends(on column: Column, boundTo key: RowKey, in sql: SQLTransaction) throws {
        var found = try declaredNeeds(of: column, in: sql)
        found += try fullTextIndexes(over: column, in: sql)
        found += try users(of: column, boundTo: key, in: sql)
        found += try cascades(to: key, in: sql)
        if found.isEmpty { found = try mentions(of: column, in: sql) }
        guard !found.isEmpty else { return }
        let causes = Set(found).sorted().joined(separator: " and ")
        throw AtRestError(
            .invalidArgument, "the column \(quoted(column.name)) cannot be encrypted, because of \(causes)",
            hint: "that would stop working on ciphertext, so remove or change it first")
    }

    private func declaredNeeds(of column: Column, in sql: SQLTransaction) throws -> [String] {
        var needs: [String] = []
        if column.isInPrimaryKey { needs.append("the PRIMARY KEY") }
        if column.isGenerated { needs.append("its being a generated column") }
        if isStrict, !["BLOB", "ANY"].contains(column.type.uppercased()) {
            needs.append("its STRICT type \(column.type)")
        }
        let unique =
            #"SELECT i.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE i."unique" AND origin != 'pk' AND c.name = ?"#
        needs += try sql.all(String.self, unique, [name, column.name]).map { "the UNIQUE constraint \(quoted($0))" }
        let foreign = #"SELECT "table" FROM pragma_foreign_key_list(?) WHERE "from" = ? COLLATE NOCASE"#
        needs += try sql.all(String.self, foreign, [name, column.name]).map { "the FOREIGN KEY to \(quoted($0))" }
        return needs
    }

    /// A full-text index over the table holds its words, and names it only in an argument.
    private func fullTextIndexes(over column: Column, in sql: SQLTransaction) throws -> [String] {
        var needs: [String] = []
        let content =
            #"(?i)content\s*=\s*["'`\[]?"# + NSRegularExpression.escapedPattern(for: name) + #"["'`\]]?\s*[,)]"#
        for table in try sql.rows("SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'") {
            let text: String = try table.value(at: 1)
            guard text.range(of: content, options: .regularExpression) != nil,
                try sql.first(
                    Int.self, "SELECT 1 FROM pragma_table_info(?) WHERE name = ? COLLATE NOCASE",
                    [table.values[0], column.name]) != nil
            else { continue }
            needs.append("the full-text index \(quoted(try table.value(at: 0)))")
        }
        return needs
    }

    private func cascades(to key: RowKey, in sql: SQLTransaction) throws -> [String] {
        let query =
            #"SELECT "table" FROM pragma_foreign_key_list(?) WHERE "from" = ? COLLATE NOCASE AND on_update NOT IN ('NO ACTION', 'RESTRICT')"#
        let parents = try key.names.flatMap { try sql.all(String.self, query, [name, $0]) }
        return parents.map { "the FOREIGN KEY to \(quoted($0)), whose ON UPDATE changes the rows' ids" }
    }

    /// Statements that between them read every view and fire every trigger. They are compiled, and never run.
    private func statementsReachingViewsAndTriggers(in sql: SQLTransaction) throws -> [String] {
        var statements = try sql.all(String.self, "SELECT name FROM sqlite_master WHERE type = 'view'").map {
            "SELECT * FROM \(sqlIdentifier($0))"
        }
        for table in try sql.all(String.self, "SELECT DISTINCT tbl_name FROM sqlite_master WHERE type = 'trigger'") {
            let names = try sql.all(String.self, "SELECT name FROM pragma_table_info(?)", [table]).map(sqlIdentifier)
            let target = sqlIdentifier(table)
            statements += [
                "INSERT INTO \(target) DEFAULT VALUES", "DELETE FROM \(target)",
                "UPDATE \(target) SET \(names.map { $0 + " = NULL" }.joined(separator: ", "))",
            ]
        }
        return statements
    }

    /// The views and triggers that use the column. This also finds `SELECT *`, and an `INSERT` with no list of columns,
    /// which mention none.
    private func users(of column: Column, boundTo key: RowKey, in sql: SQLTransaction) throws -> [String] {
        let statements = try statementsReachingViewsAndTriggers(in: sql)
        let accesses = statements.map { statement in
            // What does not compile, such as a write that a view has no trigger for, reads nothing.
            let all = (try? sql.indirectAccesses(by: statement)) ?? []
            return all.filter { $0.table == name }
        }
        var actors: [String] = []
        for access in accesses.joined() {
            let changesID = access.action == .update && key.names.contains(access.column ?? "")
            if access.column == column.name || changesID { actors.append(access.actor) }
        }
        if accesses.joined().contains(where: { $0.action == .insert }) {
            // An INSERT with no list of columns stops compiling when the table gains one.
            try sql.execute("SAVEPOINT probe; ALTER TABLE \(sqlName) ADD COLUMN \(Self.prefix)probe ANY")
            for (statement, before) in zip(statements, accesses) {
                let stillCompiles = (try? sql.indirectAccesses(by: statement)) != nil
                if stillCompiles { continue }
                actors += before.filter { $0.action == .insert }.map(\.actor)
            }
            try sql.execute("ROLLBACK TO probe; RELEASE probe")
        }
        return try actors.map { actor in
            let type = try sql.first(
                String.self, "SELECT type FROM sqlite_master WHERE name = ? AND type IN ('view', 'trigger')", [actor])
            return "the \(type ?? "view") \(quoted(actor))"
        }
    }

    /// Renames the column for a moment, and sees where SQLite writes the new name.
    private func mentions(of column: Column, in sql: SQLTransaction) throws -> [String] {
        let mark = try Self.prefix + Crypto.randomData(count: 8).hexDigits
        do {
            try sql.execute(
                "SAVEPOINT probe; ALTER TABLE \(sqlName) RENAME COLUMN \(sqlIdentifier(column.name)) TO \(mark)")
        } catch let error as AtRestError where error.code == .invalidArgument {
            throw AtRestError(
                error.code, "SQLite cannot alter this database, because of a part of its schema: \(error.message)",
                hint: "mend or drop that part; an app registers its own collations in DatabaseOptions.configure")
        }
        var found: [String] = []
        for object in Array(try sql.rows("SELECT type, name, sql FROM sqlite_master WHERE instr(sql, ?)", [mark])) {
            let type: String = try object.value(at: 0)
            let owner: String = try object.value(at: 1)
            let text: String = try object.value(at: 2)
            if type == "table", owner == name {
                // The first mention is the column's own name.
                let clauses = Self.clauses(of: text).filter { clause in
                    let pieces = clause.components(separatedBy: mark)
                    return pieces.count > (["", "\""].contains(pieces[0]) ? 2 : 1)
                }
                found += clauses.map {
                    "the constraint or column (\($0.replacingOccurrences(of: mark, with: column.name).escapingControls))"
                }
            } else if type == "index" {
                let isPlain = "SELECT count(*) FROM pragma_index_list(?) WHERE name = ?2 AND NOT partial"
                if try sql.first(Int.self, isPlain, [name, owner]) == 0 || RowKey(ofIndex: owner, in: sql) == nil {
                    found.append("the index \(quoted(owner))")
                }
            } else {
                found.append(type == "table" ? "the FOREIGN KEY from \(quoted(owner))" : "the \(type) \(quoted(owner))")
            }
        }
        try sql.execute("ROLLBACK TO probe; RELEASE probe")
        return found
    }

    /// The columns and constraints of a `CREATE TABLE`, without comments.
    private static func clauses(of sql: String) -> [String] {
        let token = #"(?s)'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|\s+|\w+|."#
        var clauses = [""]
        var depth = 0
        var rest = sql[...]
        while let range = rest.range(of: token, options: [.regularExpression, .anchored]), !range.isEmpty {
            let text = rest[range]
            rest = rest[range.upperBound...]
            if text == ")" { depth -= 1 }
            if depth == 1, text == "," {
                clauses.append("")
            } else if depth > 0, !text.hasPrefix("--"), !text.hasPrefix("/*") {
                clauses[clauses.count - 1] += text.allSatisfy(\.isWhitespace) ? " " : text
            }
            if text == "(" { depth += 1 }
        }
        return clauses.map { $0.trimmingCharacters(in: .whitespaces) }
    }
}
