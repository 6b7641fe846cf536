import Foundation

extension Vault {
    /// Writes a copy that the same protectors open, while others may write. The folder must be absent or empty.
    ///
    /// Files and preferences are those of one moment, and each database is that of one moment of its own.
    /// The inbox is copied too. The cache and rejected inbox items are left out.
    public func backup(to url: URL, progress: ProgressHandler? = nil) throws {
        try backup(toPath: url.filePath(), job: Job(progress: progress))
    }

    /// Backs up off the cooperative pool. After a cancellation there is no copy.
    public func backup(to url: URL, progress: ProgressHandler? = nil) async throws {
        try await Job.run(progress: progress) { try self.backup(toPath: url.filePath(), job: $0) }
    }

    private func backup(toPath path: String, job: Job) throws {
        let destination = VaultFolder(path: try FilePaths.realPath(of: path))
        guard try !folder.contains(destination.path) else {
            throw AtRestError(.invalidArgument, "a backup cannot be inside the vault, which it would be lost with")
        }
        try destination.requireVacant()
        let staging = try StagedFolder(becoming: destination.path)
        let backup = Backup(draft: VaultFolder(path: staging.path), job: try job.supervised(by: lifecycle))
        // A folder that cannot be written has no writer either, and one on a full disk must be swept.
        let marker = try? WriteMarker(for: .backup, creatingIn: folder)
        defer {
            marker?.remove()
            try? files.store.sweeper.removeDeleted()
        }
        try AtRestError.preparingChange {
            try job.begin(total: catalog.readLatest { try $0.files.keptStoredSize() })
            try backup.copy(items)
        }
        try job.end()
        try staging.commit()
    }
}
