/// A stretch of UTF-8 for the rules to look at.
struct Text {
    let bytes: ByteBuffer
    /// Cut out of other bytes, so its ends may run into its neighbours, and it may be chance.
    var isFromBinary: Bool = false
    /// The byte after it.
    var next: UInt8 = 0
}

/// The strings in binary data: eight or more ASCII characters, in UTF-8 or UTF-16, with the other letters around them.
enum Strings {
    /// A string in UTF-16, which is called wide here, as one in UTF-8 is called narrow.
    private struct WideRun {
        let units: Range<Int>
        let isBigEndian: Bool
        /// How well it reads in this byte order.
        let score: Int
    }

    private static let shortest: Int = 8
    private static let highBits: UInt64 = 0x8080_8080_8080_8080

    /// `found` also gets a function from a place in the text to one in the data.
    static func forEach(in data: ByteBuffer, found: (Text, _ offset: (Int) -> Int) throws -> Void) rethrows {
        defer { withExtendedLifetime(data) {} }
        let bytes = data.borrowed
        var done = 0
        while true {
            var index = nextASCIIRun(in: bytes, from: done)
            guard index < bytes.count else { return }
            // Both kinds are bytes under 0x80, at least in part.
            while true {
                index = nextStart(in: bytes, from: index)
                guard index + 8 <= bytes.count, bytes[index] < 0x80 else { break }
                if isPrintable(bytes.littleEndian(UInt64.self, at: index)) {
                    let range = extendNarrow(index, in: bytes, notBefore: done)
                    let text = Text(bytes: bytes[range], isFromBinary: true, next: bytes.byte(at: range.upperBound))
                    try found(text) { range.lowerBound + $0 }
                    index = range.upperBound
                    done = range.upperBound
                } else if let run = wideRun(at: index, in: bytes, notBefore: done) {
                    try narrow(run.units, isBigEndian: run.isBigEndian, in: bytes, found: found)
                    index = run.units.upperBound
                    done = run.units.upperBound
                } else {
                    index += 1
                }
            }
            guard index + 8 <= bytes.count else { return }
            done = index
        }
    }

    /// The high bit of each byte that is a control character, other than a tab or a line end. All must be under 0x80.
    private static func controls(in word: UInt64) -> UInt64 {
        func atLeast(_ value: UInt64) -> UInt64 { word &+ (0x80 - value) * 0x0101_0101_0101_0101 }
        return ~(atLeast(0x20) & ~atLeast(0x7F) | atLeast(9) & ~atLeast(11) | atLeast(13) & ~atLeast(14)) & highBits
    }

    private static func isPrintable(_ word: UInt64) -> Bool { word & highBits == 0 && controls(in: word) == 0 }

    /// Where a string of either width could start, or else the first byte from 0x80 up.
    @inline(never)
    private static func nextStart(in bytes: ByteBuffer, from start: Int) -> Int {
        let even: UInt64 = 0x00FF_00FF_00FF_00FF
        var index = start
        while index &+ 8 <= bytes.count {
            let word = bytes.littleEndian(UInt64.self, at: index)
            guard word & highBits == 0 else { return index &+ (word & highBits).trailingZeroBitCount / 8 }
            // Cyrillic's high byte is 4, and its low one can be anything.
            let faults = controls(in: word)
            let rest = word & ~0x0404_0404_0404_0404
            let isLittle = rest & ~even == 0 && faults & even & ~(word >> 3) == 0
            let isBig = rest & even == 0 && faults & ~even & ~(word << 13) == 0
            if faults == 0 || isLittle || isBig { return index }
            index &+= word == 0 ? 7 : 1
        }
        return index
    }

    /// The start of the next eight bytes under 0x80, found a word at a time. Near the end it may be a shorter run.
    @inline(never)
    private static func nextASCIIRun(in bytes: ByteBuffer, from start: Int) -> Int {
        var index = start
        var previous = highBits
        while index &+ 8 <= bytes.count {
            let high = bytes.littleEndian(UInt64.self, at: index) & highBits
            // True when this word's first high bit comes later in it than the last one's last did.
            if (high &- 1) & ~high >= previous { return index - previous.leadingZeroBitCount / 8 }
            index = index &+ 8
            previous = high
        }
        return bytes.end(of: .pastASCII, from: index - previous.leadingZeroBitCount / 8)
    }

