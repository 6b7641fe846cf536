/// What a salvage of a file could not bring back. Every other byte that it wrote is authentic.
public struct FileSalvageReport: Hashable, Sendable {
    /// The plaintext offsets that were written as zeros, in order.
    public internal(set) var lostRanges: [Range<Int64>] = []
    /// The offset at which the plaintext ends, as far as can be told.
    public internal(set) var length: Int64 = 0
    /// False when the end is damaged or cut off, so that more may be missing after ``length``.
    public internal(set) var isLengthKnown: Bool = false

    package init() {}

    /// For a file of several parts: adds the report on the next one, whose offsets count from ``length``.
    package mutating func append(_ next: FileSalvageReport) {
        for range in next.lostRanges.map({ $0.lowerBound + length..<$0.upperBound + length }) {
            let joined = lostRanges.last?.upperBound == range.lowerBound ? lostRanges.removeLast() : range
            lostRanges.append(joined.lowerBound..<range.upperBound)
        }
        length += next.length
        isLengthKnown = next.isLengthKnown
    }

    /// Whether nothing was lost.
    public var isComplete: Bool { lostRanges.isEmpty && isLengthKnown }
}
