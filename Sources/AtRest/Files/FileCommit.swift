import Foundation

/// New files on their way into the catalog, all in one commit.
///
/// A marker names their ids before any byte is written, so that a sweep knows what a crash left.
final class FileCommit: Sendable {
    typealias Saving = (NewFile, Tables) throws -> Void

    enum Kind {
        case kept
        /// In the cache's own catalog, with no flush.
        case cache
        /// In the cache, but as durable as a kept file.
        case durableCache
    }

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

    private let stores: FileStores
    private let kind: Kind
    private let isImport: Bool
    private let batch: FileBatch
    private let partPath: String
    /// For a batch too large to sync each file. Opened early, since a sync reports only the failures since then.
    private let volume = Locked<OpenFile?>(nil)
    private let marker: WriteMarker
    private let stage = Locked(Stage.writing)

    private var store: FileStore { stores.main }

    private var durability: NewFileSink.Durability {
        guard kind != .cache else { return .none }
        return batch.names.count <= Self.mostSingleSyncs ? .own : .withVolume
    }

    /// With `isImport`, it drops earlier tries at the same names, so that kills cannot fill the disk.
    init(names: [String], kind: Kind, isImport: Bool = false, in stores: FileStores) throws {
        let store = stores.main
        let part: VaultFolder.Part = kind == .kept ? .files : .cache
        self.stores = stores
        self.kind = kind
        self.isImport = isImport
        batch = try FileBatch(names: names, isCache: kind != .kept, in: store.folder, limits: store.limits)
        partPath = store.folder[part]
        try store.lifecycle.admit()
        try store.folder.ensure(part)
        marker = try WriteMarker(idPrefix: batch.idPrefix, creatingIn: store.folder)
        try discardingOnFailure {
            if isImport { try AtRestError.preparingChange(replaceEarlierTries) }
            if durability == .withVolume { try volume.withValue { $0 = try OpenFile(partPath, .folder) } }
        }
    }

    /// For a writer that the app drops unfinished.
    deinit {
        guard stage.withValue({ $0 }) != .ended else { return }
        if stage.withValue({ $0 }) == .writing, removeBytes() { marker.remove() } else { marker.abandon() }
    }

