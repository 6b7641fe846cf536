import Foundation

/// One addition to the end of a file: a new part, which starts with a copy of the small parts that it replaces.
struct Append: Sendable {
    /// Someone has changed the end of the file since those parts were copied.
    private struct Conflict: Error {}

    /// A part below this size is rewritten with each addition, which costs less than its flush.
    private static let smallestKept: Int = 32 << 10
    /// A part of this size is never rewritten.
    private static let settledSize: Int = 1 << 20
    /// So many parts below that size are merged.
    private static let mostUnsettled: Int = 8
    /// All of these are among the parts that an `OpenedFile` keeps open.
    static let mostMerged: Int = 24

    private let name: String
    private let files: VaultFiles
    private let kind: FileCommit.Kind
    private let leastSize: Int64
    private var merged: [FilePart] = []

    /// A writer whose `finish()` adds what it was given. `name` is in NFC.
    ///
    /// That throws `notFound` unless the file still has `leastSize` bytes.
    static func makeWriter(for name: String, in files: VaultFiles, after leastSize: Int64, merging: Bool = true) throws
        -> EncryptingWriter
    {
        let existing = try files.fileToAppendTo(named: name)
        var append = Append(name: name, files: files, kind: kind(of: existing, in: files), leastSize: leastSize)
        var start = Data()
        if merging, let existing, let end = try readEnd(of: existing) {
            append.merged = end.parts
            start = end.plaintext
        }
        let commit = try FileCommit(names: [name], kind: append.kind, in: files.stores)
        let writer = try commit.makeWriter { [append] in try append.commit($0) }
        try writer.write(start)
        return writer
    }

    /// A file stays what it is.
    private static func kind(of existing: StoredFile?, in files: VaultFiles) -> FileCommit.Kind {
        guard let existing else { return files.isCache ? .cache : .kept }
        if existing.store.isDisposable { return .cache }
        return existing.record.isCache ? .durableCache : .kept
    }

    /// Each byte is rewritten a few times at most, and a file has about one part for each megabyte, or fewer.
    private static func partsToMerge(of record: FileRecord) -> [FilePart] {
        var unsettled: [FilePart] = []
        var end = record.size
        for part in record.parts.reversed() {
            // The record lacks the parts in the middle.
            guard part.range.upperBound == end, part.range.count < settledSize else { break }
            unsettled.append(part)
            end = part.range.lowerBound
        }
        let leastCount = unsettled.count >= mostUnsettled ? 2 : 0
        var merged: [FilePart] = []
        var total = 0
        for part in unsettled {
            let isWorthIt = part.range.count < smallestKept || (leastCount > 0 && part.range.count <= total)
            guard isWorthIt || merged.count < leastCount, total < 4 * settledSize else { break }
            merged.insert(part, at: 0)
            total += part.range.count
        }
        return merged
    }

    /// Nil when one of them is gone or damaged, which must not keep anything from being added.
    private static func readEnd(of file: StoredFile) throws -> (parts: [FilePart], plaintext: Data)? {
        let parts = partsToMerge(of: file.record)
        var plaintext = Data()
        do {
            for part in parts {
                guard let bytes = try file.stored(part).readIfCurrent() else { return nil }
                plaintext += bytes
            }
        } catch let error as AtRestError where error.isDamage {
            return nil
        }
        return (parts, plaintext)
    }

    private func commit(_ commit: FileCommit) throws {
        do {
            try commit.commit(saving: save)
        } catch is Conflict {
            try addWithoutMerging(from: commit)
            commit.discard()
        }
    }

    private func save(_ new: NewFile, in tables: Tables) throws {
        let current = try tables.files.record(named: name, laterParts: merged.count)
        guard current?.size ?? 0 >= leastSize else {
            throw AtRestError(
                .notFound, "\(quoted(name)) was deleted, evicted, moved or replaced while it was being added to",
                hint: "start it again")
        }
        guard let file = current else {
            guard merged.isEmpty else { throw Conflict() }
            return try tables.files.insert(new)
        }
        let isEndTheSame = file.parts.suffix(merged.count).map(\.id) == merged.map(\.id)
        guard isEndTheSame, file.isCache == new.record.isCache else { throw Conflict() }
        // An empty part would have the same place as the next one.
        guard new.record.size > 0 else { return try tables.pending.bury(new.record.id, isCache: file.isCache) }
        guard try tables.files.parts.exists() else {
            throw AtRestError(
                .unsupported, "appending needs a vault that has been upgraded", hint: "open it once, and not lightly")
        }
        try tables.files.replaceEnd(of: file, merged: merged, with: new)
    }

    /// What was added is only in the new part by now, so it is read back from there.
    private func addWithoutMerging(from commit: FileCommit) throws {
        guard let reader = try commit.readBack(at: 0, job: Job()) else { return }
        try Self.makeWriter(for: name, in: files, after: leastSize, merging: false).finishing { writer in
            let start = merged.map { Int64($0.range.count) }.reduce(0, +)
            for offset in stride(from: start, to: reader.length, by: 1 << 20) {
                try writer.write(reader.read(at: offset, count: 1 << 20))
            }
        }
    }
}

extension FileStores {
    /// Reads all of a file in the cache's own catalog, and deletes it when any part is torn or gone.
    func deleteIfTorn(named name: String) throws {
        guard try file(named: name, laterParts: 0)?.store.isDisposable == true else { return }
        do {
            try use(name, onlyInCache: false) { try $0.openIfCurrent()?.decrypt(to: .nowhere, job: Job()) }
        } catch let error as AtRestError where error.code == .notFound {
            try deleteFromIndex([name])
        }
    }
}

extension VaultFiles {
    /// With the last of its parts only. A cache file that is gone does not count, and the next write prunes it.
    func fileToAppendTo(named name: String) throws -> StoredFile? {
        guard let file = try stores.file(named: name, laterParts: Append.mostMerged) else { return nil }
        guard file.record.isCache else {
            if isCache { throw FileTable.isNotInCache(name) }
            return file
        }
        return try file.store.present { try $0.sizes(.named(name)) }.isEmpty ? nil : file
    }
}
