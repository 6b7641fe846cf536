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

    /// Past this many, one sync of the volume is quicker than one for each file.
    private static let mostSingleSyncs: Int = 8

    private let store: FileStore
    private let slots: [FileSlot]
    private let partPath: String
    /// Opened early, since a sync of the volume reports only the failures since then.
    private let volume: OpenFile
    private let marker: WriteMarker
    private let written = Locked<[NewFile]>([])
    private let stage = Locked(Stage.writing)

    private var syncsEachFile: Bool { slots.count <= Self.mostSingleSyncs }

    /// With `isImport`, it drops earlier tries at the same names, so that kills cannot fill the disk.
    init(names: [String], isCache: Bool, isImport: Bool = false, in store: FileStore) throws {
        let part: VaultFolder.Part = isCache ? .cache : .files
        let names = try Self.storedNames(names, limits: store.limits)
        self.store = store
        slots = zip(names, try Self.newIDs(count: names.count)).map { name, id in
            FileSlot(name: name, id: id, isCache: isCache, path: store.folder[part, id])
        }
        partPath = store.folder[part]
        try store.lifecycle.admit()
        try store.folder.ensure(part)
        volume = try OpenFile(partPath, .folder)
        marker = try WriteMarker(creatingIn: store.folder)
        let droppedCount = try AtRestError.preparingChange { try recordAsPending(isImport: isImport) }
        if droppedCount > 0 { try discardingOnFailure(store.sweeper.removeDeleted) }
    }

    /// For a writer that the app drops unfinished. Its row in `pending` is left to a sweep.
    deinit {
        guard stage.withValue({ $0 }) != .ended else { return }
        if removeUncommittedBytes() { marker.remove() } else { marker.abandon() }
    }

    /// Commits what `body` writes, or discards it.
    static func perform(names: [String], isCache: Bool, in store: FileStore, _ body: (FileCommit) throws -> Void) throws
    {
        let commit = try FileCommit(names: names, isCache: isCache, in: store)
        try commit.discardingOnFailure {
            try body(commit)
            try commit.commit()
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
        let (encryptor, output) = try encryption(into: slots[index]) { [self] stream in
            var file = NewFile(stream, in: slots[index], sample: sample.withValue { $0 })
            file.modified = modified.withValue { $0 }
            size.withValue { $0 = file.size }
            written.withValue { $0.append(file) }
        }
        try encryptor.encrypt(sampled, to: output, job: job)
        return size.withValue { $0 }
    }

    /// A writer for the only file, which commits when it is finished.
    func makeWriter() throws -> EncryptingWriter {
        let (encryptor, output) = try encryption(into: slots[0]) { [self] stream in
            let file = try NewFile(sampling: stream, in: slots[0])
            written.withValue { $0 = [file] }
        }
        return try discardingOnFailure { try encryptor.makeWriter(to: output, commit: commit) }
    }

    /// Copies a Tink file in as the only file, and authenticates the copy, which no one else can change meanwhile.
    func adopt(_ input: ByteInput, keyset: TinkKeyset, context: Data, job: Job) throws {
        let target = try OpenFile(slots[0].path, .create)
        try input.copy(to: target, job: Job(parent: job))
        try target.sync()
        try target.close()
        let file = try NewFile(
            verifying: slots[0], keys: keyset.enabledKeys, hint: keyset.hintAtUntriedKeys, context: context, job: job)
        written.withValue { $0 = [file] }
    }

    /// The file at `index` as it is in its folder, before the commit.
    func readBack(at index: Int, job: Job) throws -> DecryptingReader? {
        let slot = slots[index]
        let file = written.withValue { files in files.first { $0.record.id == slot.id } }
        return try file?.record.decrypting { try $0.reader(for: .file(atPath: slot.path), job: job) }
    }

    func commit() throws { try commit { _, _ in true } }

    /// Files that were not written, or that `admits` refuses, are discarded. After a failure it can be tried again.
    func commit(admitting admits: (NewFile, Tables) throws -> Bool) throws {
        try store.lifecycle.admit()
        if syncsEachFile { try Folders.sync(partPath) } else { try volume.syncVolume() }
        let leavesBytes = try store.catalog.write { tables in
            defer { stage.withValue { $0 = .mayBeCommitted } }
            return try record(in: tables, admitting: admits)
        }
        stage.withValue { $0 = .ended }
        marker.remove()
        // The write has happened. Whatever this leaves, the next sweep takes.
        if leavesBytes { try? store.sweeper.removeDeleted() }
    }

    /// Returns whether that has deleted any file.
    private func record(in tables: Tables, admitting admits: (NewFile, Tables) throws -> Bool) throws -> Bool {
        var files = written.withValue { $0 }
        files.sort { $0.record.id < $1.record.id }
        let admitted = try files.filter { try admits($0, tables) }
        var hasDeleted = admitted.count < slots.count
        if hasDeleted {
            let admittedIDs = Set(admitted.map(\.record.id))
            for slot in slots where !admittedIDs.contains(slot.id) { try tables.pending.markDeleted(slot.id) }
        }
        for file in admitted {
            guard try tables.pending.finish(file.record.id) else {
                throw AtRestError(
                    .busy,
                    "writing \(quoted(file.record.name)) took so long that it was swept away, or another migration began it",
                    hint: "write it again")
            }
            if try tables.files.save(file) { hasDeleted = true }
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
            try? store.sweeper.removeDeleted()
        }
        stage.withValue { $0 = .ended }
        if isCleared { marker.remove() } else { marker.abandon() }
    }

    /// Returns whether none is left.
    private func removeUncommittedBytes() -> Bool {
        guard stage.withValue({ $0 }) == .writing else { return false }
        var isCleared = true
        for slot in slots where (try? Files.remove(slot.path)) == nil { isCleared = false }
        return isCleared
    }

    private func markAllDeleted() throws {
        try store.catalog.write { tables in
            for slot in slots { try tables.pending.markDeleted(slot.id) }
        }
    }

    /// Returns how many earlier tries it has dropped.
    private func recordAsPending(isImport: Bool) throws -> Int {
        try store.catalog.write { tables in
            var droppedCount = 0
            for slot in slots {
                if isImport { droppedCount += try tables.pending.markDeleted(importedAs: slot.name) }
                try tables.pending.begin(
                    slot.id, since: marker.since, isCache: slot.isCache, importedAs: isImport ? slot.name : nil)
            }
            return droppedCount
        }
    }

    /// A new key for a slot, and the output to use it with.
    private func encryption(into slot: FileSlot, completion: @escaping @Sendable (StoredStream) throws -> Void) throws
        -> (encryptor: Encryptor, output: ByteOutput)
    {
        let key = TinkKey(material: try .random())
        let context = Data(slot.id.utf8)
        let output = ByteOutput.sink { [syncsEachFile] job in
            try NewFileSink(path: slot.path, syncs: syncsEachFile, job: job) { header, size in
                try completion(StoredStream(key: key, context: context, header: header, size: size))
            }
        }
        return (Encryptor(key: key, associatedData: context), output)
    }

    private static func storedNames(_ names: [String], limits: Limits) throws -> [String] {
        let stored = try names.map { try $0.asStoredName(limits: limits) }
        var seen: Set<String> = []
        for name in stored where !seen.insert(name).inserted {
            throw AtRestError(.invalidArgument, "two files would both be named \(quoted(name))")
        }
        return stored
    }

    /// Sorted, which fills the catalog's pages one after another.
    private static func newIDs(count: Int) throws -> [String] {
        let random = try Crypto.randomData(count: 16 * count)
        return stride(from: 0, to: random.count, by: 16).map { random[$0..<$0 + 16].hexDigits }.sorted()
    }
}
