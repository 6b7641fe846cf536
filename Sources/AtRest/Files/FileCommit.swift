import Foundation

/// New files on their way into the catalog, all in one commit. Releasing it uncommitted discards them.
///
/// Ids are recorded as pending before any byte is written, so that a sweep knows what a crash left.
final class FileCommit: Sendable {
    /// Past this many, one sync of the volume is quicker than one for each file.
    private static let mostSingleSyncs: Int = 8

    private let state: VaultState
    private let names: [String]
    private let ids: [String]
    private let part: VaultFolder.Part
    private let folder: OpenFile
    private let marker: WriteMarker
    private let files: Locked<[NewFile]> = Locked([])
    private let isRecorded: Locked<Bool> = Locked(false)
    private let mayBeCommitted: Locked<Bool> = Locked(false)
    private let isCommitted: Locked<Bool> = Locked(false)

    /// With `isImport`, it drops earlier tries at the same names, so that kills cannot fill the disk.
    init(names: [String], isCache: Bool, isImport: Bool = false, in state: VaultState) throws {
        (self.state, part) = (state, isCache ? .cache : .files)
        self.names = try names.map { try state.storedName($0, isNew: true) }
        var seen: Set<String> = []
        if let twice = self.names.first(where: { !seen.insert($0).inserted }) {
            throw AtRestError(.invalidArgument, "two files would both be named \(quoted(twice))")
        }
        let random = try Crypto.randomData(count: 16 * names.count)
        let ids = stride(from: 0, to: random.count, by: 16).map { random[$0..<$0 + 16].hexDigits }.sorted()
        self.ids = ids
        try state.gate.admit()
        try state.folder.ensure(part)
        folder = try OpenFile(state.folder[part], .folder)
        marker = try WriteMarker(creatingIn: state.folder)
        let dropped = try AtRestError.preparingChange { try recordAsPending(isImport: isImport) }
        if dropped > 0 { try Sweeper(state: state).removeDeleted() }
    }

    deinit {
        guard !isCommitted.withValue({ $0 }) else { return }
        // At once, since the catalog cannot be written while the vault is suspended, or the disk is full.
        var isCleared = !mayBeCommitted.withValue { $0 }
        if isCleared {
            for index in ids.indices where (try? Files.remove(path(at: index))) == nil { isCleared = false }
        }
        // Only what is still pending: a commit that reported failure may have happened.
        if isRecorded.withValue({ $0 }), (try? markAsDeleted()) != nil {
            isCleared = true
            try? Sweeper(state: state).removeDeleted()
        }
        if isCleared { marker.remove() } else { marker.abandon() }
    }

    /// Returns how many earlier tries it has dropped.
    private func recordAsPending(isImport: Bool) throws -> Int {
        var dropped = 0
        try state.write { transaction in
            for (id, name) in zip(ids, names) {
                if isImport {
                    dropped += try transaction.execute("UPDATE pending SET isDeleted = 1 WHERE importedAs = ?", [name])
                }
                try transaction.execute(
                    "INSERT INTO pending(id, since, isDeleted, isCache, importedAs) VALUES (?, ?, 0, ?, ?)",
                    [id, marker.since, part == .cache, isImport ? name : nil])
            }
        }
        isRecorded.withValue { $0 = true }
        return dropped
    }

    private func markAsDeleted() throws {
        try state.write { transaction in
            for id in ids { try transaction.execute("UPDATE pending SET isDeleted = 1 WHERE id = ?", [id]) }
        }
    }

    /// Encrypts `input` as the file at `index`, and returns its length. Different files may be written at once.
    @discardableResult
    func write(_ input: ByteInput, at index: Int, dated dating: Dating = .now, job: Job) throws -> Int64 {
        let key = TinkKey(material: try .random())
        let context = Data(ids[index].utf8)
        let sample = Locked(Data())
        let source = Locked<FileStatus?>(nil)
        let stored = Locked<StoredFile.Summary?>(nil)
        let sampled = input.inspected { opened, _ in
            let stream = LookaheadStream(opened.stream)
            try sample.withValue { $0 = Data(try stream.peek(NewFile.sampleSize)) }
            source.withValue { $0 = opened.status }
            opened.stream = stream
        }
        let output = output(at: index) { summary in stored.withValue { $0 = summary } }
        try Encryptor(key: key, associatedData: context).encrypt(sampled, to: output, job: job)
        guard let summary = stored.withValue({ $0 }) else { return 0 }
        return add(
            at: index, key: key, context: context, stored: summary, sample: sample.withValue { $0 },
            modified: dating.date(forCopyOf: source.withValue { $0 }))
    }

