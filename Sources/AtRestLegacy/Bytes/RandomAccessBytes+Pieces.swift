extension RandomAccessBytes {
    private var pieceSize: Int { 64 << 10 }

    /// Streams a range that lies inside `length`. A piece is valid only until `body` returns.
    func forEachPiece(in range: Range<Int64>? = nil, job: Job, _ body: (ByteBuffer) throws -> Void) throws {
        let stream = RangeStream(self, range: range, job: job)
        let buffer = ByteBuffer(count: Int(min(length, Int64(pieceSize))))
        while true {
            let count = try stream.read(into: buffer)
            if count == 0 { return }
            try job.checkCancellation()
            try SystemCalls.releasingTemporaries { try body(buffer.prefix(count)) }
        }
    }

    /// In constant time for each piece.
    func hasSameContent(as other: any RandomAccessBytes, job: Job) throws -> Bool {
        guard length == other.length else { return false }
        let left = ByteBuffer(count: Int(min(length, Int64(pieceSize))))
        let right = ByteBuffer(count: left.count)
        for offset in stride(from: 0, to: length, by: pieceSize) {
            let count = Int(min(length - offset, Int64(pieceSize)))
            try read(into: left.prefix(count), at: offset, job: job)
            try other.read(into: right.prefix(count), at: offset, job: job)
            guard Crypto.constantTimeEquals(left.prefix(count), right.prefix(count)) else { return false }
            try job.advance(by: count)
        }
        return true
    }
}
