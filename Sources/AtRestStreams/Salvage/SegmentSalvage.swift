import AtRestCore

/// Opens each segment by itself, and writes the authentic ones at their own offsets.
final class SegmentSalvage {
    private let layout: SegmentLayout
    private let codec: SegmentCodec
    private let output: any ByteSink
    private let range: Range<Int64>
    private let job: Job
    private var report = FileSalvageReport()
    /// Zeros wait until something follows them, so that a wrong key writes nothing.
    private var writtenEnd: Int64 = 0
    private(set) var hasOpenedAny: Bool = false

    /// Only the plaintext in `range` is written and reported.
    init(scheme: SegmentScheme, output: any ByteSink, range: Range<Int64>, job: Job) throws {
        layout = scheme.layout
        codec = try SegmentCodec(scheme)
        self.output = ClippingSink(output, to: range)
        self.range = range
        self.job = job
    }

    /// `input` is at the first segment.
    func read(_ input: LookaheadStream) throws {
        let storage = ByteBuffer(count: layout.capacity)
        for index in 0..<layout.segmentLimit {
            let fullSize = layout.sealedSize(from: index)
            let ahead = try input.peek(fullSize + 1)
            let sealed = ahead.prefix(fullSize)
            let isAtEnd = ahead.count <= fullSize
            let plaintext = storage.prefix(max(0, sealed.count - SegmentLayout.tagSize))
            let role = try codec.openSegment(sealed, index: index, expecting: isAtEnd ? .last : .middle, into: storage)
            if role != nil { try write(plaintext, at: report.length) }
            report.length += Int64(plaintext.count)
            report.isLengthKnown = role == .last
            input.skip(sealed.count)
            try job.advance(by: sealed.count)
            if isAtEnd || role == .last { return }
        }
    }

    /// `knownLength` is the plaintext's, where something other than the file vouches for it.
    func finish(knownLength: Int64? = nil) throws -> FileSalvageReport {
        if let knownLength {
            report.length = knownLength
            report.isLengthKnown = true
        }
        try writeZeros(upTo: report.length)
        try job.end()
        try output.finish()
        return report
    }

    private func write(_ plaintext: ByteBuffer, at offset: Int64) throws {
        try writeZeros(upTo: offset)
        try output.write(plaintext)
        writtenEnd += Int64(plaintext.count)
        hasOpenedAny = true
    }

    private func writeZeros(upTo end: Int64) throws {
        guard writtenEnd < end else { return }
        let lost = (writtenEnd..<end).clamped(to: range)
        if !lost.isEmpty { report.lostRanges.append(lost) }
        let zeros = ByteBuffer(count: 64 << 10)
        zeros.wipe()
        while writtenEnd < end {
            try job.checkCancellation()
            let part = zeros.prefix(Int(clamping: end - writtenEnd))
            try output.write(part)
            writtenEnd += Int64(part.count)
        }
    }
}
