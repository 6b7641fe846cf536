import AtRestCore

/// A name for a database that is not yet wanted under its own.
enum DatabaseDraft {
    /// Whatever has that name when `body` returns is removed, with its journal and WAL.
    static func with<Result>(beside path: String, _ body: (TemporaryName) throws -> Result) throws -> Result {
        let name = try DraftName(for: path)
        let files = ["", "-journal", "-wal", "-shm"].map { TemporaryName(path: name.path + $0) }
        defer { withExtendedLifetime((name, files)) {} }
        return try body(files[0])
    }
}
