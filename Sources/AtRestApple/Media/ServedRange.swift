import AtRest
import Foundation

/// What is left to serve of a range that a system framework asked for.
struct ServedRange: Sendable {
    /// Bounds both the plaintext in hand and the work done after a cancellation.
    static let pieceSize: Int = 256 << 10

    private let source: any ByteRangeSource
    private var remaining: Range<Int64>

    /// A range that goes past the end stops there, and a nil `length` means all the rest.
    init(of source: any ByteRangeSource, offset: Int64, length: Int?) throws {
        self.source = source
        remaining = try Range(offset: offset, length: length.map { Int64($0) }).clamped(to: 0..<max(0, source.length))
    }

    /// Nil at the end.
    mutating func nextPiece() throws -> Data? {
        guard !remaining.isEmpty else { return nil }
        let count = Int(min(Int64(Self.pieceSize), remaining.upperBound - remaining.lowerBound))
        let piece = try source.read(at: remaining.lowerBound, count: count)
        // Fewer bytes would pass for the end of the file, and more would overrun the caller's buffer.
        guard piece.count == count else {
            throw AtRestError(.damaged, "the source returned \(piece.count) bytes when it was asked for \(count)")
        }
        remaining = remaining.lowerBound + Int64(count)..<remaining.upperBound
        return piece
    }

    /// Fills `buffer` from `offset` on, and returns how many bytes that was: fewer than it holds only at the end.
    static func copy(
        from source: any ByteRangeSource, at offset: Int64, into buffer: ByteBuffer
    ) throws -> Int {
        var range = try ServedRange(of: source, offset: offset, length: buffer.count)
        var copied = 0
        while let piece = try range.nextPiece() {
            copied += piece.withBuffer { buffer.dropFirst(copied).fill(from: $0) }
        }
        return copied
    }
}
