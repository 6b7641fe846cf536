import AtRest
import Foundation

/// Lets plaintext through to a terminal only for as long as it is text that the terminal will not act on.
final class TerminalText: Sendable {
    private let destination: ByteOutput
    /// The start of a character or of a CRLF, whose rest is in the next piece.
    private let held = Locked(Data())

    init(_ destination: ByteOutput) {
        self.destination = destination
    }

    static func refusal(_ what: String, or alternative: String = "") -> AtRestError {
        AtRestError(
            .invalidArgument, "\(what), so it is not sent to the terminal",
            hint: "name a file with -o\(alternative), or redirect the output")
    }

    var output: ByteOutput { .pieces { try self.show($0, isLast: false) } }

    func finish() throws { try show(Data(), isLast: true) }

    private func show(_ piece: Data, isLast: Bool) throws {
        try held.withValue { held in
            let bytes = held + piece
            held = isLast ? Data() : Data(bytes.suffix(Self.unfinishedCount(of: bytes)))
            let ready = bytes.dropLast(held.count)
            guard let text = String(data: ready, encoding: .utf8), text.allSatisfy(Self.isHarmless) else {
                throw Self.refusal("the plaintext is binary or has control characters")
            }
            try ready.withBuffer(destination.write)
        }
    }

    private static func unfinishedCount(of bytes: Data) -> Int {
        bytes.last == UInt8(ascii: "\r") ? 1 : bytes.unfinishedUTF8Count
    }

    private static func isHarmless(_ character: Character) -> Bool {
        if character == "\n" || character == "\r\n" || character == "\t" { return true }
        return !character.unicodeScalars.contains(where: \.steersDisplay)
    }
}
