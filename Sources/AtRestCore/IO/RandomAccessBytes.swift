import Foundation

/// Bytes that many threads can read at any offset, straight into their own buffers.
package protocol RandomAccessBytes: Sendable {
    var length: Int64 { get }
    /// Fills `buffer`, whose range lies inside `length`.
    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws
}

extension RandomAccessBytes {
    /// Fewer at the end.
    package func bytes(at offset: Int64, count: Int, job: Job) throws -> ByteBuffer {
        let buffer = ByteBuffer(count: Int(max(0, min(Int64(count), length - offset))))
        if !buffer.isEmpty { try read(into: buffer, at: offset, job: job) }
        return buffer
    }
}

/// A regular file from `start` on.
struct FileBytes: RandomAccessBytes {
    let file: OpenFile
    let start: Int64

    var length: Int64 { max(0, file.status.size - start) }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        guard try file.read(into: buffer, at: start + offset) == buffer.count else {
            throw AtRestError.damage(.truncated, "\(file.name) was cut short while it was open")
        }
    }
}

struct MemoryBytes: RandomAccessBytes {
    let data: Data

    var length: Int64 { Int64(data.count) }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) {
        data.withBuffer { _ = buffer.fill(from: $0.dropFirst(Int(offset))) }
    }
}

extension ByteBuffer: RandomAccessBytes {
    package var length: Int64 { Int64(count) }

    package func read(into buffer: ByteBuffer, at offset: Int64, job: Job) { buffer.fill(from: dropFirst(Int(offset))) }
}

/// A source that the caller wrote, whose answers are checked.
struct SuppliedBytes: RandomAccessBytes {
    let length: Int64
    private let fetch: @Sendable (Int64, Int, Job) throws -> Data

    init(length: Int64, fetch: @escaping @Sendable (Int64, Int, Job) throws -> Data) throws {
        // Far above any real file, and low enough that arithmetic on offsets cannot overflow.
        guard (0...1 << 62).contains(length) else {
            throw AtRestError(.invalidArgument, "the source gives \(length) as its length")
        }
        self.length = length
        self.fetch = fetch
    }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        let data = try fetch(offset, buffer.count, job)
        guard data.count == buffer.count else {
            throw AtRestError(
                .io, "the source returned \(data.count) bytes when asked for \(buffer.count) at offset \(offset)",
                hint: data.count > buffer.count ? "a server may have ignored the Range header" : nil)
        }
        data.withBuffer { _ = buffer.fill(from: $0) }
    }
}
