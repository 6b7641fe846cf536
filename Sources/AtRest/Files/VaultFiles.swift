import Foundation

/// A vault's files. Each has a random key of its own, and its name and type are only in the encrypted catalog.
///
/// A name is any text; slashes are only a convention. A write replaces the file of that name, whole and durably. In the cache
/// it is not flushed, so a power cut can lose it.
public struct VaultFiles: Sendable {
    let stores: FileStores
    /// It then writes cache files, and sees no others.
    let isCache: Bool

    var store: FileStore { stores.main }

    /// Stores bytes from memory.
    public func write(_ data: Data, named name: String) throws { try write(.data(data), named: name) }

    /// Stores bytes off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func write(_ data: Data, named name: String) async throws { try await write(.data(data), named: name) }

    /// Stores all of `input`, in constant memory.
    public func write(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) throws {
        try write(input, named: name, job: Job(progress: progress))
    }

    /// Stores off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func write(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) async throws {
        try await Job.run(in: store.writeLane, progress: progress) { try write(input, named: name, job: $0) }
    }

    /// Stores a copy of a file, with its modification date. The original is left as it is.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) throws {
        try write(.file(url), named: name, dated: .asInput, job: Job(progress: progress))
    }

    /// Imports off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) async throws {
        try await Job.run(in: store.writeLane, progress: progress) {
            try write(.file(url), named: name, dated: .asInput, job: $0)
        }
    }

    /// Stores what `body` writes, when it returns. If it throws, the vault stays as it was.
    public func withWriter<Result>(named name: String, _ body: (EncryptingWriter) throws -> Result) throws -> Result {
        try makeWriter(named: name).finishing(after: body)
    }

    /// Stores what a `body` that waits for its pieces writes. If it throws, the vault stays as it was.
    public func withWriter<Result>(
        named name: String, isolation: isolated (any Actor)? = #isolation,
        _ body: (EncryptingWriter) async throws -> Result
    ) async throws -> Result {
        try await EncryptingWriter.lend(to: body) {
            try await Job.run(in: store.writeLane) { _ in try makeWriter(named: name) }
        }
    }

    /// A writer for pieces that arrive in callbacks. The file appears at its `finish()`.
    public func makeWriter(named name: String) throws -> EncryptingWriter {
        try FileCommit(names: [name], kind: isCache ? .cache : .kept, in: stores).makeWriter()
    }

    /// Takes in a Tink file as it is, after authenticating all of it. The vault keeps only the key that opens it.
    public func adopt(
        _ input: ByteInput, named name: String, keyset: TinkKeyset, associatedData: Data = Data(),
        progress: ProgressHandler? = nil
    ) throws {
        try adopt(input, named: name, keyset: keyset, context: associatedData, job: Job(progress: progress))
    }

    /// Adopts off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func adopt(
        _ input: ByteInput, named name: String, keyset: TinkKeyset, associatedData: Data = Data(),
        progress: ProgressHandler? = nil
    ) async throws {
        try await Job.run(in: store.writeLane, progress: progress) {
            try adopt(input, named: name, keyset: keyset, context: associatedData, job: $0)
        }
    }

    /// The whole file, in memory.
    public func read(named name: String) throws -> Data { try read(named: name, job: Job()) }

    /// Reads the whole file off the cooperative pool. Cancelling the task throws `cancelled`.
    public func read(named name: String) async throws -> Data {
        try await Job.run(in: .quick) { try read(named: name, job: $0) }
    }

    /// Writes a file's plaintext, or the `length` bytes from `offset` on, to `output`, in constant memory.
    ///
    /// An output inside the vault's own folder throws `invalidArgument`.
    public func read(
        named name: String, to output: ByteOutput, offset: Int64 = 0, length: Int64? = nil,
        progress: ProgressHandler? = nil
    ) throws {
        try read(named: name, to: output, range: Range(offset: offset, length: length), job: Job(progress: progress))
    }

    /// Reads off the cooperative pool. Cancelling the task throws `cancelled`.
    public func read(
        named name: String, to output: ByteOutput, offset: Int64 = 0, length: Int64? = nil,
        progress: ProgressHandler? = nil
    ) async throws {
        let range = try Range(offset: offset, length: length)
        try await Job.run(progress: progress) { try read(named: name, to: output, range: range, job: $0) }
    }

    /// Opens a file for reading at any offset. The reader keeps this content when the file is replaced or deleted.
    public func reader(named name: String) throws -> DecryptingReader {
        try stores.use(name, onlyInCache: isCache) { file in
            // The reader keeps the store, and so the vault, for as long as it lives.
            let reader = try file.openIfCurrent()?.reader(job: Job()) { [store = file.store] in
                try store.lifecycle.admitReader()
            }
            if let reader { store.lifecycle.register(reader, of: file.store, record: file.record) }
            return reader
        }
    }

    func read(named name: String, to output: ByteOutput, range: Range<Int64>, job: Job) throws {
        try refuseInsideVault(output)
        try stores.use(name, onlyInCache: isCache) { file in
            try file.openIfCurrent()?.decrypt(to: output, range: range, job: job.supervised(by: store.lifecycle))
        }
    }

    func refuseInsideVault(_ output: ByteOutput) throws {
        guard let path = output.path else { return }
        try VaultPart.refuseToReplace(path)
        try store.folder.refusePlaintext(at: path)
    }

    private func read(named name: String, job: @autoclosure () -> Job) throws -> Data {
        try stores.use(name, onlyInCache: isCache) { try $0.readIfCurrent(job: job().supervised(by: store.lifecycle)) }
    }

    private func write(_ input: ByteInput, named name: String, dated dating: Dating = .now, job: Job) throws {
        try FileCommit.perform(names: [name], into: self, job: job) { commit in
            try commit.write(input, at: 0, dated: dating, job: job.supervised(by: store.lifecycle))
        }
    }

    private func adopt(_ input: ByteInput, named name: String, keyset: TinkKeyset, context: Data, job: Job) throws {
        try FileCommit.perform(names: [name], into: self, job: job) { commit in
            try commit.adopt(input, keyset: keyset, context: context, job: job.supervised(by: store.lifecycle))
        }
    }
}
