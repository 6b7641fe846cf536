import Foundation

/// Bytes that are read in order, by one thread at a time.
package protocol ByteStream: AnyObject {
    /// Reads at least one byte, or returns 0 at the end.
    func read(into buffer: ByteBuffer) throws -> Int
}

extension ByteStream {
    /// Returns less than the buffer holds only at the end.
    package func fill(_ buffer: ByteBuffer) throws -> Int {
        try buffer.fill { rest, _ in try read(into: rest) }
    }
}

extension ByteBuffer {
    /// Repeats `read` on the unfilled part until nothing is left or it returns 0.
    func fill(using read: (_ rest: ByteBuffer, _ done: Int) throws -> Int) rethrows -> Int {
        var done = 0
        while done < count {
            let added = try read(dropFirst(done), done)
            if added == 0 { break }
            done += added
        }
        return done
    }
}

/// A file, pipe or device from its current position.
final class FileStream: ByteStream {
    private let file: OpenFile
    private let job: Job
    /// A terminal would wait for more after its end-of-file key.
    private var hasEnded: Bool = false

    init(_ file: OpenFile, job: Job) {
        self.file = file
        self.job = job
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        guard !hasEnded else { return 0 }
        let count = try file.read(into: buffer, job: job)
        hasEnded = count == 0
        return count
    }
}

/// A part of a random-access source.
package final class RangeStream: ByteStream {
    private let source: any RandomAccessBytes
    private let job: Job
    private var rest: Range<Int64>

    package init(_ source: any RandomAccessBytes, range: Range<Int64>? = nil, job: Job) {
        self.source = source
        self.job = job
        rest = range ?? 0..<source.length
    }

    package func read(into buffer: ByteBuffer) throws -> Int {
        let count = Int(min(Int64(buffer.count), rest.upperBound - rest.lowerBound))
        guard count > 0 else { return 0 }
        try source.read(into: buffer.prefix(count), at: rest.lowerBound, job: job)
        rest = rest.lowerBound + Int64(count)..<rest.upperBound
        return count
    }
}
