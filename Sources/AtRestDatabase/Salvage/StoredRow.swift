import AtRestCore
import Foundation

/// How a database stores its text. The values are those of its header.
enum TextEncoding: UInt32, CaseIterable {
    case utf8 = 1
    case utf16le, utf16be

    /// As `PRAGMA encoding` takes it.
    var name: String {
        switch self {
        case .utf8: "UTF-8"
        case .utf16le: "UTF-16le"
        case .utf16be: "UTF-16be"
        }
    }
}

/// A row as a page has it.
struct StoredRow {
    enum Value {
        case null
        case integer(Int64)
        case real(Double)
        /// As bytes, so that text which is not valid stays as it is.
        case text(ByteBuffer)
        case blob(ByteBuffer)
    }

    let page: Int64
    /// Nil in an index, and in a table without rowids.
    let rowID: Int64?
    private(set) var values: [Value] = []

    /// Nil when the record is malformed.
    init?(record: ByteBuffer, rowID: Int64?, onPage page: Int64) {
        self.page = page
        self.rowID = rowID
        var cursor = 0
        guard let headerSize = record.varint(at: &cursor), headerSize >= cursor, headerSize <= record.count else {
            return nil
        }
        var start = Int(headerSize)
        while cursor < headerSize {
            guard let type = record.varint(at: &cursor), type >= 0, type < 1 << 32 else { return nil }
            let end = start + BTreePage.length(ofType: type)
            guard end <= record.count else { return nil }
            values.append(Value(type: type, bytes: record[start..<end]))
            start = end
        }
    }
}

extension StoredRow.Value {
    fileprivate init(type: Int64, bytes: ByteBuffer) {
        switch type {
        case 1...6: self = .integer(BTreePage.integer(in: bytes))
        case 7: self = .real(Double(bitPattern: bytes.bigEndian64(at: 0)))
        case 8, 9: self = .integer(type - 8)
        case 12...: self = type.isMultiple(of: 2) ? .blob(bytes) : .text(bytes)
        default: self = .null
        }
    }

    func sqlValue(in encoding: TextEncoding) -> SQLValue {
        switch self {
        case .null: .null
        case .integer(let number): .integer(number)
        case .real(let number): .real(number)
        case .text(let bytes):
            .text(String(decoding: encoding == .utf8 ? bytes : bytes.fromUTF16(isBigEndian: encoding == .utf16be)))
        case .blob(let bytes): .blob(Data(bytes))
        }
    }

    func bind(to parameter: Int, of statement: Statement, from encoding: TextEncoding) throws {
        switch self {
        case .text(let bytes) where encoding == .utf8: try statement.bind(bytes, asText: true, to: parameter)
        case .blob(let bytes): try statement.bind(bytes, asText: false, to: parameter)
        default: try statement.bind(sqlValue(in: encoding), to: parameter)
        }
    }
}