    /// A writer for the only file, which commits when it is finished.
    func makeWriter() throws -> EncryptingWriter {
        let (key, context) = (TinkKey(material: try .random()), Data(ids[0].utf8))
        let output = output(at: 0) { [self] stored in
            add(
                at: 0, key: key, context: context, stored: stored,
                sample: try NewFile.sample(of: path(at: 0), key: key, context: context))
        }
        return try Encryptor(key: key, associatedData: context).makeWriter(to: output, commit: commit)
    }

    /// Copies a Tink file in as the only file, and authenticates the copy, which no one else can change meanwhile.
    func adopt(_ input: ByteInput, keyset: TinkKeyset, context: Data, job: Job) throws {
        let target = try OpenFile(path(at: 0), .create)
        try input.copy(to: target, job: Job(parent: job))
        try target.sync()
        try target.close()
        let file = try NewFile(
            verifying: path(at: 0), name: names[0], id: ids[0], isCache: part == .cache, keys: keyset.enabledKeys,
            hint: keyset.hintAtUntriedKeys,
            context: context, job: job)
        files.withValue { $0 = [file] }
    }

    /// The file at `index` as it is in its folder, before the commit.
    func readBack(at index: Int, job: Job) throws -> DecryptingReader? {
        try files.withValue { $0.first { $0.record.id == ids[index] } }?.record.decrypting {
            try $0.reader(for: .file(atPath: path(at: index)), job: job)
        }
    }

    func commit() throws { try commit { _, _ in true } }

    /// Files that were not written, or that `admits` refuses, are discarded.
    func commit(admitting admits: (NewFile, SQLTransaction) throws -> Bool) throws {
        try state.gate.admit()
        if ids.count > Self.mostSingleSyncs { try folder.syncVolume() } else { try Folders.sync(state.folder[part]) }
        let files = files.withValue { $0 }.sorted { $0.record.id < $1.record.id }
        let leavesAny = try state.write { transaction in
            defer { mayBeCommitted.withValue { $0 = true } }
            let admitted = try files.filter { try admits($0, transaction) }
            for id in admitted.count < ids.count ? Set(ids).subtracting(admitted.map(\.record.id)) : [] {
                try transaction.execute("UPDATE pending SET isDeleted = 1 WHERE id = ?", [id])
            }
            return try admitted.reduce(admitted.count < ids.count) { leavesAny, file in
                guard
                    try transaction.execute("DELETE FROM pending WHERE id = ? AND NOT isDeleted", [file.record.id]) == 1
                else {
                    throw AtRestError(
                        .busy,
                        "writing \(quoted(file.record.name)) took so long that it was swept away, or another migration began it",
                        hint: "write it again")
                }
                return try file.save(in: transaction) || leavesAny
            }
        }
        isCommitted.withValue { $0 = true }
        marker.remove()
        // The write has happened. Whatever this leaves, the next sweep takes.
        if leavesAny { try? Sweeper(state: state).removeDeleted() }
    }

    private func path(at index: Int) -> String { state.folder[part, ids[index]] }

    private func output(at index: Int, done: @escaping @Sendable (StoredFile.Summary) throws -> Void) -> ByteOutput {
        .sink { [self] job in
            let file = try OpenFile(path(at: index), .create, named: "a file in the vault")
            return StoredFile(file, syncs: ids.count <= Self.mostSingleSyncs, job: job, done: done)
        }
    }

    @discardableResult
    private func add(
        at index: Int, key: TinkKey, context: Data, stored: StoredFile.Summary, sample: Data, modified: Date? = nil
    ) -> Int64 {
        var file = NewFile(
            name: names[index], id: ids[index], isCache: part == .cache, key: key, context: context, stored: stored,
            sample: sample)
        file.modified = modified
        files.withValue { $0.append(file) }
        return file.size
    }
}

/// A new file in `files/` or `cache/`. It needs no temporary name, since nothing refers to it until the commit.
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
        try syncs ? file.close() : file.closeBeforeVolumeSync()
        try done((header ?? Data(), file.written))
    }
}
