import Foundation

/// The bytes of base64 text, wrapped or not. Decoders that skip what they do not know turn damage into wrong data, so
/// this one names it.
final class Base64Stream: ByteStream {
    static let sampleSize: Int = 1024
    private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]
    private static let isDigit: [Bool] = (0...255).map { byte in
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".utf8.contains(byte)
    }

    private let text: LookaheadStream
    private let name: String
    private let piece: ByteBuffer = ByteBuffer(count: 64 << 10)
    private var digits: Data = Data()
    private var decoded: ByteBuffer = .empty
    private var (line, column, digitsInLine, padding): (Int, Int, Int, Int) = (1, 0, 0, 0)
    /// The column of this line's first blank, and of the first after a digit.
    private var (firstBlank, trailingBlank): (Int?, Int?) = (nil, nil)
    private var previous: UInt8 = 0

    /// By proportion, so that text with a fault in it is still taken for text. Ciphertext passes once in 10^10 tries.
    static func recognizes(_ sample: ByteBuffer) -> Bool {
        var bytes = [UInt8](sample)
        if bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) {
            bytes = bytes.dropFirst(2).filter { $0 != 0 }
        }
        let fitting = bytes.count { isDigit[Int($0)] || "= \t\r\n".utf8.contains($0) }
        return bytes.count > BlockKey.blockSize && fitting * 100 >= bytes.count * 85
    }

    init(_ text: LookaheadStream, named name: String) throws {
        (self.text, self.name) = (text, name)
        let sample = [UInt8](try text.peek(Self.sampleSize))
        if sample.starts(with: Self.byteOrderMark) { text.skip(Self.byteOrderMark.count) }
        // Hex digits are valid base64 too, of other bytes.
        guard case let start = sample.filter({ $0 > 0x20 }),
            start.count < 32 || !start.allSatisfy({ Character(Unicode.Scalar($0)).isHexDigit })
        else {
            throw AtRestError(.damaged, "\(name) holds hex digits, not ciphertext or base64", hint: "decode them first")
        }
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        while decoded.isEmpty {
            let count = try text.read(into: piece)
            guard count > 0 else {
                try endLine()
                guard digits.isEmpty else {
                    throw AtRestError(.damaged, "the base64 in \(name) is truncated, or has lost the = at its end")
                }
                return 0
            }
            try take(piece.prefix(count))
        }
        let count = buffer.fill(from: decoded)
        decoded = decoded.dropFirst(count)
        return count
    }

    private func take(_ text: ByteBuffer) throws {
        let isDigit = Self.isDigit
        var index = 0
        while index < text.count {
            var end = index
            while end < text.count, isDigit[Int(text[end])] { end += 1 }
            if end > index {
                guard padding == 0 else { throw stray("text after the =", at: column + 1) }
                try add(text[index..<end])
            } else {
                try takeOther(text[index..<index + 1])
                end += 1
            }
            (index, previous) = (end, text[end - 1])
        }
        let whole = digits.count / 4 * 4
        guard let bytes = Data(base64Encoded: digits.prefix(whole)) else { throw stray("a misplaced =", at: column) }
        (decoded, digits) = (ByteBuffer(copying: bytes), Data(digits.dropFirst(whole)))
    }

    private func add(_ run: ByteBuffer) throws {
        if let trailingBlank { throw blank(at: trailingBlank) }
        digits.append(run)
        (column, digitsInLine) = (column + run.count, digitsInLine + run.count)
    }

    private func takeOther(_ one: ByteBuffer) throws {
        switch one[0] {
        case UInt8(ascii: "="):
            // A blank that was a + puts the = out of place too, and is the better thing to name.
            guard digits.count % 4 >= 2 else {
                throw firstBlank.map(blank(at:)) ?? stray("a misplaced =", at: column + 1)
            }
            padding += 1
            try add(one)
        case 0x0A where previous == 0x0D: break
        case 0x0A, 0x0D: try endLine()
        case 0x20, 0x09:
            column += 1
            (firstBlank, trailingBlank) = (firstBlank ?? column, trailingBlank ?? (digitsInLine > 0 ? column : nil))
        case UInt8(ascii: "-"), UInt8(ascii: "_"):
            throw stray(
                "a stray \(quoted(String(decoding: one)))", at: column + 1,
                hint: "in base64 for URLs, - stands for + and _ for /")
        case 0x21..<0x7F: throw stray("a stray \(quoted(String(decoding: one)))", at: column + 1)
        default:
            let isWide = line == 1 && column == 0 && one[0] >= 0xFE
            throw stray(
                "a stray character, byte 0x\(Data(one).hexDigits),", at: column + 1,
                hint: isWide ? "it must be saved as UTF-8" : nil)
        }
    }

    /// Blanks around a line are only spacing when the line is whole without them.
    private func endLine() throws {
        if let firstBlank, !digitsInLine.isMultiple(of: 4) { throw blank(at: firstBlank) }
        (line, column, digitsInLine, firstBlank, trailingBlank) = (line + 1, 0, 0, nil, nil)
    }

    private func blank(at column: Int) -> AtRestError {
        stray("a space", at: column, hint: "a + turns into a space on its way through a URL or a form; put it back")
    }

    private func stray(_ what: String, at column: Int, hint: String? = nil) -> AtRestError {
        AtRestError(.damaged, "the base64 in \(name) has \(what) at line \(line), column \(column)", hint: hint)
    }
}
