import Foundation

/// A name or path from outside, made safe for a message.
package func quoted(_ text: String) -> String {
    // People paste a key where its file's name belongs.
    let signs = ["AGE-SECRET-KEY-", "PRIVATE KEY-", "google.crypto.tink"]
    if signs.contains(where: { text.range(of: $0, options: .caseInsensitive) != nil }) {
        return "(a secret key, not shown)"
    }
    if text.utf8.count >= 64, Data(hexDigits: text) != nil { return "(hex digits, not shown)" }
    return "\"\(text.escapingControls)\""
}

extension String {
    /// The text with everything that a terminal would act on written as `\u{…}`.
    package var escapingControls: String {
        var result = ""
        for scalar in unicodeScalars {
            if let byte = scalar.escapedByte {
                result += "\\x" + String(byte, radix: 16)
            } else if scalar.steersDisplay {
                result += "\\u{\(String(scalar.value, radix: 16))}"
            } else {
                result += String(scalar)
            }
        }
        return result
    }
}

extension Unicode.Scalar {
    /// Controls, line separators, and the overrides that reorder what follows them.
    package var steersDisplay: Bool {
        switch value {
        case 0..<0x20, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069: true
        default: false
        }
    }
}
