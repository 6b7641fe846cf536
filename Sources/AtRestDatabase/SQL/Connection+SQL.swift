import AtRestCore

extension Connection {
    func prepare(_ sql: String) throws -> Statement {
        var statements: [Statement] = []
        try Statement.each(in: sql, on: self) { statement, _ in statements.append(statement) }
        guard let only = statements.first, statements.count == 1 else {
            throw AtRestError(.invalidArgument, "a query must be exactly one statement")
        }
        return only
    }

    package func execute(_ sql: String) throws {
        try Statement.each(in: sql, on: self) { statement, _ in while try statement.step() {} }
    }

    /// The first column of every row.
    @discardableResult
    func column(_ sql: String, _ arguments: (any SQLValueConvertible)?...) throws -> [SQLValue] {
        let statement = try prepare(sql)
        try statement.bind(arguments[...])
        var values: [SQLValue] = []
        while try statement.step() { values.append(statement.value(at: 0)) }
        return values
    }

    func integer(_ sql: String) throws -> Int64 { try column(sql).first.flatMap(Int64.init(sqlValue:)) ?? 0 }

    /// Readies an encrypted database that is empty, or will be after a rollback, for its first write.
    func prepareIfEmpty(_ schema: String) throws {
        guard let file = file(of: schema), file.codec == nil, let layout = file.keys?.chooser.newLayout else { return }
        if let pageSize = layout.pageSize { try execute("PRAGMA \(sqlIdentifier(schema)).page_size = \(pageSize)") }
        requestReserve(layout.reserve, in: schema)
    }

    /// An empty file has no key yet, and cannot be told from one that was cut to nothing.
    package func writeFirstPageIfEmpty() throws {
        if try integer("PRAGMA page_count") == 0 { try execute("BEGIN IMMEDIATE; COMMIT") }
    }
}

/// A name as SQL, whatever it contains.
package func sqlIdentifier(_ name: String) -> String {
    "\"" + name.unicodeScalars.map { $0 == "\"" ? "\"\"" : String($0) }.joined() + "\""
}
