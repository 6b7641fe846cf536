/// Finds many exact byte strings at once. It looks up four bytes only at every few offsets, so most cost nothing.
struct Needles: Sendable {
    struct Needle {
        let bytes: [UInt8]
        /// Line ends and indentation may lie inside it, as in wrapped base64.
        var mayWrap: Bool = false
    }

    static let shortest: Int = 4
    private static let filterBits: UInt32 = 18

    private let needles: [Needle]
    /// How far apart the offsets are that it looks at.
    private let step: Int
    /// A bit for the hash of each gram, which is four bytes of a needle.
    private let filter: [UInt64]
    /// Where in the needles each gram is.
    private let places: [UInt32: [(needle: Int, offset: Int)]]

    /// Each has at least ``shortest`` bytes.
    init(_ needles: [Needle]) {
        // Each step must land once in every needle, and in the longer half of one that wraps, unless that is very short.
        var step = 8
        for needle in needles {
            step = min(step, needle.bytes.count - 3)
            if needle.mayWrap { step = min(step, max(4, (needle.bytes.count + 1) / 2 - 3)) }
        }
        var filter = [UInt64](repeating: 0, count: 1 << (Self.filterBits - 6))
        var places = [UInt32: [(needle: Int, offset: Int)]]()
        for (number, needle) in needles.enumerated() {
            // One that wraps needs a second chance past the break.
            for offset in 0..<(needle.mayWrap ? min(needle.bytes.count - 3, 2 * step + 4) : step) {
                let gram = needle.bytes.withBuffer { $0.littleEndian(UInt32.self, at: offset) }
                filter[Self.slot(gram) >> 6] |= 1 << UInt64(Self.slot(gram) & 63)
                places[gram, default: []].append((number, offset))
            }
        }
        self.needles = needles
        self.step = step
        self.filter = filter
        self.places = places
    }

    /// It may give one occurrence several times.
    func search(_ haystack: ByteBuffer, found: (_ needle: Int, _ range: Range<Int>) throws -> Void) rethrows {
        guard !needles.isEmpty else { return }
        defer { withExtendedLifetime(haystack) {} }
        let bytes = haystack.borrowed
        var index = nextCandidate(in: bytes, from: 0)
        while index + 4 <= bytes.count {
            for (number, offset) in places[bytes.littleEndian(UInt32.self, at: index)] ?? [] {
                if let range = match(needles[number], in: bytes, withOffset: offset, at: index) {
                    try found(number, range)
                }
            }
            index = nextCandidate(in: bytes, from: index + step)
        }
    }

    private static func slot(_ gram: UInt32) -> Int { Int((gram &* 0x9E37_79B1) >> (32 - filterBits)) }

    @inline(never)
    private func nextCandidate(in bytes: ByteBuffer, from start: Int) -> Int {
        let filter = filter
        let step = step
        func bit(_ gram: UInt32) -> UInt64 {
            filter[Self.slot(gram) >> 6] &>> UInt64(truncatingIfNeeded: Self.slot(gram))
        }
        var index = start
        while index &+ 3 &* step &+ 4 <= bytes.count {
            func at(_ turn: Int) -> UInt64 { bit(bytes.littleEndian(UInt32.self, at: index &+ turn &* step)) }
            if (at(0) | at(1) | at(2) | at(3)) & 1 != 0 { break }
            index &+= 4 &* step
        }
        while index &+ 4 <= bytes.count, bit(bytes.littleEndian(UInt32.self, at: index)) & 1 == 0 { index &+= step }
        return index
    }

    private func match(_ needle: Needle, in bytes: ByteBuffer, withOffset offset: Int, at index: Int) -> Range<Int>? {
        guard needle.mayWrap else {
            let start = index - offset
            return bytes.has(needle.bytes, at: start) ? start..<start + needle.bytes.count : nil
        }
        var start = index
        var end = index
        for byte in needle.bytes[offset...] {
            if "\r\n".utf8.contains(bytes.byte(at: end)) { end = bytes.end(of: .whitespace, from: end, limit: 64) }
            guard end < bytes.count, bytes[end] == byte else { return nil }
            end += 1
        }
        for byte in needle.bytes[..<offset].reversed() {
            let gap = bytes.start(of: .whitespace, before: start, limit: 64)
            if "\r\n".utf8.contains(bytes.byte(at: gap)) { start = gap }
            guard start > 0, bytes[start - 1] == byte else { return nil }
            start -= 1
        }
        return start..<end
    }
}
