import Foundation

/// A key, recipient or passphrase file as people save it.
package struct TextFile {
    package struct Entry {
        package let lineNumber: Int
        package let text: String
    }

    /// Split at LF, CRLF or CR, and otherwise untouched. There is always at least one.
    package let lines: [Substring]

    package init(_ content: SecretBytes, named name: String) throws {
        guard let file = TextFile(decoding: content) else {
            throw AtRestError(.invalidArgument, "\(name) is not UTF-8 text", hint: "it must be saved as UTF-8")
        }
        self = file
    }

    package init?(decoding content: SecretBytes) {
        var data = content.insecureExport()
        defer { data.wipe() }
        // A NUL is valid UTF-8, but no one types it, and other tools would cut a passphrase there.
        guard let text = String(data: data, encoding: .utf8), !data.contains(0) else { return nil }
        lines = text.split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" || $0 == "\r" }
    }

    /// The lines that say something, without `#` comments and surrounding spaces.
    package var entries: [Entry] {
        lines.enumerated().compactMap { index, line in
            let text = line.prefix { $0 != "#" }.trimmingCharacters(in: Self.padding)
            return text.isEmpty ? nil : Entry(lineNumber: index + 1, text: text)
        }
    }

    /// Joining files with `cat` leaves their byte-order marks at the start of a line.
    private static let padding: CharacterSet = .whitespacesAndNewlines.union(CharacterSet(charactersIn: "\u{FEFF}"))
}