    private static func extendNarrow(_ index: Int, in bytes: ByteBuffer, notBefore limit: Int) -> Range<Int> {
        // Only what can be a letter of two or three bytes, since chance makes the rest as easily.
        func length(at index: Int) -> Int {
            let lead = bytes.byte(at: index)
            let second = UTF8.isContinuation(bytes.byte(at: index + 1))
            if lead < 0x80 { return controls(in: UInt64(lead)) & 0x80 == 0 ? 1 : 0 }
            if (0xC3...0xD1).contains(lead) { return second ? 2 : 0 }
            return (0xE3...0xEF).contains(lead) && second && UTF8.isContinuation(bytes.byte(at: index + 2)) ? 3 : 0
        }
        var start = index
        var end = index
        while let size = (1...3).first(where: { start - $0 >= max(0, limit - 64) && length(at: start - $0) == $0 }) {
            start -= size
        }
        while true {
            while end + 8 <= bytes.count, isPrintable(bytes.littleEndian(UInt64.self, at: end)) { end += 8 }
            let size = length(at: end)
            guard size > 0 else { return start..<end }
            end += size
        }
    }

    private static func unit(at index: Int, isBigEndian: Bool, in bytes: ByteBuffer) -> UInt16 {
        guard index >= 0, index + 2 <= bytes.count else { return 0 }
        let unit = bytes.littleEndian(UInt16.self, at: index)
        return isBigEndian ? unit.byteSwapped : unit
    }

    private static func wideRun(at index: Int, in bytes: ByteBuffer, notBefore limit: Int) -> WideRun? {
        func isSimple(_ unit: UInt16) -> Bool {
            unit < 0x80 ? controls(in: UInt64(unit)) & 0x80 == 0 : (0x400..<0x460).contains(unit)
        }
        func isLetter(_ unit: UInt16) -> Bool {
            isSimple(unit) || (0xC0..<0x180).contains(unit) || (0x3000..<0x3100).contains(unit)
                || (0x4E00..<0xA000).contains(unit) || unit >> 7 == 0x1FE
        }

        func run(from first: Int, isBigEndian: Bool) -> WideRun? {
            func at(_ place: Int) -> UInt16 { unit(at: place, isBigEndian: isBigEndian, in: bytes) }
            guard (0..<4).allSatisfy({ isSimple(at(first + 2 * $0)) }) else { return nil }
            var start = first
            var end = first
            while start - 2 >= max(0, limit - 64), isLetter(at(start - 2)) { start -= 2 }
            while isLetter(at(end)) { end += 2 }
            // Ideographs count for nothing, since any two letters make one.
            let score = stride(from: start, to: min(end, start + 256), by: 2).count { at($0) < 0x4E00 }
            return WideRun(units: start..<end, isBigEndian: isBigEndian, score: score)
        }
        // ASCII in one order is the other order a byte later, and only the other letters tell which it is.
        let isBigEndian = bytes[index] & ~4 == 0
        guard var best = run(from: index, isBigEndian: isBigEndian) else { return nil }
        if let later = run(from: index + 1, isBigEndian: !isBigEndian), later.score > best.score { best = later }
        if let earlier = run(from: index - 1, isBigEndian: !isBigEndian), earlier.score > best.score { best = earlier }
        return best
    }

    private static func narrow(
        _ range: Range<Int>, isBigEndian: Bool, in bytes: ByteBuffer, found: (Text, (Int) -> Int) throws -> Void
    ) rethrows {
        guard range.count >= 2 * shortest else { return }
        let units = stride(from: range.lowerBound, to: range.upperBound, by: 2).map {
            unit(at: $0, isBigEndian: isBigEndian, in: bytes)
        }
        try String(decoding: units, as: UTF16.self).withBuffer { text in
            var counted = 0
            var characters = 0
            // Chance does not make these, and a whole file may be one.
            try found(Text(bytes: text)) { place in
                if place < counted {
                    counted = 0
                    characters = 0
                }
                characters += (counted..<place).count { !UTF8.isContinuation(text[$0]) }
                counted = place
                return range.lowerBound + 2 * characters
            }
        }
    }
}
