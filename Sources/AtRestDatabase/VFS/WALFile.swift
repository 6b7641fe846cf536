import AtRestCore

/// A write-ahead log. Pages are sealed, and checksums are computed again over their images, so that
/// recovery needs no key: a log survives a wrong key, plain SQLite or SQLCipher, and confirms no guess.
final class WALFile: VFSFile {
    /// Before a commit, SQLite may redo checksums itself: it reads 8 bytes, then reads each frame and writes its header.
    private enum Redo { case idle, expectingFrame, expectingHeader }

    private static let batchSize: Int = 128 << 10

    let main: MainFile
    private let reader: ReadAhead

    /// SQLite writes a frame's header and then its page. The header waits here, since its checksum depends on the page.
    private let heldHeader = ByteBuffer(count: WALLayout.frameHeaderSize)
    private var heldOffset: Int64?
    /// The checksum that the frame at this offset continues from.
    private var chain: (offset: Int64, checksum: WALLayout.Checksum)?
    private var logHeader: ByteBuffer?

    /// Uncommitted frames that have not been written yet. Only the holder of the write lock has any.
    private var batch: ByteBuffer = .empty
    private var batchOffset: Int64 = 0
    private var batchCount: Int = 0
    private var holdsWriteLock: Bool = false

    private var redo: Redo = .idle
    private var isCheckpointing: Bool = false
    private var checkpointed: (number: UInt32, image: ByteBuffer)?

    override var keys: KeyContext? { main.keys }

    init(_ raw: RawFile, main: MainFile) {
        self.main = main
        reader = ReadAhead(raw)
        super.init(raw)
        main.wal = self
    }

    override func write(_ buffer: ByteBuffer, at offset: Int64) throws {
        let headerOffset = heldOffset
        let isRedoing = redo == .expectingHeader
        heldOffset = nil
        redo = .idle
        if buffer.count == WALLayout.frameHeaderSize, !isRedoing {
            heldHeader.fill(from: buffer)
            heldOffset = offset
            return
        }
        if headerOffset == offset - Int64(WALLayout.frameHeaderSize) { return try writeFrame(buffer, at: offset) }
        try flush()
        chain = nil
        if buffer.count == WALLayout.frameHeaderSize {
            // Its checksum was computed over the image that we handed out, so it is right as it is.
            try raw.write(buffer, at: offset)
            redo = .expectingFrame
            return
        }
        if offset == 0, buffer.count == WALLayout.headerSize {
            logHeader = nil
            return try raw.write(buffer, at: offset)
        }
        // A transaction overwrites a page that it spilled earlier.
        let header = try storedBytes(at: offset - Int64(WALLayout.frameHeaderSize), count: 4)
        try raw.write(main.seal(buffer, number: header.bigEndian32(at: 0)), at: offset)
    }

    override func read(into buffer: ByteBuffer, at offset: Int64) throws {
        let isRedoing = redo == .expectingFrame
        checkpointed = nil
        redo = .idle
        try flush()
        // Headers, checksums and whole frames are for recovery, which works on images.
        guard buffer.count >= 512, buffer.count.nonzeroBitCount == 1 else {
            try super.read(into: buffer, at: offset)
            if buffer.count == 8 { redo = .expectingFrame }
            if isRedoing, buffer.count > 512 { redo = .expectingHeader }
            return
        }
        if !isCheckpointing { reader.forget() }
        let start = offset - Int64(WALLayout.frameHeaderSize)
        let frame = try reader.read(WALLayout.frameHeaderSize + buffer.count, at: start)
        let number = frame.count < 4 ? 0 : frame.bigEndian32(at: 0)
        let image = frame.dropFirst(WALLayout.frameHeaderSize)
        guard try main.open(image, number: number, into: buffer) else {
            throw main.damage(inPage: Int64(number), of: "WAL")
        }
        if isCheckpointing { checkpointed = (number, image) }
    }

