import AtRestCore

/// Seals what is pushed into it. A full batch is held back until more arrives, since it may turn out to be the last.
final class SealingSink: ByteSink {
    private let layout: SegmentLayout
    private let codec: SegmentCodec
    private let output: any ByteSink
    private let batchCount: Int
    private let plaintext: ByteBuffer
    private let sealed: ByteBuffer
    private var nextIndex: Int64 = 0
    private var held: Int = 0

    init(_ scheme: SegmentScheme, output: any ByteSink) throws {
        layout = scheme.layout
        codec = try SegmentCodec(scheme)
        self.output = output
        batchCount = layout.batchCount(inputSize: nil)
        plaintext = ByteBuffer(count: batchCount * layout.capacity)
        sealed = ByteBuffer(count: batchCount * layout.sealedCapacity)
    }

    func write(_ buffer: ByteBuffer) throws {
        var rest = buffer
        while !rest.isEmpty {
            let room = plaintext[held..<layout.plaintextSize(from: nextIndex, count: batchCount)]
            if room.isEmpty { try flush(endsStream: false) }
            let count = room.fill(from: rest)
            held += count
            rest = rest.dropFirst(count)
        }
    }

    func finish() throws {
        try flush(endsStream: true)
        try output.finish()
    }

    private func flush(endsStream: Bool) throws {
        let batch = SegmentBatch(firstIndex: nextIndex, bytes: plaintext.prefix(held), endsStream: endsStream)
        nextIndex += Int64(batchCount)
        held = 0
        try SystemCalls.releasingTemporaries { try output.write(codec.seal(batch, into: sealed)) }
    }
}
