/// Every image of a page that a database, its WAL and its journal hold, and which of them are current.
struct PageImages {
    struct Image {
        /// 0 for the database, and then its sidecars in the order given.
        let file: Int
        let offset: Int64
        let number: UInt32
    }

    private static let journalMagic: [UInt8] = [0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7]

    let files: [any RandomAccessBytes]
    let pageSize: Int
    private let reserve: Int
    /// Those in the sidecars.
    private var logged: [Image] = []
    private var committed: [UInt32: Image] = [:]
    private let job: Job

    var pageCount: Int { Int(files[0].length / Int64(pageSize)) }

    /// Nil when the header is not a database's.
    init?(_ files: [any RandomAccessBytes], job: Job) throws {
        let header = try files[0].bytes(at: 0, count: 100, job: job)
        guard header.count == 100 else { return nil }
        // Big-endian, except that 1 stands for 65,536.
        let size = Int(header[16]) << 8 | Int(header[17]) << 16
        guard size >= 512, size.nonzeroBitCount == 1, size - Int(header[20]) >= 480 else { return nil }
        self.files = files
        pageSize = size
        reserve = Int(header[20])
        self.job = job
        for file in files.indices.dropFirst() {
            let start = try files[file].bytes(at: 0, count: 32, job: job)
            guard start.count == 32 else { continue }
            // The last bit of a WAL's magic is the byte order of its checksums.
            if start.bigEndian32(at: 0) | 1 == 0x377F_0683 {
                try readWAL(file, header: start)
            } else {
                try readJournal(file)
            }
        }
    }

    func current(_ number: UInt32) -> Image? {
        if let image = committed[number] { return image }
        guard number >= 1, number <= pageCount else { return nil }
        return Image(file: 0, offset: Int64(number - 1) * Int64(pageSize), number: number)
    }

    /// In the order of each file.
    func forEach(_ body: (Image) throws -> Void) rethrows {
        for index in 0..<pageCount {
            try body(
                Image(file: 0, offset: Int64(index) * Int64(pageSize), number: UInt32(truncatingIfNeeded: index + 1)))
        }
        for image in logged { try body(image) }
    }

    func read(_ image: Image) throws -> ByteBuffer {
        try job.checkCancellation()
        return try files[image.file].bytes(at: image.offset, count: pageSize - reserve, job: job)
    }

    private mutating func readWAL(_ file: Int, header: ByteBuffer) throws {
        var pending = [Image]()
        var isCurrent = true
        for offset in stride(from: 32, through: files[file].length - Int64(pageSize + 24), by: pageSize + 24) {
            let frame = try files[file].bytes(at: offset, count: 24, job: job)
            let image = Image(file: file, offset: offset + 24, number: frame.bigEndian32(at: 0))
            logged.append(image)
            // Frames with another salt are from before the WAL last started over.
            isCurrent = isCurrent && frame[8..<16].hasSameBytes(as: header[16..<24])
            guard isCurrent else { continue }
            pending.append(image)
            let isCommit = frame.bigEndian32(at: 4) != 0
            guard isCommit else { continue }
            for image in pending { committed[image.number] = image }
            pending = []
        }
    }

    /// A finished journal has its header zeroed, and its pages still there.
    private mutating func readJournal(_ file: Int) throws {
        let header = try files[file].bytes(at: 0, count: 28, job: job)
        let sector = header.has(Self.journalMagic) ? Int64(min(max(header.bigEndian32(at: 20), 32), 65536)) : 512
        var offset = sector
        while offset + Int64(pageSize + 8) <= files[file].length {
            let aligned = (offset + sector - 1) / sector * sector
            if try files[file].bytes(at: aligned, count: 8, job: job).has(Self.journalMagic) {
                offset = aligned + sector
                continue
            }
            let number = try files[file].bytes(at: offset, count: 4, job: job).bigEndian32(at: 0)
            logged.append(Image(file: file, offset: offset + 4, number: number))
            offset += Int64(pageSize + 8)
        }
    }
}
