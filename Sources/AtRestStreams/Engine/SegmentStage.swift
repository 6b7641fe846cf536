import AtRestCore

extension SegmentScheme {
    func seal(whole plaintext: ByteBuffer) throws -> ByteBuffer {
        let mostSegments = Int(layout.index(holding: Int64(plaintext.count))) + 1
        let sealed = ByteBuffer(count: plaintext.count + mostSegments * SegmentLayout.tagSize)
        return try SegmentCodec(self).seal(
            SegmentBatch(firstIndex: 0, bytes: plaintext, endsStream: true), into: sealed)
    }

    func sealing(inputSize: Int64?) -> Pipeline.Stage {
        stage(inputSize: inputSize, firstIndex: 0, endsStream: true, size: layout.plaintextSize(from:count:)) {
            codec, batch, output in
            Pipeline.Product(bytes: try codec.seal(batch, into: output))
        }
    }

    /// To open only a part of a file, give the index of its first segment, and whether it runs to the file's end.
    func opening(inputSize: Int64?, firstIndex: Int64 = 0, endsStream: Bool = true) -> Pipeline.Stage {
        stage(
            inputSize: inputSize, firstIndex: firstIndex, endsStream: endsStream, size: layout.sealedSize(from:count:)
        ) { codec, batch, output in
            try codec.open(batch, into: output)
        }
    }

    private func stage(
        inputSize: Int64?, firstIndex: Int64, endsStream: Bool, size: @escaping (Int64, Int) -> Int,
        transform: @escaping (SegmentCodec, SegmentBatch, ByteBuffer) throws -> Pipeline.Product
    ) -> Pipeline.Stage {
        let count = layout.batchCount(inputSize: inputSize)
        func index(of batch: Int) -> Int64 { firstIndex + Int64(batch) * Int64(count) }
        return Pipeline.Stage(capacity: count * layout.sealedCapacity, batchSize: { size(index(of: $0), count) }) {
            let codec = try SegmentCodec(self)
            return { batch, target in
                let segments = SegmentBatch(
                    firstIndex: index(of: batch.number), bytes: batch.bytes, endsStream: batch.isLast && endsStream)
                return try transform(codec, segments, target)
            }
        }
    }
}
