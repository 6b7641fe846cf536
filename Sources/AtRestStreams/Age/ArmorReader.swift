import AtRestCore
import Foundation

/// Turns armor back into the binary file. It reports the end only after checking all that follows the last line.
final class ArmorReader: ByteStream {
    private enum Place { case beforeBegin, inBody, afterShortLine, done }

    private static let linesPerBlock: Int = 1024
    private static let byteOrderMark = Data([0xEF, 0xBB, 0xBF])

    private let input: LookaheadStream
    private let text = ByteBuffer(count: linesPerBlock * AgeArmor.lineLength)
    private var place: Place = .beforeBegin
    private var decoded = Data()

    init(_ input: LookaheadStream) {
        self.input = input
    }

    func read(into buffer: ByteBuffer) throws -> Int {
        while decoded.isEmpty, place != .done { try advance() }
        let count = decoded.withBuffer { buffer.fill(from: $0) }
        decoded = decoded.dropFirst(count)
        return count
    }

    private func advance() throws {
        if place == .beforeBegin { return try readBegin() }
        if place == .inBody, try readFullLines() { return }
        let line = try nextLine()
        if line == AgeArmor.end { return try readTrailer() }
        guard place == .inBody else { throw malformed("a short line is followed by something other than the END line") }
        guard !line.isEmpty, line.count <= AgeArmor.lineLength, let bytes = Data(base64Encoded: line),
            bytes.base64EncodedData() == line
        else { throw malformed("a line is not base64 of at most 64 characters, with no spaces") }
        decoded = bytes
        if bytes.count < AgeArmor.bytesPerLine { place = .afterShortLine }
    }

    /// Decodes a run of whole, unpadded lines in one call. Returns false when the next line is not one.
    private func readFullLines() throws -> Bool {
        let length = AgeArmor.lineLength
        let window = try input.peek(Self.linesPerBlock * (length + 1))
        var offset = 0
        var count = 0
        while offset + length + 2 <= window.count, window[offset + length - 1] != UInt8(ascii: "=") {
            let lineFeed = offset + length + (window[offset + length] == 0x0D ? 1 : 0)
            guard window[lineFeed] == 0x0A, window[offset] != UInt8(ascii: "-") else { break }
            count += text.dropFirst(count).fill(from: window[offset..<offset + length])
            offset = lineFeed + 1
        }
        guard count > 0 else { return false }
        guard let bytes = Data(base64Encoded: Data(text.prefix(count))), bytes.count == count / 4 * 3 else {
            throw malformed("a line has a character that is not base64")
        }
        input.skip(offset)
        decoded = bytes
        return true
    }

    private func readBegin() throws {
        if try Data(input.peek(3)) == Self.byteOrderMark { input.skip(3) }
        guard try skipSpaces(), try nextLine() == AgeArmor.begin else {
            throw malformed(
                "its first line is not exactly -----BEGIN AGE ENCRYPTED FILE-----",
                hint: "lines must end in LF or CRLF, with no spaces before that, and no text may come first")
        }
        place = .inBody
    }

    private func readTrailer() throws {
        guard try !skipSpaces() else { throw malformed("text follows the END line") }
        place = .done
    }

    /// Without its line end. An overlong line comes back cut, but still too long.
    private func nextLine() throws -> Data {
        var line = Data(try input.peekLine(limit: AgeArmor.lineLength + 2))
        if line.starts(with: AgeArmor.end) {
            input.skip(AgeArmor.end.count)
            return AgeArmor.end
        }
        guard line.last == 0x0A || line.count > AgeArmor.lineLength + 1 else {
            throw malformed("it is cut short before the END line")
        }
        input.skip(line.count)
        if line.last == 0x0A { line.removeLast(line.dropLast().last == 0x0D ? 2 : 1) }
        return line
    }

    /// Returns whether anything else follows.
    private func skipSpaces() throws -> Bool {
        while true {
            let window = Data(try input.peek(4096))
            let count = window.prefix(while: AgeArmor.isSpace).count
            input.skip(count)
            if window.isEmpty { return false }
            if count < window.count { return true }
        }
    }

    private func malformed(_ cause: String, hint: String? = nil) -> AtRestError {
        AtRestError(.damaged, "the age armor is malformed: \(cause)", hint: hint)
    }
}
