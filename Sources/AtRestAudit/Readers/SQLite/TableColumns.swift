import Foundation

/// The columns of a `CREATE TABLE`, in the order in which a record holds them.
enum TableColumns {
    private static let word: ByteSet = .alphanumerics + .pastASCII + ByteSet("_$")
    private static let constraints: Set<String> = ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"]

    private struct Token {
        let text: String
        /// Empty for one in quotes, which is never a keyword.
        let keyword: String
        let depth: Int
    }

    static func names(in sql: ByteBuffer) -> [String] {
        let all = tokens(of: sql)
        let clauses = all.filter { $0.depth > 0 }.split { $0.depth == 1 && $0.keyword == "," }.map(Array.init)
        func says(_ clause: [Token], _ keyword: String) -> Bool {
            clause.contains { $0.depth == 1 && $0.keyword == keyword }
        }
        let stored = clauses.filter { !constraints.contains($0[0].keyword) && (!says($0, "AS") || says($0, "STORED")) }
            .map { $0[0].text }
        guard all.contains(where: { $0.depth == 0 && $0.keyword == "WITHOUT" }),
            let primary = clauses.first(where: { says($0, "PRIMARY") })
        else { return stored }
        // Without a rowid, the key comes first.
        let key =
            constraints.contains(primary[0].keyword)
            ? primary.filter { $0.depth == 2 }.split { $0.keyword == "," }.compactMap(\.first?.text) : [primary[0].text]
        let folded = Set(key.map { $0.lowercased() })
        return key + stored.filter { !folded.contains($0.lowercased()) }
    }

    private static func tokens(of sql: ByteBuffer) -> [Token] {
        var tokens = [Token]()
        var index = 0
        var depth = 0
        func find(_ closer: String, from start: Int) -> Int {
            let distance = closer.withBuffer { sql.dropFirst(start).firstIndex(of: $0) }
            guard let distance else { return sql.count }
            return start + distance
        }
        while index < sql.count {
            let byte = sql[index]
            var end = index + 1
            if sql.has("--", at: index) {
                end = find("\n", from: index)
            } else if sql.has("/*", at: index) {
                end = find("*/", from: index + 2) + 2
            } else if "\"'`[".utf8.contains(byte) {
                let closer = byte == UInt8(ascii: "[") ? "]" : String(Unicode.Scalar(byte))
                end = find(closer, from: end)
                while closer != "]", sql.has(closer, at: end + 1) { end = find(closer, from: end + 2) }
                let text = String(decoding: sql[index + 1..<end]).replacingOccurrences(
                    of: closer + closer, with: closer)
                tokens.append(Token(text: text, keyword: "", depth: depth))
                end += 1
            } else if "()".utf8.contains(byte) {
                depth += byte == UInt8(ascii: "(") ? 1 : -1
            } else if byte > 0x20 {
                end = max(end, sql.end(of: word, from: index))
                let text = String(decoding: sql[index..<end])
                tokens.append(Token(text: text, keyword: text.uppercased(), depth: depth))
            }
            index = end
        }
        return tokens
    }
}
