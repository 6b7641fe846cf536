import AtRestCore
import AtRestDatabase
import Foundation

/// Values go in and out as bytes, so that text that is not UTF-8 loses nothing.
extension Statement {
    func withPlain<Result>(at column: Int, _ body: (Plain?) throws -> Result) rethrows -> Result {
        switch storage(at: column) {
        case .null: try body(nil)
        case .integer: try Plain.lending(.integer, UInt64(bitPattern: integer(at: column)), to: body)
        case .real: try Plain.lending(.real, real(at: column).bitPattern, to: body)
        case .text: try body(Plain(kind: .text, bytes: bytes(at: column)))
        case .blob: try body(Plain(kind: .blob, bytes: bytes(at: column)))
        }
    }

    /// A NULL adds nothing.
    func appendRowID(at columns: Range<Int>, to bytes: inout [UInt8]) {
        for column in columns {
            withPlain(at: column) { part in
                if let part { RowID.append(part, to: &bytes) }
            }
        }
    }

    func rowID(at columns: Range<Int>) -> RowID {
        var row = RowID(bytes: [])
        appendRowID(at: columns, to: &row.bytes)
        return row
    }

    func bind(plain value: Plain?, to parameter: Int) throws {
        guard let value, !value.isNumber else { return try bind(value?.sqlValue ?? .null, to: parameter) }
        try bind(value.bytes, asText: value.kind == .text, to: parameter)
    }

    func bind(_ row: RowID, from first: Int) throws {
        var parameter = first
        try row.forEachPart {
            try bind(plain: $0, to: parameter)
            parameter += 1
        }
    }
}