    /// Commits what `body` writes, or discards it.
    static func perform(names: [String], into files: VaultFiles, job: Job, _ body: (FileCommit) throws -> Void) throws {
        let commit = try FileCommit(names: names, kind: files.isCache ? .cache : .kept, in: files.stores)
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

    /// A writer for the only file, which calls `commit` when it is finished.
    func makeWriter(commit: @escaping @Sendable (FileCommit) throws -> Void = { try $0.commit() }) throws
        -> EncryptingWriter
    {
        let slot = batch.slot(at: 0)
        let (encryptor, output) = try encryption(at: 0, staysOpen: false) {
            Content(type: try $0.type(sampling: slot), modified: nil)
        }
        let writer = try discardingOnFailure {
            try encryptor.makeWriter(to: output, lane: store.writeLane) { try commit(self) }
        }
        store.lifecycle.register(writer)
        return writer
    }

    /// Copies a Tink file in as the only file, and authenticates the copy, which no one else can change meanwhile.
    func adopt(_ input: ByteInput, keyset: TinkKeyset, context: Data, job: Job) throws {
        let slot = batch.slot(at: 0)
        let target = try OpenFile(slot.path, .create)
        try input.copy(to: target, job: Job(parent: job))
        if kind != .cache { try target.sync(as: .barrier) }
        try target.close()
        let file = try NewFile(
            verifying: slot, keys: keyset.enabledKeys, hint: keyset.hintAtUntriedKeys, context: context, job: job)
        batch.noteAdopted(file)
    }

    /// The file at `index` as it is in its folder, before the commit.
    func readBack(at index: Int, job: Job) throws -> DecryptingReader? {
        guard let record = batch.file(at: index)?.record else { return nil }
        let part = StoredFile(record: record, store: store).parts[0]
        return try part.decrypting { try $0.reader(for: .file(atPath: part.path), job: job) }
    }

    /// Calls `save` for each file that was written, and then `finish`, in one transaction. They may be called again.
    ///
    /// After a failure it can be tried again.
    func commit(
        job: Job? = nil, saving save: Saving = { try $1.files.save($0) },
        then finish: (Tables) throws -> Void = { _ in }
    ) throws {
        try store.lifecycle.admit()
        func record(in destination: FileStore) throws {
            var deleted: [PendingTable.Deleted] = []
            try destination.catalog.writeTogether(job: job) { tables in
                try destination.sweeper.forgetRemoved(in: tables.pending)
                try saveAll(in: tables, with: save)
                try finish(tables)
                deleted = try tables.pending.deleted()
                stage.withValue { $0 = .mayBeCommitted }
            }
            stage.withValue { $0 = .ended }
            marker.remove()
            // The write has happened. Whatever this leaves, the next sweep takes.
            _ = try? destination.sweeper.remove(deleted)
        }
        if kind == .cache {
            try AtRestError.preparingChange { try stores.makeWayForCache(batch.names) }
            try stores.writeToIndex(record)
            // A kept file may have taken a name meanwhile. The catalog that has not just changed is quicker to ask.
            try? stores.deleteFromIndex(store.namesInCatalog(among: batch.names))
        } else {
            try syncNewFiles()
            try record(in: store)
            try? stores.deleteHidden(among: batch.names)
        }
    }

    /// Removes what it has written, unless that has been committed after all.
    func discard() {
        let before = stage.withValue { exchange(&$0, with: .ended) }
        guard before != .ended else { return }
        if isImport { try? markRowsDeleted() }
        let isUncommitted = before == .writing || (try? isAnyCommitted()) == false
        if isUncommitted, removeBytes() { marker.remove() } else { marker.abandon() }
    }

    private func syncNewFiles() throws {
        try volume.withValue { volume in
            guard let open = volume else { return try Folders.sync(partPath, as: .barrier) }
            try open.syncVolume(as: .barrier)
            // So that the wait for the catalog holds no descriptor.
            volume = nil
        }
    }

    private func saveAll(in tables: Tables, with save: Saving) throws {
        for index in batch.indices {
            guard let file = batch.file(at: index) else {
                try tables.pending.bury(batch.id(at: index), isCache: batch.isCache)
                continue
            }
            // A sweep holds the write lock too, so it cannot come after this look.
            let isThere =
                try isImport
                ? tables.pending.finish(file.record.id) : Files.status(of: batch.slot(at: index).path) != nil
            guard isThere else {
                throw AtRestError(
                    .busy,
                    "writing \(quoted(batch.names[index])) took so long that it was swept away, or another migration began it",
                    hint: "write it again")
            }
            try save(file, tables)
        }
    }

    /// Reading the catalog also settles a commit that was cut short.
    private func isAnyCommitted() throws -> Bool {
        func hasAny(_ store: FileStore) throws -> Bool {
            var isFound = false
            try store.catalog.read { try $0.files.forEachID { isFound = isFound || $0.hasPrefix(batch.idPrefix) } }
            return isFound
        }
        return try kind == .cache ? stores.index.use(hasAny) ?? false : hasAny(store)
    }

    /// Returns whether none is left.
    private func removeBytes() -> Bool {
        var isCleared = true
        for index in batch.indices where (try? Files.remove(batch.slot(at: index).path)) == nil { isCleared = false }
        return isCleared
    }

    private func markRowsDeleted() throws {
        try store.catalog.write { tables in
            for index in batch.indices { try tables.pending.markDeleted(batch.id(at: index)) }
        }
    }

    /// Its own rows let the next try do the same.
    private func replaceEarlierTries() throws {
        let droppedCount = try store.catalog.write { tables in
            var droppedCount = 0
            for (index, name) in batch.names.enumerated() {
                droppedCount += try tables.pending.markDeleted(importedAs: name)
                try tables.pending.begin(
                    batch.id(at: index), since: marker.since, isCache: batch.isCache, importedAs: name)
            }
            return droppedCount
        }
        if droppedCount > 0 { try store.sweeper.removeDeleted() }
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
        let output = ByteOutput.sink { [batch, durability] job in
            try NewFileSink(path: slot.path, durability: durability, staysOpen: staysOpen, job: job) { header, size in
                let stream = StoredStream(key: key, context: context, header: header, size: size)
                let content = try describe(stream)
                batch.noteWritten(
                    at: index, material: material, stream: stream, type: content.type, modified: content.modified)
            }
        }
        return (Encryptor(key: key, associatedData: context), output)
    }
}
