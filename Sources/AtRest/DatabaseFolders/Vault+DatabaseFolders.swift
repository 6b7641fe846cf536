import Foundation

extension Vault {
    /// From now on, every SQLite database that this process opens by its path in or below `folder` is encrypted under this
    /// vault's keys. Core Data, SwiftData, GRDB and any other library then work unchanged.
    ///
    /// Call it at each launch, in extensions too, before anything opens a database there. It makes the folder if there is
    /// none, encrypts the plain databases in it, and brings back those of a restored backup. It lasts for as long as this
    /// vault does. While the vault is locked or suspended, and once it is gone, opening a database there fails.
    ///
    /// Rotations, checks and backups of the vault include the folder. `options` is for AtRest's own connections.
    ///
    /// - Throws: `wrongKey` when the folder's databases are another vault's, `unsupported` when another library's VFS is in
    ///   the way, and `busy` or `damaged` for a plain database that cannot be converted. No database there opens in the
    ///   clear afterwards, and nothing is lost.
    @discardableResult
    public func encryptDatabases(in folder: URL, options: DatabaseOptions? = nil, progress: ProgressHandler? = nil)
        throws
        -> EncryptedFolder
    {
        try encryptDatabases(at: databaseFolders.reserve(folder), options: options, job: Job(progress: progress))
    }

    /// Encrypts a folder's databases, as the synchronous form does. After a cancellation, each is plain or encrypted, and whole.
    @discardableResult
    public func encryptDatabases(in folder: URL, options: DatabaseOptions? = nil, progress: ProgressHandler? = nil)
        async throws -> EncryptedFolder
    {
        let path = try databaseFolders.reserve(folder)
        return try await Job.run(in: .maintenance, progress: progress) {
            try self.encryptDatabases(at: path, options: options, job: $0)
        }
    }

    /// Makes every database in and below `folder` a plain one again, stops encrypting there, and forgets the folder.
    ///
    /// Call it for a folder that you have deleted, too. The vault reports that as missing until you do.
    ///
    /// - Throws: `busy` while one of them is open, or `damaged`. Each is then plain or encrypted, and whole, and the next
    ///   call does the rest.
    public func decryptDatabases(in folder: URL, options: DatabaseOptions? = nil, progress: ProgressHandler? = nil)
        throws
    {
        try databaseFolders.decrypt(at: folder, options: options, job: Job(progress: progress))
    }

    /// Decrypts a folder's databases, as the synchronous form does. After a cancellation, the next call does the rest.
    public func decryptDatabases(in folder: URL, options: DatabaseOptions? = nil, progress: ProgressHandler? = nil)
        async throws
    {
        try await Job.run(in: .maintenance, progress: progress) {
            try self.databaseFolders.decrypt(at: folder, options: options, job: $0)
        }
    }

    private func encryptDatabases(at path: String, options: DatabaseOptions?, job: Job) throws -> EncryptedFolder {
        let folder = try databaseFolders.encrypt(at: path, options: options, job: job)
        // A rotation may have been waiting to learn where the folder is.
        resumeReencryption()
        return folder
    }
}
