import AtRestCore
import Foundation

/// Pages that are read in place of those in a database's file.
protocol PageOverlay {
    /// Nil for a page that it does not have.
    func image(ofPage number: Int64) throws -> ByteBuffer?
}

/// The database file. Its journal and its WAL use its codec.
final class MainFile: VFSFile {
    let path: String
    let name: String
    let journal: JournalKeeper
    weak var wal: WALFile?
    /// For a connection that takes no locks, and so looks at no journal by itself.
    var overlay: (any PageOverlay)?
    /// From the last authentic page 1 that was read.
    var schemaCookie: UInt32?
    /// For the next write only. Page 1 must be in the journal by then. See `SnapshotReader`.
    var writesFirstPageFirst: Bool = false
    var host: HostConnection?
    /// Only for a file that was opened by its path in a registered folder.
    var foreign: ForeignConnection?
    /// See `SideFileOwners`.
    var sideFileNames: [UInt] = []
    /// The start of the shared memory that indexes the WAL, while it is mapped.
    var walIndex: ByteBuffer?

    private let context: KeyContext
    private let reader: ReadAhead
    private let takesLocks: Bool
    /// Nil while the file is empty.
    private(set) var codec: (any PageCodec)?
    private var scratchImage: ByteBuffer = .empty
    private var holdsWriteLock: Bool = false
    private var holdsWALWriteLock: Bool = false
    /// From the last authentic page 1 that went by, in either direction. Pages up to here must exist.
    private var committedPageCount: Int64 = .max
    /// A database that has had a commit never becomes empty again by itself.
    private var hasHadPages: Bool = false
    /// The file is known to be at least this long.
    private var knownSize: Int64 = 0

    override var keys: KeyContext? { context }

    /// Checks the key before SQLite can recover anything, so that a wrong one changes no byte.
    init(_ raw: RawFile, path: String, context: KeyContext, takesLocks: Bool) throws {
        self.takesLocks = takesLocks
        name = quoted(path)
        self.path = path
        self.context = context
        journal = JournalKeeper(path: path + "-journal", flushes: context.flushes)
        reader = ReadAhead(raw)
        super.init(raw)
        codec = try findCodec()
    }

    override func read(into buffer: ByteBuffer, at offset: Int64) throws {
        do {
            try decrypt(into: buffer, at: offset)
        } catch let error as AtRestError where error.code == .damaged && offset == 0 && context.isRouted {
            // Its owner may have written another database over it, which has another salt.
            guard let other = try context.chooser.existingCodec(reading: raw.bytes) else { throw error }
            codec = other
            try decrypt(into: buffer, at: offset)
        }
    }

    private func decrypt(into buffer: ByteBuffer, at offset: Int64) throws {
        if codec == nil { codec = try findCodec() }
        guard let codec else {
            buffer.wipe()
            throw ShortRead()
        }
        let (index, start) = offset.quotientAndRemainder(dividingBy: Int64(codec.pageSize))
        if buffer.count == codec.pageSize, start == 0 { return try readPage(index + 1, into: buffer) }
        if offset == 0, buffer.count == SQLiteHeader.size {
            // This read comes before any lock or rollback, so a torn page 1 must not fail it.
            return SQLiteHeader.imitate(pageSize: codec.pageSize, reserve: codec.reserve, in: buffer)
        }
        if offset == 0, buffer.count > codec.pageSize {
            // The file was empty when this connection opened it. SQLite learns the page size here, and reads again.
            buffer.wipe()
            return try readPage(1, into: buffer.prefix(codec.pageSize))
        }
        guard Int(start) + buffer.count <= codec.pageSize else { throw pageSizeIsFixed(codec) }
        let page = ByteBuffer(count: codec.pageSize)
        do {
            try readPage(index + 1, into: page)
            buffer.fill(from: page.dropFirst(Int(start)))
        } catch let error as AtRestError where error.code == .damaged && offset == 24 {
            // The change counter. A new value makes SQLite drop its cache and read page 1, perhaps from a WAL.
            try Crypto.fillWithRandomBytes(buffer)
        }
    }

