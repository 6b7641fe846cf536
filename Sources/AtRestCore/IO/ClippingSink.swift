/// Passes on only the bytes whose position lies in a range.
package final class ClippingSink: ByteSink {
    private let base: any ByteSink
    private let range: Range<Int64>
    private var position: Int64 = 0

    package init(_ base: any ByteSink, to range: Range<Int64>) {
        self.base = base
        self.range = range
    }

    package func write(_ buffer: ByteBuffer) throws {
        let wanted = range.clamped(to: position..<position + Int64(buffer.count))
        try base.write(buffer[Int(wanted.lowerBound - position)..<Int(wanted.upperBound - position)])
        position += Int64(buffer.count)
    }

    package func finish() throws { try base.finish() }
}
