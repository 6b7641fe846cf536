import Foundation

struct NamedInput {
    let name: String
    let input: ByteInput
}

extension VaultFiles {
    /// Stores many files in one commit: all of them or none. It is much quicker than writing them one by one.
    public func write(_ files: [String: ByteInput], progress: ProgressHandler? = nil) throws {
        try write(files.map(NamedInput.init), job: Job(progress: progress))
    }

    /// Stores them off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func write(_ files: [String: ByteInput], progress: ProgressHandler? = nil) async throws {
        try await Job.run(progress: progress) { try write(files.map(NamedInput.init), job: $0) }
    }

    func write(_ files: [NamedInput], dated dating: Dating = .now, job: Job) throws {
        guard !files.isEmpty else { return }
        // In the catalog's order, which fills its pages one after another.
        let files = files.sorted { $0.name.utf8.lexicographicallyPrecedes($1.name.utf8) }
        try FileCommit.perform(names: files.map(\.name), isCache: isCache, in: store) { commit in
            try job.supervised(by: store.lifecycle).begin(total: nil)
            let progress = NSLock()
            try job.forEach(upTo: files.count) { index in
                let size = try commit.write(files[index].input, at: index, dated: dating, job: Job(parent: job))
                try progress.withLock { try job.advance(by: Int(clamping: size)) }
            }
            try job.end()
        }
    }
}
