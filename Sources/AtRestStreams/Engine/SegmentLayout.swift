import AtRestCore

/// Where segments lie. Sealed offsets count from the end of the header.
struct SegmentLayout: Sendable {
    static let tagSize: Int = AEADAlgorithm.tagSize

    /// The plaintext in a full segment.
    let capacity: Int
    /// How much less the first segment holds. Tink's header takes up a part of it.
    let firstShortfall: Int
    /// Whether a reader accepts an empty last segment after a full one. None is ever written.
    let allowsEmptyLast: Bool
    /// One more than the highest index that fits in a nonce.
    let segmentLimit: Int64

    var sealedCapacity: Int { capacity + Self.tagSize }

    func plaintextOffset(of index: Int64) -> Int64 { max(0, index * Int64(capacity) - Int64(firstShortfall)) }
    func sealedOffset(of index: Int64) -> Int64 { max(0, index * Int64(sealedCapacity) - Int64(firstShortfall)) }

    /// The plaintext in `count` full segments from `index` on.
    func plaintextSize(from index: Int64, count: Int = 1) -> Int {
        count * capacity - (index == 0 ? firstShortfall : 0)
    }

    func sealedSize(from index: Int64, count: Int = 1) -> Int {
        plaintextSize(from: index, count: count) + count * Self.tagSize
    }

    func index(holding plaintextOffset: Int64) -> Int64 { (plaintextOffset + Int64(firstShortfall)) / Int64(capacity) }

    func segmentCount(sealedSize: Int64) -> Int64 {
        max(1, (sealedSize + Int64(firstShortfall + sealedCapacity - 1)) / Int64(sealedCapacity))
    }

    /// The length that a size implies. It is not authentic until the last segment has been opened.
    func plaintextLength(sealedSize: Int64) -> Int64 {
        max(0, sealedSize - segmentCount(sealedSize: sealedSize) * Int64(Self.tagSize))
    }

    /// How many segments to handle at a time: what stays in a core's cache, and no more than the input needs.
    func batchCount(inputSize: Int64?) -> Int {
        let wanted = min(inputSize.map { $0 + Int64(firstShortfall + capacity) } ?? .max, 256 << 10)
        return max(1, Int(wanted) / capacity)
    }
}

/// All that the engine needs to know of one file, whichever its format.
struct SegmentScheme: Sendable {
    let layout: SegmentLayout
    let algorithm: AEADAlgorithm
    let key: SecretBytes
    /// The start of every nonce. The segment's index and a last-segment flag fill the rest.
    let noncePrefix: [UInt8]
}
