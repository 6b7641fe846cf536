import Foundation

/// A vault's files. Each has a random key of its own, and its name and type are only in the encrypted catalog.
///
/// A name is any text; slashes are only a convention. A write replaces the file of that name, whole and durably.
public struct VaultFiles: Sendable {
    let state: VaultState
    /// It then writes cache files, and sees no others.
    var isCache: Bool = false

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
        try await Job.run(progress: progress) { try write(input, named: name, job: $0) }
    }

    /// Stores a copy of a file, with its modification date. The original is left as it is.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) throws {
        try write(.file(url), named: name, dated: .asInput, job: Job(progress: progress))
    }

    /// Imports off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) async throws {
        try await Job.run(progress: progress) { try write(.file(url), named: name, dated: .asInput, job: $0) }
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
        try await Job.run { _ in try makeWriter(named: name) }.finishing(after: body)
    }

    /// A writer for pieces that arrive in callbacks. The file appears at its `finish()`.
    public func makeWriter(named name: String) throws -> EncryptingWriter {
        state.gate.watch(try FileCommit(names: [name], isCache: isCache, in: state).makeWriter()) { writer, closure in
            let locked = AtRestError(
                .keyUnavailable, "the vault was locked during the write", hint: "unlock it, and start again")
            // It holds no lock, so it can wait out a suspension.
            if closure != .suspended { writer.discard(because: closure == .locked ? locked : closure.error) }
            return true
        }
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
        try await Job.run(progress: progress) {
            try adopt(input, named: name, keyset: keyset, context: associatedData, job: $0)
        }
    }

    /// The whole file, in memory.
    public func read(named name: String) throws -> Data { try read(named: name, job: Job()) }

    /// Reads the whole file off the cooperative pool. Cancelling the task throws `cancelled`.
    public func read(named name: String) async throws -> Data { try await Job.run { try read(named: name, job: $0) } }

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
        let (record, file) = try open(name)
        let (state, name, id) = (state, record.name, record.id)
        // It holds no lock, so a player can go on while the vault is suspended.
        let admit: @Sendable () throws -> Void = { if state.gate.closure != .suspended { try state.gate.admit() } }
        let reader = try record.decrypting { try $0.reader(for: .opened(file), job: Job(), admit: admit) }
        // Weak, or the gate would keep its own vault, and the keys, for good.
        return state.gate.watch(reader) { [weak state] reader, closure in
            guard closure != .suspended, let state else { return true }
            reader.forgetKey { job in
                guard let record = try FileRecord.find(name, in: state), record.id == id,
                    let file = try record.openIfCurrent(in: state)
                else {
                    throw AtRestError(
                        .notFound, "\(quoted(name)) was replaced, moved or deleted, and the lock wiped its key")
                }
                return try record.decrypting { try $0.reader(for: .opened(file), job: job) }
            }
            return true
        }
    }

    func read(named name: String, to output: ByteOutput, range: Range<Int64>, job: Job) throws {
        if let path = output.path {
            try VaultPart.refuseToReplace(path)
            try state.folder.refusePlaintext(at: path)
        }
        let (record, file) = try open(name)
        try record.decrypting { try $0.decrypt(.opened(file), to: output, range: range, job: job.passing(state.gate)) }
    }

    private func read(named name: String, job: @autoclosure () -> Job) throws -> Data {
        try withRecord(name) { try $0.readIfCurrent(in: state, job: job().passing(state.gate)) }
    }

    private func write(_ input: ByteInput, named name: String, dated dating: Dating = .now, job: Job) throws {
        let commit = try FileCommit(names: [name], isCache: isCache, in: state)
        try commit.write(input, at: 0, dated: dating, job: job.passing(state.gate))
        try commit.commit()
    }

    private func adopt(_ input: ByteInput, named name: String, keyset: TinkKeyset, context: Data, job: Job) throws {
        let commit = try FileCommit(names: [name], isCache: isCache, in: state)
        try commit.adopt(input, keyset: keyset, context: context, job: job.passing(state.gate))
        try commit.commit()
    }

    private func open(_ name: String) throws -> (FileRecord, OpenFile) {
        try withRecord(name) { record in try record.openIfCurrent(in: state).map { (record, $0) } }
    }

    /// `open` returns nil when the bytes are gone, as when someone has replaced the file since it was found.
    private func withRecord<Result>(_ name: String, open: (FileRecord) throws -> Result?) throws -> Result {
        var gone: FileRecord?
        while let record = try FileRecord.find(name.inNFC, in: state), record.isCache || !isCache {
            if record.isCache, record.id == gone?.id {
                state.cacheUse.noteGone(name: record.name, id: record.id)
                break
            }
            if let result = try open(record) {
                if record.isCache { state.cacheUse.noteRead(of: record.name) }
                return result
            }
            gone = record
        }
        throw FileRecord.noSuchFile(name)
    }
}
