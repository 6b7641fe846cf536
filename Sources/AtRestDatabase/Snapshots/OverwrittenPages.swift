import AtRestCore

/// The journal of a commit that is under way or was cut short. Laid over the database, it gives the state before it.
struct OverwrittenPages: PageOverlay {
    private let journal: OpenFile
    /// It has a random number, which tells this journal from the next one in the same file.
    private let header: ByteBuffer
    private let pageSize: Int
    /// Where the header of a further segment would be.
    private let end: Int64
    private var offsets: [Int64: Int64] = [:]

    /// Nil while the journal has no finished segment, which is before the database is touched.
    init?(databasePath: String) throws {
        let path = databasePath + "-journal"
        guard try Files.status(of: path)?.size ?? 0 > 0,
            let journal = try OpenFile.readingIfPresent(path, named: "a journal")
        else { return nil }
        header = try journal.bytes(at: 0, count: 16)
        // Its size may have been taken before a segment was finished, whose header is written last.
        let segments = try JournalLayout.segments(size: .max, reading: journal.bytes)
        guard JournalLayout.startsWithMagic(header), let last = segments.last else { return nil }
        self.journal = journal
        pageSize = last.pageSize
        end = last.nextOffset
        for record in segments.lazy.flatMap(\.records) {
            let number = try journal.bytes(at: record, count: 4)
            guard number.count == 4 else {
                throw AtRestError(.damaged, "\(journal.name) is cut short")
            }
            offsets[Int64(number.bigEndian32(at: 0))] = record + 4
        }
    }

    /// Whether reading it again would cost more than a query.
    var isLarge: Bool { offsets.count > 64 }

    /// Emptying or deleting the journal is what commits, and what ends a rollback.
    func isCurrent() throws -> Bool {
        try journal.bytes(at: end, count: 8).isAllZero && journal.bytes(at: 0, count: 16).hasSameBytes(as: header)
            && journal.hasName()
    }

    /// Nil when page 1 is not among them.
    func changeCounter() throws -> UInt32? {
        guard let offset = offsets[1] else { return nil }
        let counter = try journal.bytes(at: offset + 24, count: 4)
        return counter.count == 4 ? counter.bigEndian32(at: 0) : nil
    }

    func image(ofPage number: Int64) throws -> ByteBuffer? {
        try offsets[number].map { try journal.bytes(at: $0, count: pageSize) }
    }
}
