import AtRest
import Foundation

/// Results go to standard output, and everything else to standard error.
enum Console {
    static func print(_ line: String) throws {
        try Data((line + "\n").utf8).withBuffer(ByteOutput.handle(.standardOutput).write)
    }

    static func printJSON(_ value: some Encodable) throws {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        try print(json: encoder.encode(value))
    }

    static func print(json: Data) throws {
        try print(String(decoding: json, as: UTF8.self).escapingControlsInJSON)
    }

    static func note(_ line: String) { writeToStandardError(line.escapingControls + "\n") }

    static func report(_ error: any Error) -> ExitStatus {
        let error = error as? AtRestError ?? AtRestError(.io, error.localizedDescription)
        note("atrest: error: \(error.message)")
        if let hint = error.hint { note("atrest: hint: \(Advice.forCommandLine(hint))") }
        return ExitStatus(error)
    }

    static func writeToStandardError(_ text: String) {
        // There is nowhere left to say that this failed.
        try? FileHandle.standardError.write(contentsOf: Data(text.utf8))
    }
}

extension String {
    /// JSON escapes only the ASCII controls, and a terminal acts on the others too.
    var escapingControlsInJSON: String {
        guard unicodeScalars.contains(where: \.steersDisplay) else { return self }
        return unicodeScalars.map { $0.steersDisplay ? String(format: "\\u%04x", $0.value) : String($0) }.joined()
    }

    var escapingControlsExceptLineEnds: String {
        split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" }.map { String($0).escapingControls }
            .joined(separator: "\n")
    }
}
