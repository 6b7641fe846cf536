import AtRestCore

/// The journal of a commit that is under way or was cut short. Laid over the database, it gives the state before it.
struct OverwrittenPages {
    private let journal: OpenFile
    private let pageSize: Int
    private var offsets: [Int64: Int64] = [:]

    /// Nil while there is no complete journal, which is before the database is touched.
    init?(databasePath: String) throws {
        guard let journal = try OpenFile.readingIfPresent(databasePath + "-journal") else { return nil }
        // Its size may have been taken before it was complete, and its header is written last.
        guard let segment = try JournalLayout.segments(size: .max, reading: journal.bytes).first else { return nil }
        self.journal = journal
        pageSize = segment.pageSize
        for record in segment.records {
            let number = try journal.bytes(at: record, count: 4)
            guard number.count == 4 else {
                throw AtRestError(.damaged, "\(journal.name) is cut short")
            }
            offsets[Int64(number.bigEndian32(at: 0))] = record + 4
        }
    }

    /// Deleting the journal is what commits, and what ends a rollback.
    func isCurrent() throws -> Bool { try journal.hasName() }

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
