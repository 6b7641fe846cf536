import AtRestCore

/// One of the databases that a connection has open.
struct Schema {
    let name: String
    /// Empty for one in memory.
    let path: String
}

extension Connection {
    /// The main database, and then the others in the order in which they were attached.
    func databases() throws -> [Schema] {
        let list = try prepare("PRAGMA database_list")
        var databases: [Schema] = []
        while try list.step() {
            guard case .text(let schema) = list.value(at: 1), schema != "temp" else { continue }
            databases.append(Schema(name: schema, path: String(sqlValue: list.value(at: 2)) ?? ""))
        }
        return databases
    }

    /// Also for the databases that `DatabaseOptions.configure` has attached. What is deleted is overwritten.
    func makeCommitsDurable() throws {
        try execute("PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA synchronous = EXTRA")
        for database in try databases().dropFirst() { try syncLikeMain(database.name) }
    }

    /// Call after a statement that may have attached something to the `count` databases that there were.
    func prepareDatabases(attachedAfter count: Int) throws {
        for database in try databases().dropFirst(count) {
            try prepareIfEmpty(database.name)
            if isInTransaction {
                newAttachments.append(database)
            } else {
                try syncLikeMain(database.name)
            }
        }
    }

    /// Call when a statement is done. SQLite lets `synchronous` change only between transactions, so the one that attached
    /// a database has committed it without syncing its folder.
    func settleNewAttachments() throws {
        guard !newAttachments.isEmpty, !isInTransaction else { return }
        let waiting = exchange(&newAttachments, with: [])
        try AtRestError.completingChange {
            let present = try databases().map(\.name)
            for database in waiting where present.contains(database.name) && !database.path.isEmpty {
                try syncLikeMain(database.name)
                try Folders.sync(FilePaths.folder(of: database.path))
            }
        }
    }

    /// Each schema has a setting of its own, and starts with SQLite's default.
    private func syncLikeMain(_ schema: String) throws {
        let level = try integer("PRAGMA main.synchronous")
        try execute("PRAGMA \(sqlIdentifier(schema)).synchronous = \(level)")
    }
}
