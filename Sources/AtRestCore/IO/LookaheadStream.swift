import Foundation

/// A stream whose next bytes can be looked at before they are read, for headers and line-based text.
package final class LookaheadStream: ByteStream {
    private static let smallestRead: Int = 4096

    private let base: any ByteStream
    private var pending: ByteBuffer = .empty
    private var hasEnded: Bool = false
    /// How many bytes have been skipped or read.
    package private(set) var position: Int64 = 0

    package init(_ base: any ByteStream) {
        self.base = base
    }

    /// The next `count` bytes, or all that is left. Memory grows with what arrives, not with what is asked for.
    package func peek(_ count: Int) throws -> ByteBuffer {
        while pending.count < count, !hasEnded {
            let step = max(Self.smallestRead, min(count - pending.count, max(pending.count, 68 << 10)))
            let larger = ByteBuffer(count: pending.count + step)
            larger.fill(from: pending)
            let added = try base.fill(larger.dropFirst(pending.count))
            hasEnded = added < step
            pending = larger.prefix(pending.count + added)
        }
        return pending.prefix(count)
    }

    /// The bytes up to and including the next LF, without consuming them.
    /// There is no LF at their end when the input ends first, or when `limit` bytes hold none.
    package func peekLine(limit: Int) throws -> ByteBuffer {
        var window = pending.prefix(limit)
        while true {
            if let end = window.firstIndex(of: 0x0A) { return window.prefix(end + 1) }
            let larger = try peek(min(limit, 2 * window.count + 1))
            if larger.count == window.count { return window }
            window = larger
        }
    }

    /// Passes over bytes that have been looked at.
    package func skip(_ count: Int) {
        position += Int64(min(count, pending.count))
        // Letting go of the last slice frees the memory.
        pending = count < pending.count ? pending.dropFirst(count) : .empty
    }

    package func read(into buffer: ByteBuffer) throws -> Int {
        guard pending.isEmpty else {
            let count = buffer.fill(from: pending)
            skip(count)
            return count
        }
        let count = hasEnded ? 0 : try base.read(into: buffer)
        position += Int64(count)
        return count
    }
}
