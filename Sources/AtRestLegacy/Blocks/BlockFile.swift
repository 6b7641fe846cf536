import Foundation

/// The plaintext of AES blocks, at any offset and from many threads.
struct BlockFile: RandomAccessBytes {
    private static let blockSize = Int64(BlockKey.blockSize)
    private static let largestFetch: Int = 256 << 10

    private let source: any RandomAccessBytes
    private let blocks: Range<Int64>
    private let key: BlockKey
    /// Without the padding.
    private(set) var length: Int64

    /// Nil when the padding shows that the key is wrong.
    init?(_ source: any RandomAccessBytes, blocks: Range<Int64>, key: BlockKey, of input: LegacyInput) throws {
        self.source = source
        self.blocks = blocks
        self.key = key
        length = blocks.upperBound - blocks.lowerBound
        try key.check(size: length, of: input.name)
        guard key.isPadded else { return }
        let last = try bytes(at: length - Self.blockSize, count: BlockKey.blockSize, job: input.job)
        guard let padding = key.padding(of: last) else { return nil }
        length -= Int64(padding)
    }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        let cipher = try Crypto.CBC(key: key.key)
        let range = aligned(offset..<offset + Int64(buffer.count))
        let lead = BlockKey.blockSize
        let size = min(range.count, Self.largestFetch)
        let window = ByteBuffer(count: lead + size)
        let plaintext = ByteBuffer(count: size)
        for start in stride(from: range.lowerBound, to: range.upperBound, by: Self.largestFetch) {
            try job.checkCancellation()
            // The block in front comes in the same request.
            let count = min(size, Int(range.upperBound - start))
            var filled = 0
            if start == 0 { filled = key.start.withBuffer(window.fill(from:)) }
            let position = blocks.lowerBound + start - Int64(lead - filled)
            try source.read(into: window[filled..<lead + count], at: position, job: job)
            let decrypted = plaintext.prefix(count)
            try key.decrypt(window[lead..<lead + count], after: window.prefix(lead), with: cipher, into: decrypted)
            let wanted = decrypted.dropFirst(Int(max(0, offset - start)))
            buffer.dropFirst(Int(max(0, start - offset))).fill(from: wanted)
        }
    }

    /// Streams a range that lies inside `length`, on several threads, and finishes the output.
    func copy(_ wanted: Range<Int64>, to output: any ByteSink, job: Job) throws {
        let range = aligned(wanted)
        let start = blocks.lowerBound + range.lowerBound
        let size = range.upperBound - range.lowerBound
        let preceding =
            range.lowerBound == 0
            ? key.start : Data(try source.bytes(at: start - Self.blockSize, count: BlockKey.blockSize, job: job))
        let stage = key.decrypting(size: size, after: preceding)
        let input = RangeStream(source, range: start..<start + size, job: job)
        let kept = wanted.lowerBound - range.lowerBound..<wanted.upperBound - range.lowerBound
        try Pipeline(stage, input: input, inputSize: size, output: ClippingSink(output, to: kept), job: job).run()
    }

    private func aligned(_ range: Range<Int64>) -> Range<Int64> {
        let size = Self.blockSize
        return range.lowerBound / size * size..<(range.upperBound + size - 1) / size * size
    }
}
