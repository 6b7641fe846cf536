import Foundation

/// As much of the protocol buffers wire format as a keyset needs.
struct ProtobufMessage {
    struct Malformed: Error {}

    private var numbers: [UInt64: UInt64] = [:]
    private var blobs: [UInt64: [Data]] = [:]

    init(_ data: Data) throws {
        var rest = data
        while !rest.isEmpty {
            let tag = try Self.takeVarint(from: &rest)
            let field = tag >> 3
            let wireType = tag & 7
            guard field > 0 else { throw Malformed() }
            switch wireType {
            case 0: numbers[field] = try Self.takeVarint(from: &rest)
            case 1: _ = try Self.take(8, from: &rest)
            case 2:
                let length = try Self.takeVarint(from: &rest)
                blobs[field, default: []].append(try Self.take(length, from: &rest))
            case 5: _ = try Self.take(4, from: &rest)
            default: throw Malformed()
            }
        }
    }

    /// An absent field is zero or empty.
    func number(_ field: UInt64) -> UInt64 { numbers[field] ?? 0 }
    func blob(_ field: UInt64) -> Data { blobs[field]?.last ?? Data() }
    func allBlobs(_ field: UInt64) -> [Data] { blobs[field] ?? [] }

    static func field(_ field: UInt64, number: UInt64) -> Data {
        number == 0 ? Data() : varint(field << 3) + varint(number)
    }

    static func field(_ field: UInt64, blob: Data) -> Data {
        blob.isEmpty ? Data() : varint(field << 3 | 2) + varint(UInt64(blob.count)) + blob
    }

    private static func varint(_ value: UInt64) -> Data {
        value < 0x80 ? Data([UInt8(value)]) : Data([UInt8(value & 0x7F) | 0x80]) + varint(value >> 7)
    }

    private static func takeVarint(from rest: inout Data) throws -> UInt64 {
        var value: UInt64 = 0
        for shift in stride(from: 0, to: 64, by: 7) {
            guard let byte = rest.popFirst() else { break }
            value |= UInt64(byte & 0x7F) << shift
            if byte < 0x80 { return value }
        }
        throw Malformed()
    }

    private static func take(_ count: UInt64, from rest: inout Data) throws -> Data {
        guard count <= rest.count else { throw Malformed() }
        let taken = rest.prefix(Int(count))
        rest = rest.dropFirst(Int(count))
        return taken
    }
}