    override func write(_ page: ByteBuffer, at offset: Int64) throws {
        reader.forget()
        let codec = try codecForWriting(pageSize: page.count)
        guard offset.isMultiple(of: Int64(page.count)) else { throw pageSizeIsFixed(codec) }
        let number = UInt32(truncatingIfNeeded: offset / Int64(page.count) + 1)
        if exchange(&writesFirstPageFirst, with: false), number != 1 { try resealFirstPage(with: codec) }
        // A checkpoint leaves no gap for good, and filling one there would hide a cut.
        if offset > knownSize, wal == nil { try fillGap(upTo: offset, with: codec) }
        if let image = wal?.takeCheckpointImage(ofPage: number) {
            try raw.write(image, at: offset)
        } else {
            try raw.write(seal(page, number: number), at: offset)
        }
        knownSize = max(knownSize, offset + Int64(page.count))
    }

    override func truncate(to size: Int64) throws {
        reader.forget()
        knownSize = 0
        try raw.truncate(to: size)
        if size == 0 {
            codec = nil
            committedPageCount = 0
        }
    }

    override func sync(flags: Int32) throws {
        guard context.flushes else { return }
        if journal.isInUse { try raw.barrier(flags: flags, through: journal) } else { try raw.sync(flags: flags) }
    }

    /// SQLite has let go of every lock by now.
    func willClose() {
        if context.owner?.keepsEmptyJournal != true { journal.removeIfIdle(database: raw) }
    }

    override func size() throws -> Int64 {
        foreign?.requestReserve()
        let size = try raw.size()
        // SQLite would take it for a new database, and write a fresh one over the evidence.
        if size == 0, hasHadPages, !context.isRouted {
            throw AtRestError.damage(.truncated, "\(name) has been emptied while it was open")
        }
        // A first transaction was rolled back. Whoever writes next picks a new salt.
        if size == 0 {
            codec = nil
            committedPageCount = 0
        }
        // Without locks SQLite asks only once. Told of a larger file, it goes by the count of pages in page 1.
        return takesLocks || size == 0 ? size : max(size, 1 << 40)
    }

    override func handle(_ event: Event) {
        reader.forget()
        knownSize = 0
        switch event {
        case .fileLock(let allowsWriting):
            if allowsWriting, !holdsWriteLock { codec?.refreshKey() }
            if !allowsWriting { writesFirstPageFirst = false }
            holdsWriteLock = allowsWriting
        case .walWriteLock(let isHeld):
            holdsWALWriteLock = isHeld
            codec?.refreshKey()
        case .committed:
            hasHadPages = hasHadPages || codec != nil
            codec?.refreshKey()
        case .locksChanged, .checkpoint:
            break
        }
        wal?.handle(event)
    }

    override func checkHost() throws { try host?.keepRowsEncrypted(of: name) }

    /// Once its owner has deleted it, the journal and the WAL at its path are those of another database.
    func requireName() throws {
        guard context.owner?.mayDelete == true, raw.hasMoved else { return }
        throw AtRestError.databaseDeleted(name)
    }

    /// For a side file that holds pages, which means that the database has some.
    func requireCodec() throws -> any PageCodec {
        guard let codec = try codec ?? findCodec() else {
            throw AtRestError.damage(.truncated, "\(name) is empty, but its journal or WAL is not")
        }
        self.codec = codec
        return codec
    }

    /// The image stays valid until the next call.
    func seal(_ page: ByteBuffer, number: UInt32) throws -> ByteBuffer {
        if scratchImage.count != page.count { scratchImage = ByteBuffer(count: page.count) }
        try seal(page, number: number, into: scratchImage)
        return scratchImage
    }

    func seal(_ page: ByteBuffer, number: UInt32, into image: ByteBuffer) throws {
        let codec = try requireCodec()
        guard page.count == codec.pageSize else { throw pageSizeIsFixed(codec) }
        let header = number == 1 ? SQLiteHeader(page) : nil
        guard number != 1 || header?.pageSize == codec.pageSize else { throw pageSizeIsFixed(codec) }
        // Whatever SQLite had put in the codec's bytes would be lost.
        guard page.dropFirst(page.count - codec.reserve).isAllZero, header?.reserve ?? .max >= codec.reserve else {
            throw AtRestError(
                .unsupported, "pages for \(name) must be of its page size, with \(codec.reserve) bytes reserved",
                hint: "copy a plain database in with DatabaseFile.convert, not with SQLite's backup")
        }
        try codec.seal(page, number: number, into: image)
        if let header { committedPageCount = header.pageCount }
    }

