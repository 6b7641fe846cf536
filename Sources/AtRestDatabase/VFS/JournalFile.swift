import AtRestCore

/// A rollback journal. Pages are sealed, and each checksum is moved from the plain page to its image, so that
/// SQLCipher and plain SQLite can roll the journal back too, where they would otherwise throw it away.
final class JournalFile: VFSFile {
    private let main: MainFile
    /// The page number that was last read or written, and the offset of the page that follows it.
    private var upcoming: (offset: Int64, number: UInt32)?
    /// What the image's checksum exceeds the plain page's by, and where that checksum lies.
    private var correction: (offset: Int64, amount: UInt32)?
    /// Where this transaction's whole records end. What follows is left from a kill, or from a write that failed.
    private var ownEnd: Int64?
    /// Whether the newest segment's header still lacks its magic number, which is what makes it count.
    private var isSegmentOpen: Bool = false
    /// Whether that number is the last thing that was written.
    private var hasJustFinishedSegment: Bool = false
    private var mustBeExamined: Bool
    private let word = ByteBuffer(count: 4)

    override var keys: KeyContext? { main.keys }

    /// `isHot` is for one that a crash has left, and that is about to be played back.
    init(_ raw: RawFile, main: MainFile, isHot: Bool) {
        self.main = main
        mustBeExamined = isHot
        super.init(raw)
        main.journal.isInUse = true
    }

    deinit { main.journal.isInUse = false }

    /// SQLite flushes a segment, writes its magic number, and flushes again. The first flush only keeps a torn record
    /// from being played back, and in the native format authentication does that too.
    override func sync(flags: Int32) throws {
        guard !isSegmentOpen else {
            if !(main.codec is NativeCodec) { try raw.barrier(flags: flags, through: main.journal) }
            return
        }
        if keys?.flushes != false {
            if hasJustFinishedSegment {
                try raw.barrier(flags: flags, through: main.journal)
            } else {
                try raw.sync(flags: flags)
            }
        }
        if hasJustFinishedSegment { main.journal.noteFlush() }
    }

    override func truncate(to size: Int64) throws {
        isSegmentOpen = false
        hasJustFinishedSegment = false
        try super.truncate(to: size)
    }

    override func write(_ buffer: ByteBuffer, at offset: Int64) throws {
        noteFraming(buffer, at: offset)
        let pending = takeCorrection(for: buffer, at: offset)
        if let pending {
            word.setBigEndian32(buffer.bigEndian32(at: 0) &+ pending, at: 0)
            try raw.write(word, at: offset)
            ownEnd = offset + 4
            return
        }
        guard let number = try pageNumber(for: buffer, at: offset) else {
            note(buffer, at: offset)
            // A new header. A sync rewrites only its first 12 bytes.
            if offset == 0, buffer.count >= 512 { ownEnd = 0 }
            return try raw.write(buffer, at: offset)
        }
        let image = try main.seal(buffer, number: number)
        try raw.write(image, at: offset)
        expectChecksum(after: buffer, sealedAs: image, at: offset)
    }

    override func read(into buffer: ByteBuffer, at offset: Int64) throws {
        if mustBeExamined { try examineLastSegment() }
        let pending = takeCorrection(for: buffer, at: offset)
        guard let number = try pageNumber(for: buffer, at: offset) else {
            try super.read(into: buffer, at: offset)
            if offset == 16, buffer.count == 4 { try check(originalPageCount: buffer.bigEndian32(at: 0)) }
            if let pending {
                buffer.setBigEndian32(buffer.bigEndian32(at: 0) &- pending, at: 0)
            } else {
                note(buffer, at: offset)
            }
            return
        }
        let image = try raw.bytes(at: offset, count: buffer.count)
        guard try main.open(image, number: number, into: buffer) else {
            if try isTorn(image, at: offset) { throw ShortRead() }
            throw main.damage(inPage: Int64(number), of: "journal")
        }
        expectChecksum(after: buffer, sealedAs: image, at: offset)
    }

    private func noteFraming(_ buffer: ByteBuffer, at offset: Int64) {
        guard offset.isMultiple(of: 512), buffer.count > 4 else { return }
        hasJustFinishedSegment = buffer.count == 12 && JournalLayout.startsWithMagic(buffer)
        // Anything shorter finishes a segment, or ends the journal.
        isSegmentOpen = buffer.count >= 512 && buffer.prefix(8).isAllZero
    }

