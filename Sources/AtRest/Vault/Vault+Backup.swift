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

    package func backup(toPath path: String, job: Job) throws {
        let destination = VaultFolder(path: try FilePaths.realPath(of: path))
        guard try !state.folder.contains(destination.path) else {
            throw AtRestError(.invalidArgument, "a backup cannot be inside the vault, which it would be lost with")
        }
        try destination.requireVacant()
        let staging = try StagedFolder(becoming: destination.path)
        var copy = Backup(state: state, draft: VaultFolder(path: staging.path), job: try job.passing(state.gate))
        try AtRestError.preparingChange { try copy.run() }
        try job.end()
        try staging.commit()
    }
}

private struct Backup {
    let state: VaultState
    let draft: VaultFolder
    let job: Job
    var copiedFiles: Set<String> = []
    var copiedDatabases: Set<String> = []

    mutating func run() throws {
        try draft.makeSubfolders()
        let volume = try OpenFile(draft.path, .folder)
        try job.begin(
            total: state.read {
                try $0.first(Int64?.self, "SELECT sum(storedSize) FROM file WHERE lastUse ISNULL")
            } ?? nil)
        // Before the catalog, which then has whatever was drained meanwhile.
        for item in try InboxItem.all(in: state.folder).items { try item.copy(to: draft, job: job) }
        var attempts = 0
        // Each round copies only what is new, so it catches up with all but the busiest writer.
        while try !copyAll() {
            attempts += 1
            guard attempts < 1000 else { throw AtRestError(.busy, "the vault's files change too fast to be backed up") }
        }
        // Last, so that it has every key that the pages were written under.
        try state.folder.whileLocked(gate: state.gate) {
            let current = try state.keys.current()
            try state.keys.manifestToRewrite().write(listing: current.keyring.members.map(\.entry), in: draft)
            try draft.replace(.keyring, with: current.file)
        }
        for part in [VaultFolder.Part.files, .inbox] { try Folders.sync(draft[part]) }
        try volume.syncVolume()
    }

    /// Returns false when a file of the catalog that was taken has been replaced or deleted since.
    private mutating func copyAll() throws -> Bool {
        try Files.remove(draft[.store])
        try state.storeFile.copyPages(to: draft[.store], job: job)
        let (records, databases) = try VaultState.storeFile(in: draft, keys: state.keys).open().read {
            (
                // The newest are the likeliest to be replaced again.
                try $0.rows("SELECT \(FileRecord.columns) FROM file WHERE lastUse ISNULL ORDER BY modified DESC").map(
                    FileRecord.init),
                try $0.all(DatabaseRecord.self, "SELECT * FROM database WHERE isReady")
            )
        }
        var isComplete = true
        for record in records where !copiedFiles.contains(record.id) {
            guard let file = try record.openIfCurrent(in: state) else {
                isComplete = false
                continue
            }
            let target = try OpenFile(draft[.files, record.id], .create)
            try ByteInput.opened(file).copy(to: target, job: job)
            try target.closeBeforeVolumeSync()
            copiedFiles.insert(record.id)
        }
        for record in databases where copiedDatabases.insert(record.id).inserted {
            try state.file(for: record, options: nil).copyPages(to: draft[.databases, record.fileName], job: job)
        }
        guard isComplete else { return false }
        for id in copiedFiles.subtracting(records.map(\.id)) { try Files.remove(draft[.files, id]) }
        return true
    }
}