    /// Returns false when the image is not an authentic page.
    func open(_ image: ByteBuffer, number: UInt32, into page: ByteBuffer) throws -> Bool {
        let codec = try requireCodec()
        guard image.count == codec.pageSize, page.count == image.count,
            try codec.open(image, number: number, into: page)
        else {
            // SQLite uses the buffer of a short read, so it must hold nothing of the file's.
            page.wipe()
            return false
        }
        if number == 1 {
            committedPageCount = SQLiteHeader(page)?.pageCount ?? .max
            schemaCookie = SQLiteHeader(page)?.schemaCookie
            hasHadPages = true
        }
        return true
    }

    func damage(inPage number: Int64, of file: String? = nil) -> AtRestError {
        AtRestError.damage(
            .altered, "\(name) is damaged: page \(number)\(file.map { " in its \($0)" } ?? "") is not authentic")
    }

    private func readPage(_ number: Int64, into page: ByteBuffer) throws {
        let image =
            try overlay?.image(ofPage: number) ?? reader.read(page.count, at: (number - 1) * Int64(page.count))
        if try open(image, number: UInt32(truncatingIfNeeded: number), into: page) { return }
        // A writer may look at a page that it has added but not yet written. That is no cut.
        if image.isEmpty, holdsWriteLock || holdsWALWriteLock, number > committedPageCount { throw ShortRead() }
        guard image.count == page.count else {
            throw AtRestError.damage(.truncated, "\(name) is cut short in page \(number)")
        }
        throw damage(inPage: number)
    }

    private func resealFirstPage(with codec: any PageCodec) throws {
        let page = ByteBuffer(count: codec.pageSize)
        try readPage(1, into: page)
        reader.forget()
        try raw.write(seal(page, number: 1), at: 0)
    }

    /// SQLite skips free pages when it can. Sealing them too means that an all-zero page is always damage.
    private func fillGap(upTo end: Int64, with codec: any PageCodec) throws {
        knownSize = try raw.size()
        guard knownSize < end else { return }
        let size = Int64(codec.pageSize)
        let blank = ByteBuffer(count: codec.pageSize)
        blank.wipe()
        for number in max(2, (knownSize + size - 1) / size + 1)..<end / size + 1
        where number != SQLiteHeader.lockPage(pageSize: codec.pageSize) {
            try raw.write(seal(blank, number: UInt32(truncatingIfNeeded: number)), at: (number - 1) * size)
        }
    }

    private func codecForWriting(pageSize: Int) throws -> any PageCodec {
        let codec = try codec ?? findCodec() ?? context.chooser.newCodec(pageSize: pageSize)
        self.codec = codec
        guard pageSize == codec.pageSize else { throw pageSizeIsFixed(codec) }
        return codec
    }

    private func findCodec() throws -> (any PageCodec)? {
        let size = try raw.size()
        guard size > 0 else { return nil }
        if let codec = try context.chooser.existingCodec(reading: raw.bytes) { return codec }
        // A crash may have torn page 1, or come before it was first written.
        let leftovers = try CrashLeftovers(databasePath: path)
        for image in leftovers.imagesOfFirstPage {
            let codec = try context.chooser.existingCodec { offset, count in image.dropFirst(Int(offset)).prefix(count)
            }
            if let codec { return codec }
        }
        if leftovers.rollsBackToNothing { return nil }
        throw try context.chooser.refusal(of: name, size: size, reading: raw.bytes)
    }

    private func pageSizeIsFixed(_ codec: any PageCodec) -> AtRestError {
        AtRestError(.unsupported, "\(name) is encrypted in pages of \(codec.pageSize) bytes, and that cannot change")
    }
}