    /// A checkpoint writes the page that it has just read, and the authentic image of that is still at hand.
    func takeCheckpointImage(ofPage number: UInt32) -> ByteBuffer? {
        defer { checkpointed = nil }
        return checkpointed?.number == number ? checkpointed?.image : nil
    }

    override func truncate(to size: Int64) throws {
        try flush()
        chain = nil
        try raw.truncate(to: size)
    }

    override func sync(flags: Int32) throws {
        try flush()
        try raw.sync(flags: flags)
    }

    override func size() throws -> Int64 {
        try flush()
        return try raw.size()
    }

    override func handle(_ event: Event) {
        reader.forget()
        switch event {
        case .walWriteLock(let isHeld):
            // What is left was rolled back. Written later, it would land on another writer's frames.
            batchCount = 0
            chain = nil
            logHeader = nil
            holdsWriteLock = isHeld
        case .checkpoint(let isRunning):
            isCheckpointing = isRunning
            checkpointed = nil
        case .locksChanged, .fileLock, .committed:
            break
        }
    }

    private func writeFrame(_ page: ByteBuffer, at pageOffset: Int64) throws {
        let offset = pageOffset - Int64(heldHeader.count)
        let size = heldHeader.count + page.count
        if offset != batchOffset + Int64(batchCount) || batchCount + size > batch.count { try flush() }
        if batch.isEmpty { batch = ByteBuffer(count: Self.batchSize) }
        if batchCount == 0 { batchOffset = offset }

        let frame = batch.borrowed[batchCount..<batchCount + size]
        frame.fill(from: heldHeader)
        try main.seal(page, number: heldHeader.bigEndian32(at: 0), into: frame.dropFirst(heldHeader.count))
        try sign(frame, at: offset)

        let isCommit = heldHeader.bigEndian32(at: 4) != 0
        // Nothing else in a commit looks at the main file, which may have been emptied or deleted.
        if isCommit {
            _ = try main.size()
            try main.requireName()
        }
        guard isCommit || !holdsWriteLock else {
            batchCount += size
            return
        }
        // If this fails, the earlier frames stay for another try, but a failed commit must never be written.
        try raw.write(batch.prefix(batchCount + size), at: batchOffset)
        batchCount = 0
    }

    private func sign(_ frame: ByteBuffer, at offset: Int64) throws {
        let header = try logHeader ?? storedBytes(at: 0, count: WALLayout.headerSize)
        logHeader = header
        let asBigEndian = header[3] & 1 == 1
        // SQLite leaves the salt and checksum blank when it means to redo them. Older releases can then skip
        // some after a savepoint is rolled back, which loses the commit in a crash. So every frame is signed.
        frame.dropFirst(8).fill(from: header[16..<24])
        var checksum: WALLayout.Checksum
        if let chain, chain.offset == offset {
            checksum = chain.checksum
        } else {
            checksum = try storedChecksum(before: offset, frame)
        }
        checksum.add(frame.prefix(8), asBigEndian: asBigEndian)
        checksum.add(frame.dropFirst(WALLayout.frameHeaderSize), asBigEndian: asBigEndian)
        checksum.store(in: frame.dropFirst(16))
        chain = (offset + Int64(frame.count), checksum)
    }

    private func storedChecksum(before offset: Int64, _ frame: ByteBuffer) throws -> WALLayout.Checksum {
        if batchCount > 0 { return WALLayout.Checksum(storedIn: batch.dropFirst(batchCount - frame.count + 16)) }
        let place = offset == WALLayout.headerSize ? 24 : offset - Int64(frame.count) + 16
        return WALLayout.Checksum(storedIn: try storedBytes(at: place, count: 8))
    }

    private func storedBytes(at offset: Int64, count: Int) throws -> ByteBuffer {
        let bytes = offset < 0 ? .empty : try raw.bytes(at: offset, count: count)
        guard bytes.count == count else { throw AtRestError.damage(.truncated, "the WAL of \(main.name) is cut short") }
        return bytes
    }

    private func flush() throws {
        guard batchCount > 0 else { return }
        try raw.write(batch.prefix(batchCount), at: batchOffset)
        batchCount = 0
    }
}
