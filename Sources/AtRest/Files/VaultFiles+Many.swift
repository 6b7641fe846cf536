import Foundation

extension VaultFiles {
    /// Stores many files in one commit: all of them or none. It is much quicker than writing them one by one.
    public func write(_ files: [String: ByteInput], progress: ProgressHandler? = nil) throws {
        try write(files.map { ($0.key, $0.value) }, job: Job(progress: progress))
    }

    /// Stores them off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func write(_ files: [String: ByteInput], progress: ProgressHandler? = nil) async throws {
        try await Job.run(progress: progress) { try write(files.map { ($0.key, $0.value) }, job: $0) }
    }

    /// Stores every regular file below a folder in one commit, named by `prefix` and its relative path.
    ///
    /// - Returns: The relative paths that were passed over: symbolic links, pipes, devices and the vault itself.
    @discardableResult
    public func importFolder(at url: URL, prefix: String = "", progress: ProgressHandler? = nil) throws -> [String] {
        try importFolder(atPath: url.filePath(), prefix: prefix, job: Job(progress: progress))
    }

    /// Writes the plaintext of every file below a folder, with slashes in names as subfolders.
    ///
    /// It never writes outside the folder, follows no link in it, and replaces nothing.
    /// - Returns: Why each file that could not be written was not. All the others have been.
    public func exportFolder(to url: URL, progress: ProgressHandler? = nil) throws -> [String: AtRestError] {
        try exportFolder(toPath: url.filePath(), job: Job(progress: progress))
    }

    package func importFolder(atPath path: String, prefix: String = "", job: Job) throws -> [String] {
        let (files, skipped) = try regularFiles(below: path)
        try write(files.map { (prefix + $0, .file(atPath: FilePaths.joining(path, $0))) }, job: job)
        return skipped
    }

    /// As relative paths, with what was passed over.
    package func regularFiles(below path: String) throws -> (files: [String], skipped: [String]) {
        var (files, skipped): ([String], [String]) = ([], [])
        let vault = try Files.status(of: state.folder.path)
        var folders = [""]
        while let folder = folders.popLast() {
            let place = folder.isEmpty ? path : FilePaths.joining(path, folder)
            if let vault, try Files.status(of: place)?.isSameFile(as: vault) == true {
                skipped.append(folder.isEmpty ? "." : folder)
                continue
            }
            for entry in try Folders.list(place) {
                let relative = folder.isEmpty ? entry.name : folder + "/" + entry.name
                switch entry.kind {
                case .file where relative.hasBytesThatAreNotText:
                    throw AtRestError(.invalidArgument, "the name \(quoted(relative)) is not UTF-8", hint: "rename it")
                case .file: files.append(relative)
                case .folder: folders.append(relative)
                default: skipped.append(relative)
                }
            }
        }
        return (files, skipped.sorted())
    }

    package func exportFolder(toPath path: String, job: Job) throws -> [String: AtRestError] {
        let root = try FilePaths.resolvedFolder(path)
        guard !(root + "/").hasPrefix(state.folder.path + "/") else {
            throw AtRestError(.invalidArgument, "plaintext cannot be exported into the vault's own folder")
        }
        let all = try list()
        try Folders.make(root)
        try job.passing(state.gate).begin(totalBytes: all.reduce(0) { $0 + $1.size })
        var failures: [String: AtRestError] = [:]
        for file in all {
            do {
                let output = ByteOutput.sink { try Self.newFile(named: file.name, below: root, job: $0) }
                try read(named: file.name, to: output, range: 0..<Int64.max, job: Job(parent: job))
            } catch let error as AtRestError where error.code != .cancelled && !error.isRetryable {
                failures[file.name] = error
            }
            try job.advance(by: Int(clamping: file.size))
        }
        try job.end()
        return failures
    }

    /// Creating exclusively also catches two names that this file system takes for one.
    private static func newFile(named name: String, below root: String, job: Job) throws -> any ByteSink {
        let parts = FilePaths.components(of: name)
        guard !parts.contains(where: ["", ".", ".."].contains) else {
            throw AtRestError(
                .invalidArgument, "the name \(quoted(name)) is not a path inside the folder",
                hint: "rename it, or get it by itself")
        }
        var path = root
        for (index, part) in parts.enumerated() {
            path = FilePaths.joining(path, part)
            let (kind, isLast) = (try Files.status(of: path, followingLinks: false)?.kind, index == parts.count - 1)
            guard kind == nil || (kind == .folder && !isLast) else {
                throw AtRestError(
                    .alreadyExists, "\(quoted(name)) was not written, because \(quoted(path)) is in the way")
            }
            if !isLast { try Folders.make(path) }
        }
        return try ByteOutput.file(atPath: path, replacing: false).open(job: job)
    }

    private func write(_ files: [(name: String, input: ByteInput)], job: Job) throws {
        guard !files.isEmpty else { return }
        // In the catalog's order, which fills its pages one after another.
        let files = files.sorted { $0.name.utf8.lexicographicallyPrecedes($1.name.utf8) }
        let commit = try FileCommit(names: files.map(\.name), isCache: isCache, in: state)
        try job.passing(state.gate).begin(totalBytes: nil)
        let progress = NSLock()
        try job.forEach(upTo: files.count) { index in
            let size = try commit.write(files[index].input, at: index, job: Job(parent: job))
            try progress.withLock { try job.advance(by: Int(clamping: size)) }
        }
        try job.end()
        try commit.commit()
    }
}
