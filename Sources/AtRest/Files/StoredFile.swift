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
        guard let file = try openWithoutReading() else { return nil }
        try check(header: file.bytes(at: 0, count: record.header.count))
        return file
    }

    /// The whole plaintext, or nil as for `openIfCurrent()`.
    func readIfCurrent(job: @autoclosure () throws -> Job) throws -> Data? {
        guard record.storedSize > Self.largestSmall else { return try readInOnePiece() }
        guard let file = try openIfCurrent() else { return nil }
        return try ByteOutput.collecting(capacity: Int(clamping: record.storedSize)) { output in
            try record.decrypt(file, to: output, job: job())
        }
    }

    private func readInOnePiece() throws -> Data? {
        guard let bytes = try openWithoutReading()?.bytes(at: 0, count: Int(record.storedSize)) else { return nil }
        guard bytes.count == record.storedSize else { throw swapped }
        try check(header: bytes.prefix(record.header.count))
        return try record.tinkKey().open(bytes, associatedData: record.context)
    }

    private func openWithoutReading() throws -> OpenFile? {
        guard let file = try OpenFile.readingIfPresent(path, named: "a file in the vault") else {
            try store.lifecycle.admit()
            guard !record.isCache, try store.file(named: record.name)?.record.id == record.id else { return nil }
            throw record.damage("its data is missing from files/")
        }
        guard file.status.kind == .file, file.status.size == record.storedSize else { throw swapped }
        return file
    }

    private func check(header found: ByteBuffer) throws {
        guard record.header.withBuffer(found.hasSameBytes) else { throw swapped }
    }

    private var swapped: AtRestError { record.damage("it has been cut, changed or swapped for another") }
}

extension FileRecord {
    /// The key is known to be right here, so a failure to open is damage.
    func decrypting<Result>(_ body: (Decryptor) throws -> Result) throws -> Result {
        do {
            return try body(Decryptor(key: tinkKey(), associatedData: context))
        } catch let error as AtRestError where error.code == .wrongKey {
            throw damage("its first segment is not authentic")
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

    fileprivate func damage(_ cause: String) -> AtRestError {
        AtRestError(.damaged, "the file \(quoted(name)) is damaged: \(cause)")
    }
}
