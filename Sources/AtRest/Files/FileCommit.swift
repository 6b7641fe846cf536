import Foundation

/// New files on their way into the catalog, all in one commit.
///
/// Ids are recorded as pending before any byte is written, so that a sweep knows what a crash left.
final class FileCommit: Sendable {
    private enum Stage {
        case writing
        /// A commit that reports failure may have happened.
        case mayBeCommitted
        /// Committed or discarded.
        case ended
    }

    private struct Content {
        let type: FileType
        let modified: Date?
    }

    /// Past this many, one sync of the volume is quicker than one for each file.
    private static let mostSingleSyncs: Int = 8

    private let store: FileStore
    private let batch: FileBatch
    private let partPath: String
    /// For a batch too large to sync each file. Opened early, since a sync reports only the failures since then.
    private let volume = Locked<OpenFile?>(nil)
    private let marker: WriteMarker
    private let stage = Locked(Stage.writing)

    private var syncsEachFile: Bool { batch.names.count <= Self.mostSingleSyncs }

    /// With `isImport`, it drops earlier tries at the same names, so that kills cannot fill the disk.
    init(names: [String], isCache: Bool, isImport: Bool = false, in store: FileStore, job: Job? = nil) throws {
        let part: VaultFolder.Part = isCache ? .cache : .files
        self.store = store
        batch = try FileBatch(names: names, isCache: isCache, in: store.folder, limits: store.limits)
        partPath = store.folder[part]
        try store.lifecycle.admit()
        try store.folder.ensure(part)
        marker = try WriteMarker(creatingIn: store.folder)
        let droppedCount = try AtRestError.preparingChange { try recordAsPending(isImport: isImport, job: job) }
        try discardingOnFailure {
            if droppedCount > 0 { try store.sweeper.removeDeleted() }
            if !syncsEachFile { try volume.withValue { $0 = try OpenFile(partPath, .folder) } }
        }
    }

    /// For a writer that the app drops unfinished. Its row in `pending` is left to a sweep.
    deinit {
        guard stage.withValue({ $0 }) != .ended else { return }
        if removeUncommittedBytes() { marker.remove() } else { marker.abandon() }
    }

    /// Commits what `body` writes, or discards it.
    static func perform(
        names: [String], isCache: Bool, in store: FileStore, job: Job, _ body: (FileCommit) throws -> Void
    ) throws {
        let commit = try FileCommit(names: names, isCache: isCache, in: store, job: job)
        try commit.discardingOnFailure {
            try body(commit)
            try commit.commit(job: job)
        }
    }

