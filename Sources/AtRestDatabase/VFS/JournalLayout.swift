import AtRestCore
import Foundation

/// The framing of a rollback journal: segments, each a header and then records of page number, page and checksum.
enum JournalLayout {
    struct Segment {
        let checksumSeed: UInt32
        let originalPageCount: UInt32
        let pageSize: Int
        /// The offset of each record.
        let records: StrideTo<Int64>
        let end: Int64
        /// Where the next segment starts, if there is one.
        let nextOffset: Int64
    }

    private static let magic = Data([0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7])

    static func startsWithMagic(_ bytes: ByteBuffer) -> Bool { Data(bytes.prefix(8)) == magic }

    /// What a page adds to its record's checksum.
    static func sum(of page: ByteBuffer) -> UInt32 {
        var sum: UInt32 = 0
        for offset in stride(from: page.count - 200, to: 0, by: -200) { sum &+= UInt32(page[offset]) }
        return sum
    }

    /// The header of a journal that has one segment, with every page of a database in it, and a checksum seed of zero.
    static func header(recordCount: UInt32, pageCount: UInt32, pageSize: Int) -> ByteBuffer {
        let sectorSize = 512
        let header = ByteBuffer(copying: magic + Data(count: sectorSize - magic.count))
        header.setBigEndian32(recordCount, at: 8)
        header.setBigEndian32(pageCount, at: 16)
        header.setBigEndian32(UInt32(sectorSize), at: 20)
        header.setBigEndian32(UInt32(pageSize), at: 24)
        return header
    }

    /// The segments that SQLite would play back.
    static func segments(size: Int64, reading read: CodecChooser.Reader) throws -> [Segment] {
        var segments: [Segment] = []
        var offset: Int64 = 0
        while true {
            let header = try read(offset, 28)
            guard header.count == 28, startsWithMagic(header) else { break }
            let sectorSize = Int64(header.bigEndian32(at: 20))
            let pageSize = Int(header.bigEndian32(at: 24))
            guard (32...65536).contains(sectorSize), SQLiteHeader.pageSizes.contains(pageSize) else { break }
            let start = offset + sectorSize
            let recordSize = Int64(pageSize + 8)
            let end = start + recordSize * min(Int64(header.bigEndian32(at: 8)), max(0, size - start) / recordSize)
            offset = (end + sectorSize - 1) / sectorSize * sectorSize
            segments.append(
                Segment(
                    checksumSeed: header.bigEndian32(at: 12), originalPageCount: header.bigEndian32(at: 16),
                    pageSize: pageSize, records: stride(from: start, to: end, by: pageSize + 8), end: end,
                    nextOffset: offset))
        }
        return segments
    }
}