    /// A torn record has the right checksum now and then. But a segment is torn only before any of its pages is
    /// overwritten, and that tells it from one that was changed. Playing it back would hide the difference.
    private func examineLastSegment() throws {
        if let codec = main.codec, let segment = try JournalLayout.segments(size: raw.size(), reading: raw.bytes).last,
            segment.pageSize == codec.pageSize, let bad = try firstBadRecord(in: segment, codec: codec),
            try !isTorn(raw.bytes(at: bad + 4, count: codec.pageSize), at: bad + 4)
        {
            guard try isDatabaseUntouched(by: segment, codec: codec) else {
                throw main.damage(inPage: Int64(try raw.bytes(at: bad, count: 4).bigEndian32(at: 0)), of: "journal")
            }
            ownEnd = bad
        }
        mustBeExamined = false
    }

    private func firstBadRecord(in segment: JournalLayout.Segment, codec: any PageCodec) throws -> Int64? {
        let page = ByteBuffer(count: codec.pageSize)
        return try segment.records.first { try open(recordAt: $0, with: codec, into: page) == nil }
    }

    private func isDatabaseUntouched(by segment: JournalLayout.Segment, codec: any PageCodec) throws -> Bool {
        let old = ByteBuffer(count: codec.pageSize)
        let current = ByteBuffer(count: codec.pageSize)
        return try segment.records.allSatisfy { record in
            guard let number = try open(recordAt: record, with: codec, into: old) else { return true }
            let image = try main.raw.bytes(at: Int64(number - 1) * Int64(old.count), count: old.count)
            return try image.count == old.count && codec.open(image, number: number, into: current)
                && current.hasSameBytes(as: old)
        }
    }

    /// Returns the page's number, or nil when it is not authentic.
    private func open(recordAt offset: Int64, with codec: any PageCodec, into page: ByteBuffer) throws -> UInt32? {
        let record = try raw.bytes(at: offset, count: 4 + page.count)
        guard record.count == 4 + page.count, record.bigEndian32(at: 0) > 0 else { return nil }
        let number = record.bigEndian32(at: 0)
        return try codec.open(record.dropFirst(4), number: number, into: page) ? number : nil
    }

    /// Nothing authenticates it, and a rollback would fill the disk to reach it.
    private func check(originalPageCount count: UInt32) throws {
        let size = Int64(count) * Int64(main.codec?.pageSize ?? 512)
        guard try size > main.raw.size() + raw.size() + 65536 else { return }
        throw AtRestError.damage(.altered, "\(main.name) is damaged: its journal is for a larger file")
    }

    /// Headers can be as large as a page, but lie at multiples of 8, and pages lie 4 past one.
    private func pageNumber(for buffer: ByteBuffer, at offset: Int64) throws -> UInt32? {
        guard offset % 8 == 4, buffer.count >= 512, buffer.count.nonzeroBitCount == 1 else { return nil }
        defer { upcoming = nil }
        if upcoming?.offset != offset { _ = try raw.read(into: word, at: offset - 4) }
        let number = upcoming?.offset == offset ? upcoming?.number : word.bigEndian32(at: 0)
        // That number introduces the name of a super-journal.
        let isName = main.codec.map { number == UInt32(SQLiteHeader.lockPage(pageSize: $0.pageSize)) } ?? false
        return isName ? nil : number
    }

    private func note(_ buffer: ByteBuffer, at offset: Int64) {
        upcoming = buffer.count == 4 ? (offset + 4, buffer.bigEndian32(at: 0)) : nil
    }

    private func expectChecksum(after page: ByteBuffer, sealedAs image: ByteBuffer, at offset: Int64) {
        correction = (offset + Int64(page.count), JournalLayout.sum(of: image) &- JournalLayout.sum(of: page))
    }

    private func takeCorrection(for buffer: ByteBuffer, at offset: Int64) -> UInt32? {
        defer { correction = nil }
        return buffer.count == 4 && correction?.offset == offset ? correction?.amount : nil
    }

    /// A record that a crash left unfinished ends the journal. One with a good checksum was changed afterwards.
    private func isTorn(_ image: ByteBuffer, at offset: Int64) throws -> Bool {
        if let ownEnd, offset >= ownEnd { return true }
        let segments = try JournalLayout.segments(size: raw.size(), reading: raw.bytes)
        guard try raw.read(into: word, at: offset + Int64(image.count)) == 4 else { return true }
        guard let segment = segments.first(where: { offset < $0.end }) else { return false }
        return word.bigEndian32(at: 0) != segment.checksumSeed &+ JournalLayout.sum(of: image)
    }
}