    /// After a failure, nothing more may be done with it.
    func discardingOnFailure<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch {
            discard()
            throw error
        }
    }

    /// Encrypts `input` as the file at `index`, and returns its length. Different files may be written at once.
    @discardableResult
    func write(_ input: ByteInput, at index: Int, dated dating: Dating = .now, job: Job) throws -> Int64 {
        let sample = Locked(Data())
        let modified = Locked<Date?>(nil)
        let size = Locked<Int64>(0)
        let sampled = input.inspected { opened, _ in
            let stream = LookaheadStream(opened.stream)
            try sample.withValue { $0 = Data(try stream.peek(NewFile.sampleSize)) }
            modified.withValue { $0 = dating.date(forCopyOf: opened.status) }
            opened.stream = stream
        }
        let (encryptor, output) = try encryption(at: index, staysOpen: true) { stream in
            size.withValue { $0 = stream.plaintextSize }
            return Content(type: stream.type(ofSample: sample.withValue { $0 }), modified: modified.withValue { $0 })
        }
        try encryptor.encrypt(sampled, to: output, job: job)
        return size.withValue { $0 }
    }

    /// A writer for the only file, which commits when it is finished.
    func makeWriter() throws -> EncryptingWriter {
        let slot = batch.slot(at: 0)
        let (encryptor, output) = try encryption(at: 0, staysOpen: false) {
            Content(type: try $0.type(sampling: slot), modified: nil)
        }
        return try discardingOnFailure {
            try encryptor.makeWriter(to: output, lane: store.writeLane) { try self.commit() }
        }
    }

    /// Copies a Tink file in as the only file, and authenticates the copy, which no one else can change meanwhile.
    func adopt(_ input: ByteInput, keyset: TinkKeyset, context: Data, job: Job) throws {
        let slot = batch.slot(at: 0)
        let target = try OpenFile(slot.path, .create)
        try input.copy(to: target, job: Job(parent: job))
        try target.sync()
        try target.close()
        let file = try NewFile(
            verifying: slot, keys: keyset.enabledKeys, hint: keyset.hintAtUntriedKeys, context: context, job: job)
        batch.noteAdopted(file)
    }

    /// The file at `index` as it is in its folder, before the commit.
    func readBack(at index: Int, job: Job) throws -> DecryptingReader? {
        let path = batch.slot(at: index).path
        return try batch.file(at: index)?.record.decrypting { try $0.reader(for: .file(atPath: path), job: job) }
    }

    /// Files that were not written, or whose names `admits` refuses, are discarded. After a failure it can be tried again.
    func commit(job: Job? = nil, admitting admits: (String, Tables) throws -> Bool = { _, _ in true }) throws {
        try store.lifecycle.admit()
        try syncNewFiles()
        let leavesBytes = try store.catalog.write(job: job) { tables in
            defer { stage.withValue { $0 = .mayBeCommitted } }
            return try record(in: tables, admitting: admits)
        }
        stage.withValue { $0 = .ended }
        marker.remove()
        // The write has happened. Whatever this leaves, the next sweep takes.
        if leavesBytes { _ = try? store.sweeper.removeDeleted() }
    }

    private func syncNewFiles() throws {
        try volume.withValue { volume in
            guard let open = volume else { return try Folders.sync(partPath) }
            try open.syncVolume()
            // So that the wait for the catalog holds no descriptor.
            volume = nil
        }
    }

    /// Returns whether that has deleted any file.
    private func record(in tables: Tables, admitting admits: (String, Tables) throws -> Bool) throws -> Bool {
        var admitted: [Int] = []
        // All of these first, so that the files' rows go into the pages that this frees.
        for index in batch.indices {
            guard batch.isWritten(at: index), try admits(batch.names[index], tables) else {
                try tables.pending.markDeleted(batch.id(at: index))
                continue
            }
            guard try tables.pending.finish(batch.id(at: index)) else {
                throw AtRestError(
                    .busy,
                    "writing \(quoted(batch.names[index])) took so long that it was swept away, or another migration began it",
                    hint: "write it again")
            }
            admitted.append(index)
        }
        var hasDeleted = admitted.count < batch.names.count
        for index in admitted {
            if let file = batch.file(at: index), try tables.files.save(file) { hasDeleted = true }
        }
        return hasDeleted
    }

    private func discard() {
        guard stage.withValue({ $0 }) != .ended else { return }
        // First, since the catalog cannot be written while the vault is suspended, or the disk is full.
        var isCleared = removeUncommittedBytes()
        // This touches only what is still pending, and so nothing of a commit that has happened after all.
        if (try? markAllDeleted()) != nil {
            isCleared = true
            _ = try? store.sweeper.removeDeleted()
        }
        stage.withValue { $0 = .ended }
        if isCleared { marker.remove() } else { marker.abandon() }
    }

    /// Returns whether none is left.
    private func removeUncommittedBytes() -> Bool {
        guard stage.withValue({ $0 }) == .writing else { return false }
        var isCleared = true
        for index in batch.indices where (try? Files.remove(batch.slot(at: index).path)) == nil { isCleared = false }
        return isCleared
    }

    private func markAllDeleted() throws {
        try store.catalog.write { tables in
            for index in batch.indices { try tables.pending.markDeleted(batch.id(at: index)) }
        }
    }

    /// Returns how many earlier tries it has dropped.
    private func recordAsPending(isImport: Bool, job: Job?) throws -> Int {
        try store.catalog.write(job: job) { tables in
            var droppedCount = 0
            for (index, name) in batch.names.enumerated() {
                if isImport { droppedCount += try tables.pending.markDeleted(importedAs: name) }
                try tables.pending.begin(
                    batch.id(at: index), since: marker.since, isCache: batch.isCache, importedAs: isImport ? name : nil)
            }
            return droppedCount
        }
    }

    /// A new key for the file at `index`, and the output to use it with. `describe` is called when that is finished.
    private func encryption(
        at index: Int, staysOpen: Bool, describe: @escaping @Sendable (StoredStream) throws -> Content
    ) throws
        -> (encryptor: Encryptor, output: ByteOutput)
    {
        let slot = batch.slot(at: index)
        let material = try SecretBytes.random()
        let key = TinkKey(material: material)
        let context = Data(slot.id.utf8)
        let output = ByteOutput.sink { [batch, syncsEachFile] job in
            try NewFileSink(path: slot.path, syncs: syncsEachFile, staysOpen: staysOpen, job: job) { header, size in
                let stream = StoredStream(key: key, context: context, header: header, size: size)
                let content = try describe(stream)
                batch.noteWritten(
                    at: index, material: material, stream: stream, type: content.type, modified: content.modified)
            }
        }
        return (Encryptor(key: key, associatedData: context), output)
    }
}
