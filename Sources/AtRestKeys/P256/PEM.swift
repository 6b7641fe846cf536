import AtRestCore
import Foundation

/// A file in the text form of RFC 7468, as people save it.
struct PEM {
    /// What is in front of a block, in lower case, where a line reads `Name: value`.
    private(set) var fields: [String: String] = [:]
    private(set) var blocks: [(label: String, der: SecretBytes)] = []

    init(_ content: SecretBytes, named name: String) throws {
        var open: (label: String, body: String)?
        for entry in try TextFile(content, named: name).entries {
            let line = entry.text
            let upper = entry.text.uppercased()
            if upper.hasPrefix("-----BEGIN") {
                open = (upper.dropFirst(10).trimmingCharacters(in: CharacterSet(charactersIn: "- ")), "")
            } else if let block = open, upper.hasPrefix("-----END") {
                guard var der = Data(base64Encoded: block.body.filter { !$0.isWhitespace }) else {
                    throw AtRestError(
                        .invalidArgument,
                        "the key that ends on line \(entry.lineNumber) of \(name) is mistyped, or is encrypted")
                }
                defer { der.wipe() }
                blocks.append((block.label, SecretBytes(der)))
                open = nil
            } else if open != nil {
                open?.body += line
            } else if let colon = line.firstIndex(of: ":") {
                let field = line[..<colon].trimmingCharacters(in: .whitespaces)
                let value = line[colon...].dropFirst().trimmingCharacters(in: .whitespaces)
                fields[field.lowercased()] = value.lowercased()
            }
        }
        guard open == nil else { throw AtRestError(.invalidArgument, "the key in \(name) is cut short") }
    }

    static func text(_ label: String, _ der: Data) -> String {
        let body = der.base64EncodedString(options: [.lineLength64Characters, .endLineWithLineFeed])
        return "-----BEGIN \(label)-----\n\(body)\n-----END \(label)-----\n"
    }
}
