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
            held = Data(bytes.suffix(isLast ? 0 : bytes.last == 0x0D ? 1 : bytes.unfinishedUTF8Count))
            let ready = bytes.dropLast(held.count)
            let isHarmless: (Character) -> Bool = {
                $0 == "\n" || $0 == "\r\n" || $0 == "\t" || !$0.unicodeScalars.contains(where: \.steersDisplay)
            }
            guard let text = String(data: ready, encoding: .utf8), text.allSatisfy(isHarmless) else {
                throw Self.refusal("the plaintext is binary or has control characters")
            }
            try ready.withBuffer(destination.write)
        }
    }
}
