import AtRestCore

/// Reads a source in order, with zeros for the blocks that the medium cannot read. Their segments then fail to open.
final class ForgivingStream: ByteStream {
    private static let blockSize: Int64 = 4096

    private let source: any RandomAccessBytes
    private let end: Int64
    private let job: Job
    private var position: Int64

    init(_ source: any RandomAccessBytes, range: Range<Int64> = 0..<Int64.max, job: Job) {
        self.source = source
        self.job = job
        position = range.lowerBound
        end = min(range.upperBound, source.length)
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        var part = buffer.prefix(Int(clamping: max(0, end - position)))
        if try !part.isEmpty && !fillIfReadable(part) {
            part = part.prefix(Int(Self.blockSize - position % Self.blockSize))
            if try !fillIfReadable(part) { part.wipe() }
        }
        position += Int64(part.count)
        return part.count
    }

    private func fillIfReadable(_ buffer: ByteBuffer) throws -> Bool {
        do {
            try source.read(into: buffer, at: position, job: job)
            return true
        } catch let error as AtRestError where error.reason == .unreadable {
            return false
        }
    }
}
