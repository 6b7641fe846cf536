import Foundation

/// Reads the bytes of one file, and makes sure that they are the ones that its record describes.
struct StoredFile {
    /// A file up to this size is read in one piece.
    private static let largestSmall: Int64 = 256 << 10

    let record: FileRecord
    let store: FileStore

    var path: String { store.folder[record.isCache ? .cache : .files, record.id] }

    /// Nil when the file has been replaced or deleted since its record was read, or was in the cache and is gone.
    func openIfCurrent() throws -> OpenFile? {
        guard let file = try openWithRightSize() else { return nil }
        try record.naming { try check(header: file.bytes(at: 0, count: record.header.count)) }
        return file
    }

    /// The whole plaintext, or nil as for `openIfCurrent()`.
    func readIfCurrent(job: @autoclosure () throws -> Job) throws -> Data? {
        guard record.storedSize > Self.largestSmall else { return try readInOnePiece().map(open) }
        guard let file = try openIfCurrent() else { return nil }
        return try ByteOutput.collecting(capacity: Int(clamping: record.storedSize)) { output in
            try record.decrypt(file, to: output, job: job())
        }
    }

    /// Copies its bytes to a new file that a sync of the volume will make durable, and throws unless the copy is
    /// authentic. Returns false where `openIfCurrent()` gives nil.
    func copyIfCurrent(to newPath: String, job: Job) throws -> Bool {
        let input: ByteInput
        if record.storedSize > Self.largestSmall {
            guard let file = try openIfCurrent() else { return false }
            input = .opened(file)
        } else {
            guard let bytes = try readInOnePiece() else { return false }
            var plaintext = try open(bytes)
            plaintext.wipe()
            input = .bytes(bytes, named: "a file in the vault")
        }
        let target = try OpenFile(newPath, .create)
        try record.naming { try input.copy(to: target, job: job) }
        try target.closeBeforeVolumeSync()
        guard record.storedSize > Self.largestSmall else { return true }
        try record.decrypt(OpenFile(newPath, .read), to: .nowhere, job: Job(parent: job))
        return true
    }

    /// Writes each segment that is still authentic. Nil as for `openIfCurrent()`.
    func salvageIfCurrent(to output: ByteOutput, range: Range<Int64>, job: Job) throws -> FileSalvageReport? {
        guard let file = try openWithoutReading() else { return nil }
        return try record.tinkKey().salvage(
            file, header: record.header, size: record.storedSize, associatedData: record.context, to: output,
            range: range, job: job)
    }

    private func open(_ bytes: ByteBuffer) throws -> Data {
        try record.naming { try record.tinkKey().open(bytes, associatedData: record.context) }
    }

    private func readInOnePiece() throws -> ByteBuffer? {
        guard let file = try openWithRightSize() else { return nil }
        let bytes = try record.naming { try file.bytes(at: 0, count: Int(record.storedSize)) }
        guard bytes.count == record.storedSize else { throw swapped(.truncated) }
        try check(header: bytes.prefix(record.header.count))
        return bytes
    }

    private func openWithRightSize() throws -> OpenFile? {
        guard let file = try openWithoutReading() else { return nil }
        guard file.status.size != record.storedSize else { return file }
        let start = try record.naming { try file.bytes(at: 0, count: record.header.count) }
        guard record.header.starts(with: Data(start)) else { throw swapped(.replaced) }
        throw swapped(file.status.size < record.storedSize ? .truncated : .altered)
    }

    private func openWithoutReading() throws -> OpenFile? {
        guard let file = try OpenFile.readingIfPresent(path, named: "a file in the vault") else {
            try store.lifecycle.admit()
            guard !record.isCache, try store.file(named: record.name)?.record.id == record.id else { return nil }
            throw record.damage(.missing, "its data is missing from files/")
        }
        guard file.status.kind == .file else { throw swapped(.replaced) }
        return file
    }

    private func check(header found: ByteBuffer) throws {
        guard record.header.withBuffer(found.hasSameBytes) else { throw swapped(.replaced) }
    }

    private func swapped(_ reason: AtRestError.Reason) -> AtRestError {
        record.damage(reason, "it has been cut, changed or swapped for another")
    }
}

extension FileRecord {
    /// The key is known to be right here, so a failure to open is damage.
    func decrypting<Result>(_ body: (Decryptor) throws -> Result) throws -> Result {
        do {
            return try naming { try body(Decryptor(key: tinkKey(), associatedData: context)) }
        } catch let error as AtRestError where error.code == .wrongKey {
            throw damage(.altered, "its first segment is not authentic")
        }
    }

    func decrypt(_ file: OpenFile, to output: ByteOutput, range: Range<Int64> = 0..<Int64.max, job: Job) throws {
        try decrypting { try $0.decrypt(.opened(file), to: output, range: range, job: job) }
    }

    fileprivate func tinkKey() throws -> TinkKey {
        // The limit was applied when the file came in.
        var limits = Limits()
        limits.tinkSegmentBytes = .max
        return try TinkKey(serialized: key, named: "its key", limits: limits)
    }

    fileprivate func damage(_ reason: AtRestError.Reason, _ cause: String) -> AtRestError {
        .damage(reason, "the file \(quoted(name)) is damaged: \(cause)").about(.file(name))
    }

    fileprivate func naming<Result>(_ body: () throws -> Result) throws -> Result {
        try AtRestError.concerning(.file(name), body)
    }
}
