import Foundation

/// New files on their way into the catalog, all in one commit. Releasing it uncommitted discards them.
///
/// Ids are recorded as pending before any byte is written, so that a sweep knows what a crash left.
final class FileCommit: Sendable {
    /// Past this many, one sync of the volume is quicker than one for each file.
    private static let mostSingleSyncs: Int = 8
    private static let sampleSize: Int = 4096

    private let state: VaultState
    private let names: [String]
    private let ids: [String]
    private let folder: OpenFile
    private let records: Locked<[FileRecord]> = Locked([])
    private let isCommitted: Locked<Bool> = Locked(false)

    init(names: [String], in state: VaultState) throws {
        self.state = state
        self.names = try names.map { try state.storedName($0, isNew: true) }
        var seen: Set<String> = []
        if let twice = self.names.first(where: { !seen.insert($0).inserted }) {
            throw AtRestError(.invalidArgument, "two files would both be named \(quoted(twice))")
        }
        let random = try Crypto.randomData(count: 16 * names.count)
        let ids = stride(from: 0, to: random.count, by: 16).map { random[$0..<$0 + 16].hexDigits }.sorted()
        let now = Date()
        try state.write {
            for id in ids { try $0.execute("INSERT INTO pending(id, since, isDeleted) VALUES (?, ?, 0)", [id, now]) }
        }
        try Folders.make(state.folder[.files])
        (self.ids, folder) = (ids, try OpenFile(state.folder[.files], .folder))
    }

    deinit {
        guard !isCommitted.withValue({ $0 }) else { return }
        // Only what is still pending: a commit that reported failure may have happened. A later sweep makes up for a failure here.
        _ = try? state.write { for id in ids { try $0.execute("UPDATE pending SET isDeleted = 1 WHERE id = ?", [id]) } }
        try? Sweeper(state: state).sweep()
    }

    /// Encrypts `input` as the file at `index`, and returns its length. Different files may be written at once.
    @discardableResult
    func write(_ input: ByteInput, at index: Int, job: Job) throws -> Int64 {
        let (key, context) = (TinkKey(material: try .random()), Data(ids[index].utf8))
        let (sample, stored) = (Locked(Data()), Locked<StoredFile.Summary?>(nil))
        let sampled = input.inspected { opened, _ in
            let stream = LookaheadStream(opened.stream)
            try sample.withValue { $0 = Data(try stream.peek(Self.sampleSize)) }
            opened.stream = stream
        }
        let output = output(at: index) { summary in stored.withValue { $0 = summary } }
        try Encryptor(key: key, associatedData: context).encrypt(sampled, to: output, job: job)
        return stored.withValue { $0 }.map {
            add(at: index, key: key, context: context, stored: $0, sample: sample.withValue { $0 })
        } ?? 0
    }

    /// A writer for the only file, which commits when it is finished.
    func makeWriter() throws -> EncryptingWriter {
        let (key, context) = (TinkKey(material: try .random()), Data(ids[0].utf8))
        return try Encryptor(key: key, associatedData: context).makeWriter(
            to: output(at: 0) { [self] stored in
                add(at: 0, key: key, context: context, stored: stored, sample: try sample(key: key, context: context))
                try commit()
            })
    }

    /// Copies a Tink file in as the only file, and authenticates the copy, which no one else can change meanwhile.
    func adopt(_ input: ByteInput, keyset: TinkKeyset, context: Data, job: Job) throws {
        let target = try OpenFile(path(at: 0), .create)
        try input.copy(to: target, job: Job(parent: job))
        try target.sync()
        try target.close()
        for (number, key) in keyset.enabledKeys.enumerated() {
            do {
                try Decryptor(key: key, associatedData: context).decrypt(
                    .file(atPath: path(at: 0)), to: .nowhere, range: 0..<Int64.max, job: job)
            } catch let error as AtRestError where error.code == .wrongKey && number + 1 < keyset.enabledKeys.count {
                continue
            }
            let header = Data(try OpenFile(path(at: 0), .read).bytes(at: 0, count: key.headerSize))
            add(
                at: 0, key: key, context: context, stored: (header, target.written),
                sample: try sample(key: key, context: context))
            return
        }
    }

    func commit() throws {
        if ids.count > Self.mostSingleSyncs { try folder.syncVolume() } else { try Folders.sync(state.folder[.files]) }
        let records = records.withValue { $0 }.sorted { $0.id < $1.id }
        let replacesAny = try state.write { transaction in
            try records.reduce(false) { replacesAny, record in
                guard try transaction.execute("DELETE FROM pending WHERE id = ? AND NOT isDeleted", [record.id]) == 1
                else {
                    throw AtRestError(
                        .busy, "writing \(quoted(record.name)) took so long that it was swept away",
                        hint: "write it again")
                }
                return try record.save(in: transaction) || replacesAny
            }
        }
        isCommitted.withValue { $0 = true }
        // The write has happened. Whatever this leaves, the next sweep takes.
        if replacesAny { try? Sweeper(state: state).sweep() }
    }

    private func path(at index: Int) -> String { state.folder[.files, ids[index]] }

    private func output(at index: Int, done: @escaping @Sendable (StoredFile.Summary) throws -> Void) -> ByteOutput {
        .sink { [self] job in
            let file = try OpenFile(path(at: index), .create, named: "a file in the vault")
            return StoredFile(file, syncs: ids.count <= Self.mostSingleSyncs, job: job, done: done)
        }
    }

    private func sample(key: TinkKey, context: Data) throws -> Data {
        try Decryptor(key: key, associatedData: context).reader(for: .file(atPath: path(at: 0))).read(
            at: 0, count: Self.sampleSize)
    }

    @discardableResult
    private func add(at index: Int, key: TinkKey, context: Data, stored: StoredFile.Summary, sample: Data) -> Int64 {
        let size = key.plaintextLength(fileSize: stored.size)
        let record = FileRecord(
            name: names[index], id: ids[index], key: key.serialized.insecureExport(), context: context,
            header: stored.header,
            storedSize: stored.size, size: size, type: FileType(recognizing: sample, fileSize: size).name)
        records.withValue { $0.append(record) }
        return size
    }
}

/// A new file in `files/`. It needs no temporary name, since nothing refers to it until the commit.
private final class StoredFile: ByteSink {
    typealias Summary = (header: Data, size: Int64)

    private let file: OpenFile
    private let syncs: Bool
    private let job: Job
    private let done: (Summary) throws -> Void
    private var header: Data?

    init(_ file: OpenFile, syncs: Bool, job: Job, done: @escaping (Summary) throws -> Void) {
        (self.file, self.syncs, self.job, self.done) = (file, syncs, job, done)
    }

    /// The header comes first, and by itself. It waits for a small file's one segment, which saves a system call.
    func write(_ buffer: ByteBuffer) throws {
        guard let header else { return header = Data(buffer) }
        guard file.written == 0 else { return try file.write(buffer, job: job) }
        try (header + Data(buffer)).withBuffer { try file.write($0, job: job) }
    }

    func finish() throws {
        if syncs { try file.sync() }
        try file.close()
        try done((header ?? Data(), file.written))
    }
}
