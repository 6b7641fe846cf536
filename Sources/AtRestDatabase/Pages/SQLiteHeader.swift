import AtRestCore
import Foundation

/// The first 100 bytes of a plain page 1 (sqlite.org/fileformat2.html).
struct SQLiteHeader {
    static let size: Int = 100
    static let magic = Data("SQLite format 3\0".utf8)
    static let pageSizes: [Int] = (9...16).map { 1 << $0 }

    private let bytes: ByteBuffer

    /// Returns nil unless the fixed parts are right, which random bytes never are.
    init?(_ page: ByteBuffer) {
        guard page.count >= Self.size, Data(page.prefix(16)) == Self.magic, Data(page[21..<24]) == Data([64, 32, 32]),
            page[72..<92].isAllZero
        else { return nil }
        bytes = page
    }

    var pageSize: Int { Int(bytes[16]) << 8 | Int(bytes[17]) << 16 }
    var reserve: Int { Int(bytes[20]) }
    var pageCount: Int64 { Int64(bytes.bigEndian32(at: 28)) }
    var isInWALMode: Bool { bytes[18] == 2 }
    /// Zero when no page is free.
    var firstFreelistTrunk: Int64 { Int64(bytes.bigEndian32(at: 32)) }
    /// As `PRAGMA auto_vacuum` takes it.
    var autoVacuum: Int { bytes.bigEndian32(at: 52) == 0 ? 0 : bytes.bigEndian32(at: 64) == 0 ? 1 : 2 }
    var encoding: TextEncoding { TextEncoding(rawValue: bytes.bigEndian32(at: 56)) ?? .utf8 }
    var userVersion: Int32 { Int32(bitPattern: bytes.bigEndian32(at: 60)) }
    var applicationID: Int32 { Int32(bitPattern: bytes.bigEndian32(at: 68)) }
    /// Each change of the schema changes it.
    var schemaCookie: UInt32 { bytes.bigEndian32(at: 40) }

    /// The page that holds SQLite's lock bytes. It is never written.
    static func lockPage(pageSize: Int) -> Int64 { Int64((1 << 30) / pageSize + 1) }

    /// Gives page 1 a random change counter and schema cookie, so that no connection trusts what it has cached.
    static func makeUnrecognizable(_ page: ByteBuffer) throws {
        try Crypto.fillWithRandomBytes(page[24..<28])
        // The count of pages is believed only while this is the same as the counter.
        page[92..<96].fill(from: page[24..<28])
        try Crypto.fillWithRandomBytes(page[41..<44])
    }

    /// Writes as much of a header as SQLite reads when it opens a file.
    static func imitate(pageSize: Int, reserve: Int, in header: ByteBuffer) {
        header.wipe()
        magic.withBuffer { _ = header.fill(from: $0) }
        header[16] = UInt8(pageSize >> 8 & 0xFF)
        header[17] = UInt8(pageSize >> 16)
        header[20] = UInt8(reserve)
    }
}
