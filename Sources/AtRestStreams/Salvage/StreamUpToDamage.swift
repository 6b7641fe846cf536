import AtRestCore

/// Ends where its base is damaged. That is for armor, in which nothing after a fault has a known offset.
final class StreamUpToDamage: ByteStream {
    /// Small, so that little is lost with the read that fails.
    private static let largestRead: Int = 4096

    private let base: any ByteStream
    private var hasReadAny: Bool = false
    private var hasEnded: Bool = false

    init(_ base: any ByteStream) {
        self.base = base
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        guard !hasEnded else { return 0 }
        do {
            let count = try base.read(into: buffer.prefix(Self.largestRead))
            hasReadAny = true
            return count
        } catch let error as AtRestError where error.code == .damaged && hasReadAny {
            hasEnded = true
            return 0
        }
    }
}
