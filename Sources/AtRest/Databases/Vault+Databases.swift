import Foundation

extension Vault {
    /// Opens a database, creating it the first time. Its name is that of its file, and so is not secret.
    ///
    /// Unless `options` sets a timeout, it waits up to two minutes for a lock, which is what a rotation can hold.
    public func database(named name: String, options: DatabaseOptions? = nil) throws -> EncryptedDatabase {
        let isNew = try databases.readyRecord(named: name) == nil
        let file = try databaseFile(named: name, options: options)
        return try isNew ? AtRestError.completingChange(file.open) : file.open()
    }

    /// A database's file: for its `uri()`, or to verify it or convert it to a copy.
    ///
    /// The database exists when this returns. If its file is ever lost, opening it throws `damaged`, and makes no new one.
    public func databaseFile(named name: String, creating: Bool = true, options: DatabaseOptions? = nil) throws
        -> DatabaseFile
    {
        try databases.file(named: name, creating: creating, options: options)
    }

    /// Copies a plain, native or SQLCipher database in, under a name that is not taken. The source is left as it is.
    public func importDatabase(_ source: DatabaseFile, named name: String, progress: ProgressHandler? = nil) throws {
        try databases.importDatabase(source, named: name, job: Job(progress: progress))
    }

    /// Imports off the cooperative pool. After a cancellation the name is still free.
    public func importDatabase(_ source: DatabaseFile, named name: String, progress: ProgressHandler? = nil)
        async throws
    {
        try await Job.run(progress: progress) { try self.databases.importDatabase(source, named: name, job: $0) }
    }

    /// The names of the vault's databases.
    public func databaseNames() throws -> [String] { try databases.records().map(\.name) }
}
