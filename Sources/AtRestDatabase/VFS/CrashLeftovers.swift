import AtRestCore
import Foundation

/// What a journal or WAL says about a database whose own first pages do not open. Nothing is changed.
struct CrashLeftovers {
    private(set) var imagesOfFirstPage: [ByteBuffer] = []
    /// The crash came during the database's very first transaction.
    private(set) var rollsBackToNothing: Bool = false

    /// Neither file carries locks, so opening and closing it here drops none.
    init(databasePath: String) throws {
        if let journal = try Self.open(databasePath + "-journal") { try search(journal: journal) }
        if let wal = try Self.open(databasePath + "-wal") { try search(wal: wal) }
    }

    private mutating func search(journal: OpenFile) throws {
        let segments = try JournalLayout.segments(size: journal.status.size, reading: journal.bytes)
        rollsBackToNothing = segments.first?.originalPageCount == 0
        for segment in segments {
            try keepFirstPage(in: journal, records: segment.records, headerSize: 4, pageSize: segment.pageSize)
        }
    }

    private mutating func search(wal: OpenFile) throws {
        let header = try wal.bytes(at: 0, count: WALLayout.headerSize)
        guard header.count == WALLayout.headerSize else { return }
        let pageSize = Int(header.bigEndian32(at: 8))
        guard SQLiteHeader.pageSizes.contains(pageSize) else { return }
        let frames = stride(from: Int64(header.count), to: wal.status.size, by: WALLayout.frameHeaderSize + pageSize)
        try keepFirstPage(in: wal, records: frames, headerSize: WALLayout.frameHeaderSize, pageSize: pageSize)
    }

    /// In both files a record starts with its page's number.
    private mutating func keepFirstPage(in file: OpenFile, records: StrideTo<Int64>, headerSize: Int, pageSize: Int)
        throws
    {
        guard imagesOfFirstPage.count < 2,
            let offset = try records.first(where: { try Data(file.bytes(at: $0, count: 4)) == Data([0, 0, 0, 1]) })
        else { return }
        imagesOfFirstPage.append(try file.bytes(at: offset + Int64(headerSize), count: pageSize))
    }

    private static func open(_ path: String) throws -> OpenFile? {
        try Files.status(of: path)?.kind == .file ? OpenFile.readingIfPresent(path) : nil
    }
}
