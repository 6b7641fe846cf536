import AtRestCore
import Foundation

/// Random access to the segments of one file, from many threads.
final class SegmentedFile: RandomAccessBytes {
    /// One thread's buffers. The plaintext that it opened last is kept, so that small reads in a row cost little.
    private final class Window {
        let codec: SegmentCodec
        var sealed: ByteBuffer = .empty
        var storage: ByteBuffer = .empty
        var start: Int64 = 0
        var plaintext: ByteBuffer = .empty

        init(_ scheme: SegmentScheme) throws { codec = try SegmentCodec(scheme) }

        func holds(_ offset: Int64) -> Bool { offset >= start && offset - start < Int64(plaintext.count) }
    }

    private static let mostIdleWindows: Int = 4
    /// Large enough that a download is not fetched in many small requests.
    private static let largestFetch: Int = 1 << 20

    /// Authentic, because the last segment has been opened as the last.
    let length: Int64
    private let scheme: SegmentScheme
    private let source: any RandomAccessBytes
    private let headerSize: Int64
    private let segmentCount: Int64
    private let idle = Locked<[Window]>([])

    init(scheme: SegmentScheme, source: any RandomAccessBytes, headerSize: Int64, job: Job) throws {
        self.scheme = scheme
        self.source = source
        self.headerSize = headerSize
        segmentCount = scheme.layout.segmentCount(sealedSize: source.length - headerSize)
        length = scheme.layout.plaintextLength(sealedSize: source.length - headerSize)
        try withWindow(preferring: 0) { try load(segmentCount - 1..<segmentCount, into: $0, job: job) }
    }

    /// Fills `buffer` with plaintext, whose range lies inside `length`.
    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        let end = offset + Int64(buffer.count)
        let mostSegments = max(1, Self.largestFetch / scheme.layout.capacity)
        try withWindow(preferring: offset) { window in
            var position = offset
            while position < end {
                try job.checkCancellation()
                if !window.holds(position) {
                    try SystemCalls.releasingTemporaries {
                        try load(segments(holding: position..<end).prefix(mostSegments), into: window, job: job)
                    }
                }
                let available = window.plaintext.dropFirst(Int(position - window.start))
                position += Int64(buffer.dropFirst(Int(position - offset)).fill(from: available))
            }
        }
    }

    /// Streams a range that lies inside `length`, and finishes the output.
    func copy(_ range: Range<Int64>, to output: any ByteSink, job: Job) throws {
        guard !range.isEmpty else {
            try job.end()
            return try output.finish()
        }
        let segments = segments(holding: range)
        let sealed = sealedRange(of: segments)
        let start = scheme.layout.plaintextOffset(of: segments.lowerBound)
        let size = sealed.upperBound - sealed.lowerBound
        try Pipeline(
            scheme.opening(
                inputSize: size, firstIndex: segments.lowerBound, endsStream: segments.upperBound == segmentCount),
            input: RangeStream(source, range: sealed, job: job), inputSize: size,
            output: ClippingSink(output, to: range.lowerBound - start..<range.upperBound - start), job: job
        ).run()
    }

    private func segments(holding range: Range<Int64>) -> Range<Int64> {
        scheme.layout.index(holding: range.lowerBound)..<scheme.layout.index(holding: range.upperBound - 1) + 1
    }

    private func sealedRange(of segments: Range<Int64>) -> Range<Int64> {
        let end = min(source.length, headerSize + scheme.layout.sealedOffset(of: segments.upperBound))
        return headerSize + scheme.layout.sealedOffset(of: segments.lowerBound)..<end
    }

    private func load(_ segments: Range<Int64>, into window: Window, job: Job) throws {
        let range = sealedRange(of: segments)
        window.plaintext = .empty
        if window.sealed.count < range.count {
            window.sealed = ByteBuffer(count: range.count)
            window.storage = ByteBuffer(count: range.count)
        }
        let sealed = window.sealed.prefix(range.count)
        if !sealed.isEmpty { try source.read(into: sealed, at: range.lowerBound, job: job) }
        let batch = SegmentBatch(
            firstIndex: segments.lowerBound, bytes: sealed, endsStream: segments.upperBound == segmentCount)
        let result = try window.codec.open(batch, into: window.storage)
        if let failure = result.failure { throw failure }
        window.start = scheme.layout.plaintextOffset(of: segments.lowerBound)
        window.plaintext = result.bytes
    }

    private func withWindow(preferring offset: Int64, _ body: (Window) throws -> Void) throws {
        let reused: Window? = idle.withValue { windows in
            guard let index = windows.firstIndex(where: { $0.holds(offset) }) else { return windows.popLast() }
            return windows.remove(at: index)
        }
        let window = try reused ?? Window(scheme)
        defer {
            idle.withValue { windows in
                if windows.count < Self.mostIdleWindows { windows.append(window) }
            }
        }
        try body(window)
    }
}
