import Foundation

/// A vault's files. Each has a random key of its own, and its name and type are only in the encrypted catalog.
///
/// A name is any text; slashes are only a convention. A write replaces the file of that name, whole and durably.
public struct VaultFiles: Sendable {
    let state: VaultState

    /// Stores bytes from memory.
    public func write(_ data: Data, named name: String) throws { try write(.data(data), named: name) }

    /// Stores all of `input`, in constant memory.
    public func write(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) throws {
        try write(input, named: name, job: Job(progress: progress))
    }

    /// Stores off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func write(_ input: ByteInput, named name: String, progress: ProgressHandler? = nil) async throws {
        try await Job.run(progress: progress) { try write(input, named: name, job: $0) }
    }

    /// Stores a copy of a file. The original is left as it is.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) throws {
        try write(.file(url), named: name, progress: progress)
    }

    /// Imports off the cooperative pool. Cancelling the task leaves the vault as it was.
    public func importFile(at url: URL, named name: String, progress: ProgressHandler? = nil) async throws {
        try await write(.file(url), named: name, progress: progress)
    }

    /// Stores what `body` writes, when it returns. If it throws, the vault stays as it was.
    public func withWriter<Result>(named name: String, _ body: (EncryptingWriter) throws -> Result) throws -> Result {
        try makeWriter(named: name).finishing(after: body)
    }

    /// A writer for pieces that arrive in callbacks. The file appears at its `finish()`, which must come within three days.
    public func makeWriter(named name: String) throws -> EncryptingWriter {
        state.track(try FileCommit(names: [name], in: state).makeWriter()) {
            $0.discard(
                because: AtRestError(
                    .keyUnavailable, "the vault was locked during the write", hint: "unlock it, and start again"))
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
    public func read(named name: String) throws -> Data {
        let (record, file) = try open(name)
        return try record.decrypting { decryptor in
            try ByteOutput.collecting(capacity: Int(clamping: record.size)) {
                try decryptor.decrypt(.opened(file), to: $0)
            }
        }
    }

    /// Writes a file's plaintext, or the `length` bytes from `offset` on, to `output`, in constant memory.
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
        return state.track(try record.decrypting { try $0.reader(for: .opened(file)) }) { reader in
            reader.forgetKey { job in
                guard let record = try FileRecord.find(name, in: state), record.id == id,
                    let file = try record.openIfCurrent(in: state)
                else {
                    throw AtRestError(
                        .notFound, "\(quoted(name)) was replaced, moved or deleted, and the lock wiped its key")
                }
                return try record.decrypting { try $0.reader(for: .opened(file), job: job) }
            }
        }
    }

    /// Nil when there is no such file.
    public func info(named name: String) throws -> VaultFileInfo? {
        try infos("name = ?", name.inNFC).first
    }

    /// The files whose names start with `prefix`, in the order of their names' bytes.
    public func list(prefix: String = "") throws -> [VaultFileInfo] {
        // No UTF-8 has the byte FF, so it sorts after every longer name.
        try infos("name >= ?1 AND name < ?1 || x'ff' ORDER BY name", prefix.inNFC)
    }

    /// Renames a file. Unless `replacing`, a new name that is taken throws `alreadyExists`.
    public func move(_ name: String, to newName: String, replacing: Bool = false) throws {
        let (name, newName) = (try state.storedName(name), try state.storedName(newName, isNew: true))
        try changing { transaction in
            if name != newName, try FileRecord.delete(newName, in: transaction), !replacing {
                throw AtRestError(.alreadyExists, "the vault already has a file \(quoted(newName))")
            }
            guard try transaction.execute("UPDATE file SET name = ? WHERE name = ?", [newName, name]) == 1 else {
                throw FileRecord.noSuchFile(name)
            }
        }
    }

    /// Deletes a file and its key. Throws `notFound` when there is none.
    public func delete(named name: String) throws { try delete(named: [name]) }

    /// Deletes all of the files in one commit, or none if one of them is not there.
    public func delete(named names: [String]) throws {
        try changing { transaction in
            for name in Set(names.map(\.inNFC)).sorted() where try !FileRecord.delete(name, in: transaction) {
                throw FileRecord.noSuchFile(name)
            }
        }
    }

    func read(named name: String, to output: ByteOutput, range: Range<Int64>, job: Job) throws {
        let (record, file) = try open(name)
        try record.decrypting { try $0.decrypt(.opened(file), to: output, range: range, job: job) }
    }

    private func write(_ input: ByteInput, named name: String, job: Job) throws {
        let commit = try FileCommit(names: [name], in: state)
        try commit.write(input, at: 0, job: job)
        try commit.commit()
    }

    private func adopt(_ input: ByteInput, named name: String, keyset: TinkKeyset, context: Data, job: Job) throws {
        let commit = try FileCommit(names: [name], in: state)
        try commit.adopt(input, keyset: keyset, context: context, job: job)
        try commit.commit()
    }

    private func open(_ name: String) throws -> (FileRecord, OpenFile) {
        // Someone may replace the file between finding it and opening it.
        while let record = try FileRecord.find(name.inNFC, in: state) {
            if let file = try record.openIfCurrent(in: state) { return (record, file) }
        }
        throw FileRecord.noSuchFile(name)
    }

    private func infos(_ condition: String, _ argument: String) throws -> [VaultFileInfo] {
        try state.read {
            try $0.rows("SELECT \(VaultFileInfo.columns) FROM file WHERE \(condition)", [argument]).map(
                VaultFileInfo.init)
        }
    }

    private func changing(_ body: (SQLTransaction) throws -> Void) throws {
        try state.write(body)
        // The change has happened. Whatever this leaves, the next sweep takes.
        try? Sweeper(state: state).sweep()
    }
}
