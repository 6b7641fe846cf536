import AtRestCore
import Foundation

/// The pages of a database's last commit that are in its journal or its WAL, found without recovering either.
struct CommittedPages: PageOverlay {
    /// Whether commits in the WAL are damaged. SQLite would drop those, and all later ones. Here, the later ones count.
    private(set) var isDamaged: Bool = false
    /// How many pages the database had, if a journal says so.
    private(set) var pageCount: Int64?

    private let file: OpenFile
    private let pageSize: Int
    private var offsets: [Int64: Int64] = [:]

    var highestPage: Int64 { offsets.keys.max() ?? 0 }

    /// Nil when the main file is all there is.
    init?(of main: MainFile, at path: String, job: Job) throws {
        pageSize = try main.requireCodec().pageSize
        if let journal = try OpenFile.readingIfPresent(path + "-journal") {
            let segments = try JournalLayout.segments(size: journal.status.size, reading: journal.bytes)
            if let first = segments.first {
                file = journal
                pageCount = Int64(first.originalPageCount)
                try read(segments)
                return
            }
        }
        guard let wal = try OpenFile.readingIfPresent(path + "-wal"), wal.status.size > WALLayout.headerSize else {
            return nil
        }
        file = wal
        try readFrames(of: main, job: job)
    }

    func image(ofPage number: Int64) throws -> ByteBuffer? {
        try offsets[number].map { try file.bytes(at: $0, count: pageSize) }
    }

    /// Frames are only added until a checkpoint, but one that looked damaged may have been half written.
    func mayHaveMisled() -> Bool { isDamaged && !file.isUntouched }

    private mutating func read(_ segments: [JournalLayout.Segment]) throws {
        for record in segments.lazy.flatMap(\.records) {
            let number = try file.bytes(at: record, count: 4)
            if number.count == 4 { offsets[Int64(number.bigEndian32(at: 0))] = record + 4 }
        }
    }

    private mutating func readFrames(of main: MainFile, job: Job) throws {
        let header = try readableBytes(at: 0, count: WALLayout.headerSize)
        isDamaged = !WALLayout.isHeader(header)
        var salt = isDamaged ? nil : Data(header[16..<24])
        var checksum = WALLayout.Checksum(storedIn: header.dropFirst(24))
        var hasSeenFault = isDamaged
        var uncommitted: [Int64: Int64] = [:]
        let frameSize = WALLayout.frameHeaderSize + pageSize
        let page = ByteBuffer(count: pageSize)
        let mostPages = (try main.raw.size() + file.status.size) / Int64(pageSize)

        for offset in stride(from: Int64(header.count), through: file.status.size - Int64(frameSize), by: frameSize) {
            try job.checkCancellation()
            let frame = try readableBytes(at: offset, count: frameSize)
            let image = frame.dropFirst(WALLayout.frameHeaderSize)
            let number = frame.bigEndian32(at: 0)
            let isAuthentic = try main.ifPermitted { try main.open(image, number: number, into: page) }
            if salt == nil, isAuthentic { salt = Data(frame[8..<16]) }
            // Those with another salt are left from before a checkpoint, unless a commit follows them.
            guard Data(frame[8..<16]) == salt else {
                hasSeenFault = true
                continue
            }
            checksum.add(frame.prefix(8), asBigEndian: header[3] & 1 == 1)
            checksum.add(image, asBigEndian: header[3] & 1 == 1)
            if !isAuthentic || checksum != WALLayout.Checksum(storedIn: frame.dropFirst(16)) { hasSeenFault = true }
            // A number that is not authentic may be anything.
            if isAuthentic || number <= mostPages {
                uncommitted[Int64(number)] = offset + Int64(WALLayout.frameHeaderSize)
            }
            let isCommit = frame.bigEndian32(at: 4) != 0
            guard isCommit else { continue }
            offsets.merge(uncommitted) { _, later in later }
            uncommitted = [:]
            isDamaged = hasSeenFault
        }
    }

    /// Zeros where the file has ended, or cannot be read.
    private func readableBytes(at offset: Int64, count: Int) throws -> ByteBuffer {
        let bytes = ByteBuffer(count: count)
        do {
            if try file.read(into: bytes, at: offset) < count { bytes.wipe() }
        } catch let error as AtRestError where error.reason == .unreadable {
            bytes.wipe()
        }
        return bytes
    }
}
