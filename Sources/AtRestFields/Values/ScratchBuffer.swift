import AtRestCore

/// Memory that is used again for each value.
struct ScratchBuffer {
    private static let mostKept: Int = 64 << 10

    private var storage: ByteBuffer = .empty
    private var used: Int = 0

    /// What was taken before becomes invalid.
    mutating func take(_ count: Int) -> ByteBuffer {
        if storage.count < count {
            storage = ByteBuffer(count: max(count, 256))
            used = 0
        }
        used = max(used, count)
        return storage.borrowed.prefix(count)
    }

    mutating func wipe() {
        if used > 0 { storage.borrowed.prefix(used).wipe() }
        release()
    }

    /// For what holds no secret.
    mutating func release() {
        used = 0
        if storage.count > Self.mostKept { storage = .empty }
    }
}
