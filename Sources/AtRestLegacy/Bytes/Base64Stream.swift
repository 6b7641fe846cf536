import Foundation

/// The bytes of base64 text, wrapped or not, and also as URLs and JavaScript write it: with - and _, without its padding,
/// with percent escapes, or with JSON's `\/`. Decoders that skip what they do not know turn damage into wrong data, so
/// this one names it.
final class Base64Stream: ByteStream {
    static let sampleSize: Int = 1024
    private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]
    private static let isAlphanumeric: [Bool] = (0...255).map { byte in
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789".utf8.contains(byte)
    }
    private static let escapes: [String: Unicode.Scalar] = [
        "%2B": "+", "%2F": "/", "%3D": "=", "%0A": "\n", "%0D": "\r", "\\/": "/",
    ]

    private let text: LookaheadStream
    private let name: String
    private let piece = ByteBuffer(count: 64 << 10)
    private var digits = Data()
    private var decoded: ByteBuffer = .empty
    private var line: Int = 1
    private var column: Int = 0
    private var digitsInLine: Int = 0
    private var padding: Int = 0
    /// The column of this line's first blank.
    private var firstBlank: Int?
    /// The column of its first blank after a digit.
    private var trailingBlank: Int?
    private var previous: UInt8 = 0
    /// What has been read of one of `escapes`.
    private var escape: String = ""
    /// Nil until a digit has shown which alphabet it is. Text that mixes them is damaged.
    private var isForURLs: Bool?

    /// By proportion, so that text with a fault in it is still taken for text. Ciphertext passes once in 10^10 tries.
    static func recognizes(_ sample: ByteBuffer) -> Bool {
        var bytes = [UInt8](sample)
        if bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) {
            bytes = bytes.dropFirst(2).filter { $0 != 0 }
        }
        let fitting = bytes.count { isAlphanumeric[Int($0)] || "+/-_%\\= \t\r\n".utf8.contains($0) }
        return bytes.count > BlockKey.blockSize && fitting * 100 >= bytes.count * 85
    }

    init(_ text: LookaheadStream, named name: String) throws {
        self.text = text
        self.name = name
        let sample = [UInt8](try text.peek(Self.sampleSize))
        if sample.starts(with: Self.byteOrderMark) { text.skip(Self.byteOrderMark.count) }
        // Hex digits are valid base64 too, of other bytes.
        let start = sample.filter { $0 > 0x20 }
        if start.count >= 32, start.allSatisfy({ Character(Unicode.Scalar($0)).isHexDigit }) {
            throw AtRestError(.damaged, "\(name) holds hex digits, not ciphertext or base64", hint: "decode them first")
        }
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        while decoded.isEmpty {
            let count = try text.read(into: piece)
            if count > 0 {
                try take(piece.prefix(count))
                continue
            }
            try takeEnd()
            if decoded.isEmpty { return 0 }
        }
        let count = buffer.fill(from: decoded)
        decoded = decoded.dropFirst(count)
        return count
    }

    private func take(_ text: ByteBuffer) throws {
        let isAlphanumeric = Self.isAlphanumeric
        var index = 0
        while index < text.count {
            var end = index
            while escape.isEmpty, end < text.count, isAlphanumeric[Int(text[end])] { end += 1 }
            if end > index {
                try startDigits(count: end - index)
                digits.append(text[index..<end])
            } else {
                try takeOther(text[index])
                end += 1
            }
            index = end
            previous = text[end - 1]
        }
        let whole = digits.count / 4 * 4
        guard let bytes = Data(base64Encoded: digits.prefix(whole)) else { throw stray("a misplaced =", at: column) }
        decoded = ByteBuffer(copying: bytes)
        digits = Data(digits.dropFirst(whole))
    }

    /// Without padding, the last digit's spare bits are zero. Otherwise, the text was cut.
    private func takeEnd() throws {
        try endLine()
        let rest = exchange(&digits, with: Data())
        guard !rest.isEmpty || !escape.isEmpty else { return }
        let padded = rest + Data(repeating: UInt8(ascii: "="), count: 4 - rest.count)
        guard escape.isEmpty, rest.count > 1, let bytes = Data(base64Encoded: padded),
            bytes.base64EncodedData() == padded
        else { throw AtRestError(.damaged, "the base64 in \(name) is truncated") }
        decoded = ByteBuffer(copying: bytes)
    }

    private func startDigits(count: Int, isPadding: Bool = false) throws {
        guard padding == 0 || isPadding else { throw stray("text after the =", at: column + 1) }
        if let trailingBlank { throw blank(at: trailingBlank) }
        column += count
        digitsInLine += count
    }

    private func takeOther(_ byte: UInt8) throws {
        guard escape.isEmpty else { return try continueEscape(with: byte) }
        let character = Unicode.Scalar(byte)
        switch character {
        case "+", "/", "-", "_":
            try takeSign(character)
        case "=":
            // A blank that was a + puts the = out of place too, and is the better thing to name.
            guard digits.count % 4 >= 2 else {
                if let firstBlank { throw blank(at: firstBlank) }
                throw stray("a misplaced =", at: column + 1)
            }
            padding += 1
            try startDigits(count: 1, isPadding: true)
            digits.append(byte)
        case "%", "\\":
            escape = String(character)
        case "\n" where previous == 0x0D:
            break
        case "\n", "\r":
            try endLine()
        case " ", "\t":
            column += 1
            if firstBlank == nil { firstBlank = column }
            if trailingBlank == nil, digitsInLine > 0 { trailingBlank = column }
        case "!"..."~":
            throw stray("a stray \(quoted(String(character)))", at: column + 1)
        default:
            let isWide = line == 1 && column == 0 && byte >= 0xFE
            throw stray(
                "a stray character, byte 0x\(Data([byte]).hexDigits),", at: column + 1,
                hint: isWide ? "it must be saved as UTF-8" : nil)
        }
    }

    private func takeSign(_ sign: Unicode.Scalar) throws {
        let isOfURLs = sign == "-" || sign == "_"
        if let isForURLs, isForURLs != isOfURLs {
            throw stray(
                "a stray \(quoted(String(sign)))", at: column + 1,
                hint: "base64 has + and /, or for URLs - and _, but not both")
        }
        isForURLs = isOfURLs
        try startDigits(count: 1)
        digits.append(sign == "+" || sign == "-" ? UInt8(ascii: "+") : UInt8(ascii: "/"))
    }

    private func continueEscape(with byte: UInt8) throws {
        escape += String(Unicode.Scalar(byte)).uppercased()
        guard Self.escapes.keys.contains(where: { $0.hasPrefix(escape) }) else {
            throw stray("a stray \(quoted(String(escape.prefix(1))))", at: column + 1)
        }
        guard let meant = Self.escapes[escape] else { return }
        column += escape.count - 1
        escape = ""
        // An escaped line end does not end the line that is there.
        if meant == "\n" || meant == "\r" {
            column += 1
        } else {
            try takeOther(UInt8(ascii: meant))
        }
    }

    /// Blanks around a line are only spacing when the line is whole without them.
    private func endLine() throws {
        if let firstBlank, !digitsInLine.isMultiple(of: 4) { throw blank(at: firstBlank) }
        line += 1
        column = 0
        digitsInLine = 0
        firstBlank = nil
        trailingBlank = nil
    }

    private func blank(at column: Int) -> AtRestError {
        stray("a space", at: column, hint: "a + turns into a space on its way through a URL or a form; put it back")
    }

    private func stray(_ what: String, at column: Int, hint: String? = nil) -> AtRestError {
        AtRestError(.damaged, "the base64 in \(name) has \(what) at line \(line), column \(column)", hint: hint)
    }
}
