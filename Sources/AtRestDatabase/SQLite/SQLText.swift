internal import AtRestCSQLite
import AtRestCore
import Foundation

/// The text of one statement that SQLite has prepared.
struct SQLText {
    private let start: UnsafePointer<CChar>

    /// It is valid for as long as the statement is.
    init?(of statement: OpaquePointer) {
        guard var rest = sqlite3_sql(statement) else { return nil }
        while let length = Self.lengthOfFiller(at: rest) { rest += length }
        start = rest
    }

    /// Whether its first word is this one, in any letter case.
    func starts(with keyword: String) -> Bool { sqlite3_strnicmp(start, keyword, Int32(keyword.utf8.count)) == 0 }

    /// `pattern` is as for `LIKE`.
    func matches(_ pattern: String) -> Bool { sqlite3_strlike(pattern, start, 0) == 0 }

    var string: String { String(cString: start) }

    /// Of the spaces, comment or byte-order mark that `text` starts with. Nil when it starts with none.
    private static func lengthOfFiller(at text: UnsafePointer<CChar>) -> Int? {
        let spaces = Int(strspn(text, " \t\n\u{B}\u{C}\r;"))
        if spaces > 0 { return spaces }
        if strncmp(text, "\u{FEFF}", 3) == 0 { return 3 }
        if strncmp(text, "--", 2) == 0 { return Int(strcspn(text, "\n")) }
        guard strncmp(text, "/*", 2) == 0, let end = strstr(text + 2, "*/") else { return nil }
        return UnsafePointer(end) + 2 - text
    }
}
