/// What a rule has found in a text.
struct Hit {
    /// For what chance makes often, so that it is judged by the rest of its file.
    enum Evidence { case enough, onlyItsShape, lookalike }

    let rule: AuditRule
    let range: Range<Int>
    /// How many of its first bytes are public, such as a token's prefix.
    var publicBytes: Int = 0
    /// Whether it is one only by the name in front of it.
    var isNamed: Bool = false
    var evidence: Evidence = .enough
}

/// Runs all the rules for text in one pass. Each pair of bytes says which rules could start there, and for most that is none.
final class TextScanner {
    private enum Trigger {
        static let assignment: UInt8 = 1
        static let at: UInt8 = 2
        static let number: UInt8 = 4
        static let prefix: UInt8 = 8
    }

    private static let triggers: ByteBuffer = {
        let table = ByteBuffer(count: 1 << 16)
        table.wipe()
        func mark(_ firsts: ByteSet, _ seconds: ByteSet, _ trigger: UInt8) {
            for first in firsts.members {
                for second in seconds.members { table[Int(second) << 8 | Int(first)] = trigger }
            }
        }
        mark(.letters + .pastASCII + .blanks + ByteSet("\"']"), ByteSet("=:>"), Trigger.assignment)
        // A colon after other digits is mostly a time's.
        mark(.digits, ByteSet("="), Trigger.assignment)
        // The end of a full-width colon or equals sign.
        mark(ByteSet([0xBC]), ByteSet([0x9A, 0x9D]), Trigger.assignment)
        mark(.printable + .pastASCII, ByteSet("@"), Trigger.at)
        mark(!(.alphanumerics + ByteSet(".-_")), ByteSet("23456"), Trigger.number)
        for pattern in Pattern.all { mark(ByteSet([pattern.prefix[0]]), ByteSet([pattern.prefix[1]]), Trigger.prefix) }
        return table
    }()

    private static let patternsByThirdByte: [[Pattern]] = (0...255).map { byte in
        Pattern.all.filter { $0.prefix[2] == byte }
    }

    private static let thirdBytes = ByteSet(Pattern.all.map { $0.prefix[2] })

    let names = Names()

    func scan(_ text: Text, found: (Hit) -> Void) {
        let bytes = text.bytes.borrowed
        let triggers = Self.triggers.borrowed
        let text = Text(bytes: bytes, isFromBinary: text.isFromBinary, next: text.next)
        guard bytes.count >= 6 else { return }
        let patterns = Self.thirdBytes
        var index = 0
        func report(_ hit: Hit?) {
            guard let hit else { return }
            index = max(index, hit.range.upperBound - 2)
            found(hit)
        }
        if CardNumbers.mayStart(in: bytes, at: 0) { report(CardNumbers.hit(in: text, at: 0)) }
        while true {
            index = Self.nextTrigger(in: bytes, from: index, table: triggers)
            guard index + 2 <= bytes.count else { return }
            // Most triggers come to nothing, and a cheap test says so.
            switch triggers[Int(bytes.littleEndian(UInt16.self, at: index))] {
            case Trigger.prefix where patterns.contains(bytes.byte(at: index + 2)):
                report(Self.pattern(in: text, at: index))
            case Trigger.number where CardNumbers.mayStart(in: bytes, at: index + 1):
                report(CardNumbers.hit(in: text, at: index + 1))
            case Trigger.at: report(Addresses.hit(in: text, atSign: index + 1))
            case Trigger.assignment:
                guard let name = Assignment.name(in: bytes, before: index + 1), Names.mayMeanSecret(bytes[name]) else {
                    break
                }
                report(assignment(in: text, named: name, at: index + 1))
            default: break
            }
            index += 1
        }
    }

    static func pattern(in text: Text, at index: Int) -> Hit? {
        for pattern in patternsByThirdByte[Int(text.bytes.byte(at: index + 2))]
        where text.bytes.has(pattern.prefix, at: index) {
            if let end = pattern.end(text, index, index + pattern.prefix.count) {
                return Hit(rule: pattern.rule, range: index..<end, publicBytes: pattern.prefix.count)
            }
        }
        return nil
    }

    @inline(never)
    private static func nextTrigger(in bytes: ByteBuffer, from start: Int, table: ByteBuffer) -> Int {
        precondition(table.count == 1 << 16)
        func at(_ index: Int) -> UInt8 { table[Int(bytes.littleEndian(UInt16.self, at: index))] }
        var index = start
        while index &+ 9 <= bytes.count {
            // No branch but one for eight pairs.
            var any: UInt64 = 0
            for place in 0..<8 { any |= UInt64(at(index &+ place)) &<< UInt64(8 * place) }
            if any != 0 { return index &+ any.trailingZeroBitCount / 8 }
            index &+= 8
        }
        while index &+ 2 <= bytes.count, at(index) == 0 { index &+= 1 }
        return index
    }

    private func assignment(in text: Text, named name: Range<Int>, at index: Int) -> Hit? {
        guard let meaning = names.meaning(of: text.bytes[name]),
            let (value, style) = Assignment.value(in: text, after: index, name: name),
            meaning.fits(text.bytes[value], style: style),
            text.bytes[name].firstIndex(of: text.bytes[value]) == nil
        else { return nil }
        // What says what it is by itself is reported as that.
        return Self.pattern(in: text, at: value.lowerBound) ?? Hit(rule: meaning.rule, range: value, isNamed: true)
    }
}
