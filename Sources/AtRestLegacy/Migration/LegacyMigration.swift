import Foundation

/// Moves what an app has already stored into a vault. It writes no plaintext to disk, and never replaces anything.
///
///     let migration = LegacyMigration(into: vault, removingOriginals: true)
///     let report = try await migration.migrateFolder(at: media, prefix: "media/") { _ in old.checking(.signature()) }
///
/// After a kill, a failure or a cancellation, call it again: it carries on.
public struct LegacyMigration: Sendable {
    let vault: Vault
    let removesOriginals: Bool

    /// A migration into `vault`.
    ///
    /// With `removingOriginals`, each goes only while the vault durably holds the same content, which has been
    /// read back. A format that is not authenticated then needs ``LegacyFormat/checking(_:)``.
    public init(into vault: Vault, removingOriginals: Bool = false) {
        self.vault = vault
        removesOriginals = removingOriginals
    }

    /// Makes sure that the vault has this file under `name`, even if an earlier copy was deleted there.
    public func migrateFile(at url: URL, format: LegacyFormat, named name: String, progress: ProgressHandler? = nil)
        throws
    {
        try migrateFile(atPath: url.filePath(), format: format, named: name, job: Job(progress: progress))
    }

    /// Migrates off the cooperative pool.
    public func migrateFile(at url: URL, format: LegacyFormat, named name: String, progress: ProgressHandler? = nil)
        async throws
    {
        try await Job.run(progress: progress) {
            try migrateFile(atPath: url.filePath(), format: format, named: name, job: $0)
        }
    }

    /// Migrates a catalog of files. One that fails does not stop the rest, and a rerun undoes no later change in the vault.
    public func migrateFiles(_ files: [LegacyFile], progress: ProgressHandler? = nil) throws -> LegacyReport {
        try migrateFiles(files, job: Job(progress: progress))
    }

    /// Migrates off the cooperative pool.
    public func migrateFiles(_ files: [LegacyFile], progress: ProgressHandler? = nil) async throws -> LegacyReport {
        try await Job.run(progress: progress) { try migrateFiles(files, job: $0) }
    }

    /// Migrates each regular file below a folder, named by `prefix` and its relative path.
    /// A folder that is not there gives an empty report.
    ///
    /// `format` gets the relative path, and returns nil for a file to pass over.
    public func migrateFolder(
        at url: URL, prefix: String = "", progress: ProgressHandler? = nil, format: (String) throws -> LegacyFormat?
    ) throws -> LegacyReport {
        try migrateFolder(at: url, prefix: prefix, job: Job(progress: progress), format: format)
    }

    /// Migrates off the cooperative pool.
    public func migrateFolder(
        at url: URL, prefix: String = "", progress: ProgressHandler? = nil,
        format: @escaping @Sendable (String) throws -> LegacyFormat?
    ) async throws -> LegacyReport {
        try await Job.run(progress: progress) { try migrateFolder(at: url, prefix: prefix, job: $0, format: format) }
    }

    /// A nil path is standard input.
    package func migrateFile(atPath path: String?, format: LegacyFormat, named name: String, job: Job) throws {
        let report = try FileMover(self, restoresDeleted: true, job: job).move([
            FileMover.Source(path: path, format: format, name: name)
        ])
        if let failure = report.failures.first?.value { throw failure }
        guard let path, !report.missing.isEmpty else { return }
        try Files.attempt("open \(quoted(path))") { throw POSIXError(.ENOENT) }
    }

    private func migrateFiles(_ files: [LegacyFile], job: Job) throws -> LegacyReport {
        try FileMover(self, restoresDeleted: false, job: job).move(
            files.map { FileMover.Source(path: try $0.url.filePath(), format: $0.format, name: $0.name) })
    }

    private func migrateFolder(at url: URL, prefix: String, job: Job, format: (String) throws -> LegacyFormat?) throws
        -> LegacyReport
    {
        let folder = try url.filePath()
        // An app that was installed after the change has never had it.
        guard try Files.status(of: folder) != nil else { return LegacyReport() }
        let found = try vault.files.regularFiles(below: folder)
        var skipped = found.skipped
        let sources: [FileMover.Source] = try found.files.sorted().compactMap { relative in
            guard let format = try format(relative) else {
                skipped.append(relative)
                return nil
            }
            return FileMover.Source(path: FilePaths.joining(folder, relative), format: format, name: prefix + relative)
        }
        var report = try FileMover(self, restoresDeleted: false, job: job).move(sources)
        report.skipped = skipped.map { prefix + $0 }.sorted()
        return report
    }
}

/// One entry in a catalog of files to migrate.
public struct LegacyFile: Sendable {
    let url: URL
    let format: LegacyFormat
    let name: String

    /// A file in an old format, and the `name` that it is to have in the vault.
    public init(at url: URL, format: LegacyFormat, named name: String) {
        self.url = url
        self.format = format
        self.name = name
    }
}
