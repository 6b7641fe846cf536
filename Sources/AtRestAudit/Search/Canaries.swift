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
                secret, secret.inNFC, Normalization.nfd.apply(to: secret),
            ] {
                for (name, needle) in Self.forms(of: spelling) where needle.bytes.count >= Needles.shortest {
                    let isNew = seen.insert(needle.bytes).inserted
                    guard isNew else { continue }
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
        try needles.search(bytes) { needle, range in try found(forms[needle], range) }
    }

    /// A PIN is often stored as a number.
    func form(of number: Int64) -> Form? {
        guard !numbers.isEmpty, let canary = numbers[number] else { return nil }
        return Form(canary: canary, name: "a number")
    }

    private static func forms(of text: String) -> [(name: String, needle: Needles.Needle)] {
        let bytes = Data(text.utf8)
        var forms: [(name: String, needle: Needles.Needle)] = []
        func add(_ name: String, _ bytes: some Sequence<UInt8>, mayWrap: Bool = false) {
            forms.append((name, Needles.Needle(bytes: Array(bytes), mayWrap: mayWrap)))
        }
        add("UTF-8", bytes)
        add("UTF-16LE", text.utf16.flatMap { [UInt8($0 & 255), UInt8($0 >> 8)] })
        add("UTF-16BE", text.utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 255)] })
        for shift in 0..<4 { add("hex", describedForm(of: bytes, after: shift)) }
        for form in urlForms(of: bytes) { add("URL-encoded", form) }
        for form in escapedForms(of: text) { add("escaped", form.utf8) }
        add("hex", bytes.hexDigits.utf8, mayWrap: true)
        add("hex", bytes.hexDigits.uppercased().utf8, mayWrap: true)
        for form in base64Forms(of: bytes) { add("base64", form.utf8, mayWrap: true) }
        return forms
    }

    /// As `NSData` prints itself, with a space after every four bytes.
    private static func describedForm(of bytes: Data, after shift: Int) -> [UInt8] {
        var form: [UInt8] = []
        for (index, byte) in bytes.enumerated() {
            if index > 0, (index + shift).isMultiple(of: 4) { form.append(UInt8(ascii: " ")) }
            form += Data([byte]).hexDigits.utf8
        }
        return form
    }

    /// At each alignment, the characters that do not depend on the neighbours.
    private static func base64Forms(of bytes: Data) -> [String] {
        (0..<3).flatMap { shift in
            let encoded = (Data(count: shift) + bytes).base64EncodedString()
            let start = (shift * 8 + 5) / 6
            let end = (shift + bytes.count) * 8 / 6
            let text = String(encoded.prefix(end).dropFirst(start))
            return [text, text.replacingOccurrences(of: "+", with: "-").replacingOccurrences(of: "/", with: "_")]
        }
    }

    /// Encoders differ in what they leave alone, in the case of the digits, and in what a space becomes.
    private static func urlForms(of bytes: Data) -> [[UInt8]] {
        let signs = ["", "-._~", "-._~/", "-._*", "-._~!*'()", "-._~!$&'()*+,;=:@/?"]
        let keptSets = signs.map { ByteSet.alphanumerics + ByteSet($0) } + [ByteSet("")]
        var forms: [[UInt8]] = []
        for kept in keptSets {
            for isUpper in [true, false] {
                for hasPlus in [true, false] {
                    forms.append(urlForm(of: bytes, keeping: kept, isUpper: isUpper, hasPlus: hasPlus))
                }
            }
        }
        return forms
    }

    private static func urlForm(of bytes: Data, keeping kept: ByteSet, isUpper: Bool, hasPlus: Bool) -> [UInt8] {
        var form: [UInt8] = []
        for byte in bytes {
            if kept.contains(byte) {
                form.append(byte)
            } else if hasPlus, byte == UInt8(ascii: " ") {
                form.append(UInt8(ascii: "+"))
            } else {
                let escape = "%" + Data([byte]).hexDigits
                form += (isUpper ? escape.uppercased() : escape).utf8
            }
        }
        return form
    }

    /// As JSON or XML has it inside a log.
    private static func escapedForms(of text: String) -> [String] {
        let quoted = text.replacingOccurrences(of: "\\", with: "\\\\").replacingOccurrences(of: "\"", with: "\\\"")
        let ascii = quoted.utf16.map {
            $0 < 0x80 ? String(Unicode.Scalar(UInt8($0))) : "\\u" + Data([UInt8($0 >> 8), UInt8($0 & 255)]).hexDigits
        }
        let xml =
            text
            .replacingOccurrences(of: "&", with: "&amp;")
            .replacingOccurrences(of: "<", with: "&lt;")
            .replacingOccurrences(of: ">", with: "&gt;")
        return [
            quoted, quoted.replacingOccurrences(of: "/", with: "\\/"), ascii.joined(),
            ascii.joined().replacingOccurrences(of: "/", with: "\\/"), xml,
        ]
    }
}
