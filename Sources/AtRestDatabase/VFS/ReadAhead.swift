import AtRestCore

/// Turns a run of reads in file order into a few large ones. It holds only ciphertext.
///
/// Its owner calls `forget` at each write and each change of locks. In between, the pages that SQLite
/// asks for cannot change: a checkpoint touches only pages that this reader would take from the WAL.
final class ReadAhead {
    private static let windowSize: Int = 128 << 10

    private let raw: RawFile
    private var single: ByteBuffer = .empty
    private var storage: ByteBuffer = .empty
    private var window: ByteBuffer = .empty
    private var windowStart: Int64 = 0
    private var lastEnd: Int64 = -1
    private var streak: Int = 0

    init(_ raw: RawFile) {
        self.raw = raw
    }

    func forget() {
        if !window.isEmpty { window = .empty }
        streak = 0
    }

    /// Fewer bytes at the end of the file. They stay valid until the next call.
    func read(_ count: Int, at offset: Int64) throws -> ByteBuffer {
        // A scan steps over the odd interior page.
        streak = offset >= lastEnd && offset - lastEnd <= 2 * Int64(count) ? streak + 1 : 0
        lastEnd = offset + Int64(count)
        if offset >= windowStart, lastEnd <= windowStart + Int64(window.count) {
            return window[Int(offset - windowStart)..<Int(lastEnd - windowStart)]
        }
        guard streak >= 3 else {
            if single.count != count { single = ByteBuffer(count: count) }
            return single.borrowed.prefix(try raw.read(into: single.borrowed, at: offset))
        }
        if storage.isEmpty { storage = ByteBuffer(count: Self.windowSize) }
        window = .empty
        // It grows with the run, so that a short one wastes little.
        let wanted = storage.borrowed.prefix(min(streak, Self.windowSize / count) * count)
        do {
            window = wanted.prefix(try raw.read(into: wanted, at: offset))
        } catch let error as AtRestError where error.reason == .unreadable {
            // The bad block may be one that no one has asked for.
            return try read(count, at: offset)
        }
        windowStart = offset
        return window.prefix(count)
    }
}
