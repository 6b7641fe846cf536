import Foundation

/// A format that is read whole, as a file or inside a value.
enum Document {
    case propertyList, json, cookies

    /// Parsing takes many times the size in memory. Past this, JSON is searched as text, which finds the same names.
    private static let largestJSON: Int64 = 2 << 20

    /// Nil for anything else.
    init?(startingWith sample: ByteBuffer, size: Int64) {
        let start = sample.end(of: .whitespace, from: sample.has("\u{FEFF}") ? 3 : 0, limit: 256)
        switch sample.byte(at: start) {
        case UInt8(ascii: "b") where sample.has("bplist0"): self = .propertyList
        case UInt8(ascii: "<") where sample.prefix(512).contains("<plist"): self = .propertyList
        case UInt8(ascii: "c") where sample.has("cook\0\0"): self = .cookies
        case UInt8(ascii: "{"), UInt8(ascii: "["):
            guard size <= Self.largestJSON else { return nil }
            self = .json
        default: return nil
        }
    }

    /// Nil for text that only starts as JSON does. Throws for the others when they are malformed or too large.
    func read(_ bytes: ByteBuffer, limits: Limits) throws -> Value? {
        switch self {
        case .cookies: return try Cookies.read(bytes)
        case .json:
            guard "]}".utf8.contains(bytes.trimmed.byte(at: bytes.trimmed.count - 1)) else { return nil }
            let json = Data(bytes.dropFirst(bytes.has("\u{FEFF}") ? 3 : 0))
            try Nesting.check(Nesting.depth(ofJSON: json), of: "it", limits: limits)
            // JSONSerialization would take over a hundred times the size in memory.
            return try? JSONDecoder().decode(Value.self, from: json)
        case .propertyList:
            let root = try PropertyList.parse(Data(bytes), named: "it", limits: limits, showingReferences: true).value
            if bytes.contains("$objects"), let archive = KeyedArchive(root) { return archive.value() }
            return Value(root)
        }
    }
}
