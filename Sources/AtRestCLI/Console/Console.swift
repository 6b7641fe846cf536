import AtRest
import Foundation

/// Results go to standard output, and everything else to standard error.
enum Console {
    static func print(_ line: String) throws { try write(line + "\n") }

    /// The lines are made as they are written, so that a long list is not held twice.
    static func print(lines: some Sequence<String>) throws {
        var pending = ""
        for line in lines { try add(line + "\n", to: &pending) }
        try write(pending)
    }

    static func printJSON(_ value: some Encodable) throws { try print(json: encode(value)) }

    /// An array, whose elements are made as they are written.
    static func printJSON(elements: some Sequence<some Encodable>) throws {
        var pending = "["
        for (index, element) in elements.enumerated() {
            let json = String(decoding: try encode(element), as: UTF8.self).escapingControlsInJSON
            try add(index == 0 ? json : "," + json, to: &pending)
        }
        try print(pending + "]")
    }

    static func print(json: Data) throws {
        try print(String(decoding: json, as: UTF8.self).escapingControlsInJSON)
    }

    private static func encode(_ value: some Encodable) throws -> Data {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        return try encoder.encode(value)
    }

    private static func add(_ text: String, to pending: inout String) throws {
        pending += text
        if pending.utf8.count > 64 << 10 { try write(exchange(&pending, with: "")) }
    }

    private static func write(_ text: String) throws {
        try Data(text.utf8).withBuffer(ByteOutput.handle(.standardOutput).write)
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
