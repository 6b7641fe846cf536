import AtRest
import Foundation

enum JSONLines {
    /// A value of the largest size, in hex.
    private static let longestLine: Int = 2 * Limits().fieldBytes + (1 << 20)

    /// An error from a line or from `body` names the line.
    static func forEachRow(in input: ByteInput, _ body: ([String: SQLValue]) throws -> Void) throws {
        let stream = LookaheadStream(try input.open(job: Job()).stream)
        var number = 0
        while true {
            let piece = try stream.peekLine(limit: longestLine)
            if piece.isEmpty { return }
            let isTooLong = piece.count >= longestLine
            let text = isTooLong ? nil : String(data: Data(piece), encoding: .utf8)
            stream.skip(piece.count)
            do {
                guard let text else {
                    number += 1
                    if isTooLong { throw AtRestError(.limitExceeded, "it is over \(longestLine) bytes") }
                    throw AtRestError(.invalidArgument, "it is not UTF-8 text", hint: "it must be saved as UTF-8")
                }
                var lines = text.split(omittingEmptySubsequences: false, whereSeparator: isLineEnd)
                if lines.last?.isEmpty == true { lines.removeLast() }
                for line in lines {
                    number += 1
                    if !line.allSatisfy(\.isWhitespace) { try body(row(from: line)) }
                }
            } catch let error as AtRestError {
                throw AtRestError(
                    error.code, "line \(number) of \(input.name): \(error.message)",
                    hint: error.hint ?? "nothing was stored")
            }
        }
    }

    /// The other line separators of Unicode can be inside a string.
    private static func isLineEnd(_ character: Character) -> Bool {
        character == "\n" || character == "\r\n" || character == "\r"
    }

    /// The parser would round one, such as a SIM card's number, to a double.
    private static func refuseLongIntegers(in line: Substring) throws {
        var isInString = false
        var isEscaped = false
        var word = [UInt8]()
        for byte in line.utf8 {
            if isInString {
                isInString = isEscaped || byte != UInt8(ascii: "\"")
                isEscaped = !isEscaped && byte == UInt8(ascii: "\\")
            } else if !" \t\",:[]{}".utf8.contains(byte) {
                word.append(byte)
            } else {
                let isLongInteger = word.count >= 19 && !word.contains(where: ".eE".utf8.contains)
                if isLongInteger, Int64(String(decoding: word, as: UTF8.self)) == nil {
                    throw AtRestError(
                        .invalidArgument, "it has an integer that does not fit in 64 bits", hint: "put it in quotes")
                }
                isInString = byte == UInt8(ascii: "\"")
                word = []
            }
        }
    }

    private static func row(from line: Substring) throws -> [String: SQLValue] {
        let json = Data(line.utf8)
        try Nesting.check(Nesting.depth(ofJSON: json), of: "it", limits: Limits())
        guard case .object(let members) = JSONValue(parsing: json) else {
            throw AtRestError(.invalidArgument, "it is not one JSON object")
        }
        try refuseLongIntegers(in: line)
        return try members.mapValues { value in
            switch value {
            case .null: return .null
            case .bool(let flag): return flag.sqlValue
            case .integer(let number): return .integer(number)
            case .number(let number): return .real(number)
            case .string(let text): return .text(text)
            case .object(let members) where Array(members.keys) == ["hex"]:
                guard let data = members["hex"]?.hexBytes else {
                    throw AtRestError(.invalidArgument, "a blob's hex is not pairs of hex digits")
                }
                return .blob(data)
            case .object, .array: return .text(String(decoding: try value.encoded(), as: UTF8.self))
            }
        }
    }
}
