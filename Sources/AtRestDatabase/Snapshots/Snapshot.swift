import AtRestCore

/// One state of a database, on a connection of its own that takes no locks. See `SnapshotReader`.
package final class Snapshot {
    /// A number that every commit changes, as it is in this state.
    package private(set) var counter: UInt32?

    private let session: Session
    private let path: String
    /// The tag and nonce of page 1.
    private let stamp = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
    private let latest = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
    private let stampOffset: Int64
    private weak var file: MainFile?
    private var overwritten: OverwrittenPages?
    private var hasClosedJournal: Bool = false
    /// That of the schema which SQLite has parsed, once a consistent read has shown it to be right.
    private var trustedSchemaCookie: UInt32?

    init(of database: DatabaseFile) throws {
        let connection = try database.connectWithoutLocks()
        guard let file = connection.mainFile, let codec = file.codec else { throw database.isEmpty }
        self.file = file
        path = database.path
        stampOffset = Int64(codec.pageSize - codec.reserve)
        session = Session(connection, supervisor: database.options.supervisor)
        try session.call { statements in
            try takeLatestState()
            // It fills only as it is used, and then holds the interior pages of a catalog of 100,000 files.
            try statements.connection.execute("PRAGMA cache_size = -3000")
        }
    }

    /// The rows have no column names.
    package func forEachRow(_ sql: String, _ arguments: [(any SQLValueConvertible)?], _ body: (SQLRow) throws -> Void)
        throws
    {
        try session.call { try $0.forEachRow(sql, arguments, body) }
    }

    /// Nil when a commit has overtaken it.
    func readIfCurrent<Result>(_ body: (Snapshot) throws -> Result) throws -> Result? {
        guard try !hasClosedJournal || catchUp() else { return nil }
        let result = try body(self)
        return try session.call { _ in
            // Without a cookie, SQLite has not read page 1 again, and so has kept its old pages.
            guard let cookie = file?.schemaCookie, try isCurrent() else { return nil }
            trustedSchemaCookie = cookie
            if overwritten?.isLarge == false { closeJournal() }
            return result
        }
    }

    /// Moves on to the last commit, which is much quicker than connecting again. Returns false when it cannot.
    func catchUp() throws -> Bool {
        try session.call { statements in
            guard let file, trustedSchemaCookie != nil, file.schemaCookie == trustedSchemaCookie else { return false }
            statements.connection.emptyCache()
            file.schemaCookie = nil
            file.handle(.locksChanged)
            try takeLatestState()
            return true
        }
    }

    /// An idle snapshot should keep no descriptor for it.
    private func closeJournal() {
        overwritten = nil
        file?.overlay = nil
        hasClosedJournal = true
    }

    private func takeLatestState() throws {
        hasClosedJournal = false
        _ = try file?.raw.read(into: stamp, at: stampOffset)
        overwritten = try OverwrittenPages(databasePath: path)
        file?.overlay = overwritten
        counter = try overwritten?.changeCounter() ?? file?.raw.changeCounter()
    }

    private func isCurrent() throws -> Bool {
        if let overwritten { return try overwritten.isCurrent() }
        return try file?.raw.read(into: latest, at: stampOffset) == latest.count && latest.hasSameBytes(as: stamp)
    }
}
