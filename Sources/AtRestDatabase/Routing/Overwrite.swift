import AtRestCore

/// Empties or replaces a routed database in one transaction of its own connection, so other connections carry on.
struct Overwrite {
    /// What is nil stays as it is.
    struct Layout: Equatable {
        var usesWAL: Bool = false
        /// As `PRAGMA auto_vacuum` takes it.
        var autoVacuum: Int?
        /// It counts only for a file that has no pages yet.
        var pageSize: Int?
    }

    private let file: MainFile
    private let connection: Connection
    /// Nil while the file is empty.
    private let pageSize: Int?

    init(of file: MainFile, through connection: Connection) throws {
        self.file = file
        self.connection = connection
        pageSize = try file.size() == 0 ? nil : file.requireCodec().pageSize
    }

    func empty(as layout: Layout) throws {
        guard pageSize != nil || layout != Layout() else { return }
        let blank = try Connection.scratch()
        try blank.execute("PRAGMA page_size = \(pageSize ?? layout.pageSize ?? 4096)")
        blank.requestReserve(NativeCodec.reserve)
        // From a source with no page at all, SQLite makes a new page 1 with the settings of the old one.
        if let mode = layout.autoVacuum { try blank.execute("PRAGMA auto_vacuum = \(mode); PRAGMA user_version = 0") }
        try copyPages(of: blank)
        if layout.usesWAL { try connection.execute("PRAGMA main.journal_mode = WAL") }
    }

    func replace(with source: Connection) throws {
        if let codec = source.mainFile?.codec, codec.format == .native, codec.pageSize == pageSize ?? codec.pageSize {
            return try copyPages(of: source)
        }
        // Its pages are of another size, or have no room for the codec. The settings for that must not go to the source.
        let copy = try Connection.scratch()
        try copy.overwriteAtOnce(with: source)
        try repack(copy) { roomy in
            // SQLite never changes the page size in a copy of a temporary database, so that takes a second one.
            guard let pageSize, roomy.mainFile?.codec?.pageSize != pageSize else { return try copyPages(of: roomy) }
            try roomy.execute("PRAGMA page_size = \(pageSize)")
            try repack(roomy, then: copyPages)
        }
    }

    /// Lends a copy that has room for the codec, and every rowid as it was.
    private func repack(_ source: Connection, then body: (Connection) throws -> Void) throws {
        let keys = try KeyContext(key: .raw(.random()), options: DatabaseOptions(), path: file.path)
        source.tolerateMissingCollations()
        source.requestReserve(NativeCodec.reserve)
        try DatabaseDraft.with(beside: file.path) { draft in
            _ = try VFS.createEmptyFile(at: draft.path)
            try source.column("VACUUM INTO ?", keys.uri(for: draft.path))
            try body(Connection(path: draft.path, keys: keys, options: DatabaseOptions()))
        }
    }

    private func copyPages(of source: Connection) throws {
        try connection.overwriteAtOnce(with: source)
        // That has committed. A reader may keep the old pages in the file until a later checkpoint.
        try? connection.execute("PRAGMA main.wal_checkpoint(TRUNCATE)")
    }
}
