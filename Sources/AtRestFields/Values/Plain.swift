import AtRestCore
import AtRestDatabase
import Foundation

/// A field's value as bytes. They are usually borrowed, and valid only until the next value is read.
struct Plain {
    enum Kind: UInt8 {
        /// Numbers take eight bytes, and a date is seconds since 2001, as Foundation keeps it.
        case text = 1, integer, real, blob, date
    }

    let kind: Kind
    let bytes: ByteBuffer
    /// What it sorts by, if not by itself.
    var sortKey: ByteBuffer?

    /// A date counts as its seconds since 1970, as it does in SQL.
    var sqlValue: SQLValue {
        switch kind {
        case .text: .text(String(decoding: bytes))
        case .blob: .blob(Data(bytes))
        case .integer: .integer(Int64(bitPattern: bytes.bigEndian64(at: 0)))
        case .real: .real(Double(bitPattern: bytes.bigEndian64(at: 0)))
        case .date: date.sqlValue
        }
    }

    var date: Date { Date(timeIntervalSinceReferenceDate: Double(bitPattern: bytes.bigEndian64(at: 0))) }
    var isNumber: Bool { kind != .text && kind != .blob }

    /// Equal numbers are spelled alike, whatever their types.
    var digits: String {
        switch sqlValue {
        case .integer(let number): String(number)
        case .real(let number): Int64(exactly: number).map(String.init) ?? String(number)
        default: ""
        }
    }

    static func lending<Result>(_ kind: Kind, _ word: UInt64, to body: (Plain) throws -> Result) rethrows -> Result {
        try ByteBuffer.withBigEndian(word) { try body(Plain(kind: kind, bytes: $0)) }
    }

    static func lending<Result>(_ value: SQLValue, to body: (Plain?) throws -> Result) rethrows -> Result {
        switch value {
        case .null: try body(nil)
        case .integer(let number): try lending(.integer, UInt64(bitPattern: number), to: body)
        case .real(let number): try lending(.real, number.bitPattern, to: body)
        case .text(let text): try text.withBuffer { try body(Plain(kind: .text, bytes: $0)) }
        case .blob(let data): try data.withBuffer { try body(Plain(kind: .blob, bytes: $0)) }
        }
    }

    func sorted(by key: String?) -> Plain {
        Plain(kind: kind, bytes: bytes, sortKey: key.map { ByteBuffer(copying: Array($0.utf8)) })
    }
}
