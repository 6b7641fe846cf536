import Foundation

/// What `Vault.verify(progress:)` found.
public struct VaultReport: Sendable {
    /// Something that is damaged or missing.
    public struct Problem: Hashable, Sendable {
        /// What it is, such as `file "talk.mp4"`.
        public let item: String
        /// What is wrong with it.
        public let message: String
    }

    /// All that is damaged or missing.
    public internal(set) var problems: [Problem] = []
    /// Paths in the vault's folder that hold none of its data: unfinished writes, and strangers, which are left alone.
    public internal(set) var leftovers: [String] = []

    /// Paths in the vault's folder that are in the clear: claimed downloads until they are drained, and lent copies.
    public internal(set) var plaintext: [String] = []

    /// What is not yet under the current key, as `Vault.unfinishedReencryption()` lists it. That is not damage.
    public internal(set) var unfinishedReencryption: [String] = []

    /// What SQLite could not check in a database, as ``DatabaseReport/unchecked`` has it. That is not damage.
    public internal(set) var unchecked: [Problem] = []

    /// Whether everything that the vault should hold is there and authentic.
    public var isIntact: Bool { problems.isEmpty }
}

extension Vault {
    /// Reads and authenticates everything, while others may write. It deletes and repairs nothing.
    ///
    /// Damage is in the report. What keeps it from looking at anything, such as a lack of descriptors, is thrown.
    public func verify(progress: ProgressHandler? = nil) throws -> VaultReport {
        try verify(job: Job(progress: progress))
    }

    /// Verifies off the cooperative pool.
    public func verify(progress: ProgressHandler? = nil) async throws -> VaultReport {
        try await Job.run(progress: progress) { try self.verify(job: $0) }
    }

    private func verify(job: Job) throws -> VaultReport {
        var report = VaultReport()
        let job = try job.passing(state.gate)
        func examine(_ item: @autoclosure () -> String, _ body: () throws -> Void) throws {
            do {
                try body()
            } catch let error as AtRestError where error.isAboutOneItem {
                report.problems.append(VaultReport.Problem(item: item(), message: error.message))
            }
        }
        try examine("vault.json", checkManifest)
        try examine("store.db") { _ = try requireIntact(state.storeFile, job: job) }
        try examine("the list of databases") {
            report.unfinishedReencryption = try unfinishedReencryption()
            for name in try databaseNames() {
                let item = "database \(quoted(name))"
                try examine(item) {
                    let unchecked = try requireIntact(databaseFile(named: name, creating: false), job: job)
                    report.unchecked += unchecked.map { VaultReport.Problem(item: item, message: $0) }
                }
            }
        }
        try examine("the list of files") {
            let all = try state.rows("SELECT name, size FROM file").map {
                (try $0.value(at: 0, as: String.self), try $0.value(at: 1, as: Int64.self))
            }
            try job.begin(total: all.reduce(0) { $0 + $1.1 })
            for (name, size) in all {
                try examine("file \(quoted(name))") { try authenticate(name, job: job) }
                try job.advance(by: Int(clamping: size))
            }
            report.leftovers = try leftovers()
        }
        try examine("the inbox") { report.plaintext = try plaintext() }
        try job.end()
        return report
    }

    private func checkManifest() throws {
        try state.folder.whileLocked(gate: state.gate) {
            let manifest = try Manifest(in: state.folder, limits: state.limits)
            let isListed: (Keyring.Member) -> Bool = { member in
                manifest?.entries.contains { $0.agrees(with: member.entry) } == true
            }
            guard
                try manifest?.vaultID != state.keys.vaultID
                    || !state.keys.current().keyring.members.allSatisfy(isListed)
            else { return }
            throw AtRestError(.damaged, "it is missing, or does not agree with the keyring; rotating writes it again")
        }
    }

    /// Returns what could not be checked.
    private func requireIntact(_ file: DatabaseFile, job: Job) throws -> [String] {
        let check = try file.verify(job: Job(parent: job))
        guard !check.isIntact else { return check.unchecked }
        let pages = check.damagedPages.map { "page \($0) is not authentic, or is missing" }
        throw AtRestError(.damaged, (pages + check.problems).prefix(5).joined(separator: "; "))
    }

    /// Unlike a read, this neither counts as a use nor prunes.
    private func authenticate(_ name: String, job: Job) throws {
        while let record = try FileRecord.find(name, in: state) {
            if let file = try record.openIfCurrent(in: state) {
                return try record.decrypting {
                    try $0.decrypt(.opened(file), to: .nowhere, range: 0..<Int64.max, job: Job(parent: job))
                }
            }
            if record.isCache { return }
        }
    }

    private func plaintext() throws -> [String] {
        let lent = "cache/" + LentCopy.folderName
        return try ["inbox", "inbox/" + InboxItem.rejectedFolderName, lent].flatMap { folder in
            try Folders.names(in: FilePaths.joining(state.folder.path, folder))
                .filter { folder == lent || $0.hasSuffix("." + InboxItem.Part.plaintext.rawValue) }.map {
                    folder + "/" + $0
                }
        }.sorted()
    }

    private func leftovers() throws -> [String] {
        let folder = state.folder
        // Listed before the catalog is read, so that a file committed in between is not taken for a stranger.
        let (stored, databases) = (try Folders.names(in: folder[.files]), try Folders.names(in: folder[.databases]))
        let cached = try Folders.names(in: folder[.cache]).filter { $0 != LentCopy.folderName }
        let (ids, records) = try state.read {
            (
                Set(try $0.all(String.self, "SELECT id FROM file")),
                try $0.all(DatabaseRecord.self, "SELECT * FROM database WHERE isReady")
            )
        }
        let known = Set(records.flatMap { record in ["", "-journal", "-wal", "-shm"].map { record.fileName + $0 } })
        let paths =
            try stored.filter { !ids.contains($0) }.map { "files/" + $0 }
            + cached.filter { !ids.contains($0) }.map { "cache/" + $0 } + InboxItem.leftovers(in: folder)
            + databases.filter { !known.contains($0) }.map { "databases/" + $0 }
            + Folders.names(in: folder.path).filter {
                VaultFolder.Part(rawValue: $0) == nil && !WriteMarker.isMarker($0)
            }
        return try paths.filter {
            try Files.status(of: FilePaths.joining(folder.path, $0), followingLinks: false) != nil
        }.sorted()
    }
}

extension AtRestError {
    /// As against the vault's state, or a process that has run out of descriptors or memory.
    fileprivate var isAboutOneItem: Bool {
        let cause = (underlyingError as? POSIXError)?.code ?? (underlyingError as? SQLiteError)?.systemError
        return [.damaged, .keyMissing, .io].contains(code) && ![.EMFILE, .ENFILE, .ENOMEM].contains(cause)
    }
}
