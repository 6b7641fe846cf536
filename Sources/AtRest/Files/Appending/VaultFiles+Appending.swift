import Foundation

extension VaultFiles {
    /// Adds bytes to the end of a file, or makes the file. It costs what is added, whatever the file's size.
    ///
    /// All of them are added durably, or none. Additions from several threads or processes are never mixed or lost.
    public func append(_ data: Data, named name: String) throws { try append(.data(data), named: name) }

    /// Appends, as the synchronous form does. Cancelling the task leaves the file as it was.
    public func append(_ data: Data, named name: String) async throws { try await append(.data(data), named: name) }

    /// Adds all of `input` to the end of a file, or makes the file, in constant memory. If it throws, nothing is added.
    public func append(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) throws {
        try append(input, named: name, job: Job(progress: progress))
    }

    /// Appends, as the synchronous form does. Cancelling the task leaves the file as it was.
    public func append(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) async throws {
        try await Job.run(in: store.writeLane, progress: progress) { try append(input, named: name, job: $0) }
    }

    /// For a file that grows over a long time, and must survive a kill as far as it has come.
    ///
    /// It first reads all of a cache file, and starts again from nothing if a power cut has torn that.
    ///
    /// - Throws: `alreadyExists` in the cache, when the name is that of a file which is kept.
    public func makeAppender(named name: String) throws -> FileAppender {
        try FileAppender(for: name, in: self, needsStart: true)
    }

    private func append(_ input: ByteInput, named name: String, job: Job) throws {
        let appender = try FileAppender(for: name, in: self, needsStart: false)
        let source = try input.open(job: job.supervised(by: store.lifecycle))
        let size = source.randomAccess?.length
        let buffer = ByteBuffer(count: Int(min(max(size ?? .max, 1), 256 << 10)))
        try job.begin(total: size)
        while case let count = try source.stream.read(into: buffer), count > 0 {
            try appender.write(Data(buffer.prefix(count)))
            try job.advance(by: count)
        }
        try job.end()
        try appender.flush()
    }
}
