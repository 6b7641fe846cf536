import Foundation

/// Known secrets, in each of the forms that an app may have stored them in.
struct Canaries: Sendable {
    struct Form: Hashable {
        /// Counted from 1.
        let canary: Int
        let name: String
    }

    /// In every form, that still fits where two windows of a file overlap.
    private static let longest: Int = 1024

    private let forms: [Form]
    private let needles: Needles
    private let numbers: [Int64: Int]

    init(_ secrets: [String]) throws {
        var forms = [Form]()
        var needles = [Needles.Needle]()
        var numbers = [Int64: Int]()
        for (index, secret) in secrets.enumerated() {
            guard (Needles.shortest...Self.longest).contains(secret.utf8.count) else {
                throw AtRestError(
                    .invalidArgument,
                    "canary \(index + 1) has \(secret.utf8.count) bytes, and must have from 4 to 1,024",
                    hint: "one of 12 or more is not found by chance")
            }
            var seen: Set<[UInt8]> = []
            for spelling in [
                secret, secret.precomposedStringWithCanonicalMapping, secret.decomposedStringWithCanonicalMapping,
            ] {
                for (name, needle) in Self.forms(of: spelling)
                where needle.bytes.count >= Needles.shortest && seen.insert(needle.bytes).inserted {
                    forms.append(Form(canary: index + 1, name: name))
                    needles.append(needle)
                }
            }
            if let number = Int64(secret), String(number) == secret { numbers[number] = index + 1 }
        }
        self.forms = forms
        self.needles = Needles(needles)
        self.numbers = numbers
    }

    var isEmpty: Bool { forms.isEmpty }

    func search(_ bytes: ByteBuffer, found: (Form, Range<Int>) throws -> Void) rethrows {
        try needles.search(bytes) { try found(forms[$0], $1) }
    }

    /// A PIN is often stored as a number.
    func form(of number: Int64) -> Form? {
        numbers.isEmpty ? nil : numbers[number].map { Form(canary: $0, name: "a number") }
    }

    private static func forms(of text: String) -> [(String, Needles.Needle)] {
        let bytes = Data(text.utf8)
        let exact: [(String, [UInt8])] =
            [
                ("UTF-8", Array(bytes)), ("UTF-16LE", text.utf16.flatMap { [UInt8($0 & 255), UInt8($0 >> 8)] }),
                ("UTF-16BE", text.utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 255)] }),
            ] + (0..<4).map { ("hex", describedForm(of: bytes, after: $0)) }
            + urlForms(of: bytes).map { ("URL-encoded", $0) }
            + escapedForms(of: text).map { ("escaped", Array($0.utf8)) }
        let wrapping =
            [bytes.hexDigits, bytes.hexDigits.uppercased()].map { ("hex", $0) }
            + base64Forms(of: bytes).map { ("base64", $0) }
        return exact.map { ($0, Needles.Needle(bytes: $1)) }
            + wrapping.map { ($0, Needles.Needle(bytes: Array($1.utf8), mayWrap: true)) }
    }

    /// As `NSData` prints itself, with a space after every four bytes.
    private static func describedForm(of bytes: Data, after shift: Int) -> [UInt8] {
        bytes.enumerated().flatMap {
            Array((($0 > 0 && ($0 + shift).isMultiple(of: 4) ? " " : "") + Data([$1]).hexDigits).utf8)
        }
    }

    /// At each alignment, the characters that do not depend on the neighbours.
    private static func base64Forms(of bytes: Data) -> [String] {
        (0..<3).flatMap { shift in
            let text = String(
                (Data(count: shift) + bytes).base64EncodedString().prefix((shift + bytes.count) * 8 / 6).dropFirst(
                    (shift * 8 + 5) / 6))
            return [text, text.replacingOccurrences(of: "+", with: "-").replacingOccurrences(of: "/", with: "_")]
        }
    }

    /// Encoders differ in what they leave alone, in the case of the digits, and in what a space becomes.
    private static func urlForms(of bytes: Data) -> [[UInt8]] {
        let kept = ["", "-._~", "-._~/", "-._*", "-._~!*'()", "-._~!$&'()*+,;=:@/?"].map {
            ByteSet.alphanumerics + ByteSet($0)
        }
        return (kept + [ByteSet("")]).flatMap { kept in
            [(true, true), (true, false), (false, true), (false, false)].map { isUpper, hasPlus in
                bytes.flatMap { byte -> [UInt8] in
                    if kept.contains(byte) || (hasPlus && byte == 0x20) {
                        return [byte == 0x20 ? UInt8(ascii: "+") : byte]
                    }
                    return Array(("%" + (isUpper ? Data([byte]).hexDigits.uppercased() : Data([byte]).hexDigits)).utf8)
                }
            }
        }
    }

    /// As JSON or XML has it inside a log.
    private static func escapedForms(of text: String) -> [String] {
        let quoted = text.replacingOccurrences(of: "\\", with: "\\\\").replacingOccurrences(of: "\"", with: "\\\"")
        let ascii = quoted.utf16.map {
            $0 < 0x80 ? String(Unicode.Scalar(UInt8($0))) : "\\u" + Data([UInt8($0 >> 8), UInt8($0 & 255)]).hexDigits
        }
        let xml = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")].reduce(text) {
            $0.replacingOccurrences(of: $1.0, with: $1.1)
        }
        return [
            quoted, quoted.replacingOccurrences(of: "/", with: "\\/"), ascii.joined(),
            ascii.joined().replacingOccurrences(of: "/", with: "\\/"), xml,
        ]
    }
}
