import AtRestCore

/// The pages of a database's last commit that are in its journal or its WAL, found without recovering either.
struct CommittedPages: PageOverlay {
    let file: OpenFile
    unowned let main: MainFile
    let pageSize: Int
    /// Where the image of each page is.
    var offsets: [Int64: Int64] = [:]
    /// How many pages the database had, if a journal says so.
    var pageCount: Int64?
    /// Says why the pages may not all be those of the last commit.
    var damage: String?
    /// Says what may be damage, but is also what a power cut leaves.
    var doubt: String?

    var highestPage: Int64 { offsets.keys.max() ?? 0 }

    /// Nil when the main file is all there is.
    static func find(for main: MainFile, at path: String, job: Job) throws -> CommittedPages? {
        let pageSize = try main.requireCodec().pageSize
        if let journal = try OpenFile.readingIfPresent(path + "-journal") {
            var pages = CommittedPages(file: journal, main: main, pageSize: pageSize)
            try pages.readJournal(job: job)
            if pages.pageCount != nil || pages.damage != nil { return pages }
        }
        guard let wal = try OpenFile.readingIfPresent(path + "-wal"), wal.status.size > WALLayout.headerSize else {
            return nil
        }
        var pages = CommittedPages(file: wal, main: main, pageSize: pageSize)
        try pages.readWAL(job: job)
        return pages
    }

    func image(ofPage number: Int64) throws -> ByteBuffer? {
        try offsets[number].map { try file.bytes(at: $0, count: pageSize) }
    }

    /// What looked damaged may only have been half written.
    func mayHaveMisled() -> Bool { damage != nil && !file.isUntouched }

    /// The plain page, or nil when the image is not authentic.
    func open(_ image: ByteBuffer, number: UInt32) throws -> ByteBuffer? {
        let page = ByteBuffer(count: pageSize)
        return try main.ifPermitted { try main.open(image, number: number, into: page) } ? page : nil
    }

    /// Zeros where the file has ended, or cannot be read.
    func readableBytes(at offset: Int64, count: Int) throws -> ByteBuffer {
        let bytes = ByteBuffer(count: count)
        do {
            bytes.dropFirst(try file.read(into: bytes, at: offset)).wipe()
        } catch let error as AtRestError where error.reason == .unreadable {
            bytes.wipe()
        }
        return bytes
    }
}
