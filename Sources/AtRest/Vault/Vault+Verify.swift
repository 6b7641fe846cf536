import Foundation

/// What ``Vault/verify(progress:)`` found.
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

    /// Whether everything that the vault should hold is there and authentic.
    public var isIntact: Bool { problems.isEmpty }
}

extension Vault {
    /// Reads and authenticates everything, while others may write. It deletes and repairs nothing.
    public func verify(progress: ProgressHandler? = nil) throws -> VaultReport {
        try verify(job: Job(progress: progress))
    }

    /// Verifies off the cooperative pool.
    public func verify(progress: ProgressHandler? = nil) async throws -> VaultReport {
        try await Job.run(progress: progress) { try self.verify(job: $0) }
    }

    private func verify(job: Job) throws -> VaultReport {
        var report = VaultReport()
        func examine(_ item: @autoclosure () -> String, _ body: () throws -> Void) throws {
            do {
                try body()
            } catch let error as AtRestError where [.damaged, .keyMissing, .io].contains(error.code) {
                report.problems.append(VaultReport.Problem(item: item(), message: error.message))
            }
        }
        try examine("vault.json", checkManifest)
        try examine("store.db") { try requireIntact(state.storeFile, job: job) }
        try examine("the list of databases") {
            for name in try databaseNames() {
                try examine("database \(quoted(name))") {
                    try requireIntact(databaseFile(named: name, creating: false), job: job)
                }
            }
        }
        try examine("the list of files") {
            let all = try files.list()
            try job.begin(totalBytes: all.reduce(0) { $0 + $1.size })
            for file in all {
                try examine("file \(quoted(file.name))") { try authenticate(file, job: job) }
                try job.advance(by: Int(clamping: file.size))
            }
            report.leftovers = try leftovers()
        }
        try job.end()
        return report
    }

    private func checkManifest() throws {
        try state.folder.whileLocked {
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

    private func requireIntact(_ file: DatabaseFile, job: Job) throws {
        let check = try file.check(job: Job(parent: job))
        guard !check.isIntact else { return }
        let pages = check.damagedPages.map { "page \($0) is not authentic, or is missing" }
        throw AtRestError(.damaged, (pages + check.problems).prefix(5).joined(separator: "; "))
    }

    private func authenticate(_ file: VaultFileInfo, job: Job) throws {
        do {
            try files.read(named: file.name, to: .nowhere, range: 0..<Int64.max, job: Job(parent: job))
        } catch let error as AtRestError where error.code == .notFound {
            // It was deleted meanwhile.
        }
    }

    private func leftovers() throws -> [String] {
        let folder = state.folder
        // Listed before the catalog is read, so that a file committed in between is not taken for a stranger.
        let (stored, databases) = (try Folders.names(in: folder[.files]), try Folders.names(in: folder[.databases]))
        let (ids, records) = try state.read {
            (
                Set(try $0.all(String.self, "SELECT id FROM file")),
                try $0.all(DatabaseRecord.self, "SELECT * FROM database WHERE isReady")
            )
        }
        let known = Set(records.flatMap { record in ["", "-journal", "-wal", "-shm"].map { record.fileName + $0 } })
        let paths =
            try stored.filter { !ids.contains($0) }.map { "files/" + $0 }
            + databases.filter { !known.contains($0) }.map { "databases/" + $0 }
            + Folders.names(in: folder.path).filter { VaultFolder.Part(rawValue: $0) == nil }
        return try paths.filter {
            try Files.status(of: FilePaths.joining(folder.path, $0), followingLinks: false) != nil
        }.sorted()
    }
}
