import AtRestCore
import Foundation

/// What an app's `PRAGMA` and `ATTACH` statements have made of a connection, so that its successor can be the same.
final class ConnectionSettings {
    private struct Pragma {
        /// As the app wrote it, with its schema if it has one.
        let target: String
        /// In lower case, and nil when none was named.
        let schema: String?
        let name: String
        /// As SQLite reported it afterwards. Inside a transaction, that need not be what was asked for.
        let value: String
    }

    private struct Attachment {
        let schema: Schema
        let sql: String
        let arguments: [(any SQLValueConvertible)?]
        /// Kept, so that the URI in the statement goes on working.
        let keys: KeyContext?
    }

    private enum Step {
        case pragma(Pragma)
        case attachment(Attachment)

        var schema: String? {
            switch self {
            case .pragma(let pragma): pragma.schema
            case .attachment(let attachment): attachment.schema.name.lowercased()
            }
        }
    }

    /// The pragmas that belong to a connection, and not to its file.
    private static let names: Set<String> = [
        "analysis_limit", "automatic_index", "busy_timeout", "cache_size", "cache_spill", "case_sensitive_like",
        "cell_size_check", "checkpoint_fullfsync", "foreign_keys", "fullfsync", "ignore_check_constraints",
        "journal_mode", "journal_size_limit", "legacy_alter_table", "locking_mode", "max_page_count", "mmap_size",
        "query_only", "read_uncommitted", "recursive_triggers", "reverse_unordered_selects", "secure_delete",
        "synchronous", "temp_store", "threads", "trusted_schema", "wal_autocheckpoint", "writable_schema",
    ]
    private static let decoration: CharacterSet = .whitespacesAndNewlines.union(CharacterSet(charactersIn: "\"'`[]"))

    /// In the order in which they were made.
    private var steps: [Step] = []

    /// Call once a statement has taken its first step.
    func note(_ statement: Statement, arguments: ArraySlice<(any SQLValueConvertible)?>, on connection: Connection)
        throws
    {
        guard let text = statement.text else { return }
        if text.starts(with: "pragma") {
            try notePragma(text.string.dropFirst("pragma".count), on: connection)
        } else if text.starts(with: "attach"), let schema = try connection.databases().last {
            let values: [(any SQLValueConvertible)?] = arguments.map { $0?.sqlValue }
            let keys = connection.file(of: schema.name)?.keys
            steps.append(.attachment(Attachment(schema: schema, sql: text.string, arguments: values, keys: keys)))
        } else if text.starts(with: "detach") {
            let remaining = try connection.databases().map { $0.name.lowercased() } + ["temp"]
            steps.removeAll { step in step.schema.map { !remaining.contains($0) } ?? false }
        }
    }

    /// An attached database that is gone for good is reported once, and then stays detached.
    func apply(to connection: Connection) throws {
        for step in steps {
            switch step {
            case .pragma(let pragma):
                try apply(pragma, to: connection)
            case .attachment(let attachment):
                do {
                    try apply(attachment, to: connection)
                } catch let error as AtRestError where !error.isRetryable && error.code != .io {
                    steps.removeAll { $0.schema == step.schema }
                    throw error
                }
            }
        }
    }

    private func notePragma(_ text: Substring, on connection: Connection) throws {
        guard let end = text.firstIndex(where: { $0 == "=" || $0 == "(" }) else { return }
        let target = String(text[..<end])
        let bare = target.replacingOccurrences(of: #"(?s)/\*.*?\*/|--[^\n]*"#, with: "", options: .regularExpression)
        let words = bare.lowercased().split(separator: ".").map { $0.trimmingCharacters(in: Self.decoration) }
        guard let name = words.last, Self.names.contains(name) else { return }
        let schema = words.count > 1 ? words.dropLast().joined(separator: ".") : nil
        let value = try Self.value(of: name, target: target, on: connection)
        steps.removeAll { step in
            guard case .pragma(let earlier) = step else { return false }
            return earlier.name == name && earlier.schema == schema
        }
        // WAL mode is the file's own, and someone else may end it.
        guard let value, value != "wal" else { return }
        steps.append(.pragma(Pragma(target: target, schema: schema, name: name, value: value)))
    }

    private static func value(of name: String, target: String, on connection: Connection) throws -> String? {
        // SQLite cannot be asked for this one.
        let query = name == "case_sensitive_like" ? "SELECT 'a' NOT LIKE 'A'" : "PRAGMA \(target)"
        switch try connection.column(query).first {
        case .integer(2) where name == "secure_delete": return "FAST"
        case .integer(let number): return String(number)
        case .text(let word): return word
        default: return nil
        }
    }

    private func apply(_ pragma: Pragma, to connection: Connection) throws {
        // Someone else has put the file in WAL mode since, which an open connection would have followed.
        if pragma.name == "journal_mode", try connection.column("PRAGMA \(pragma.target)") == [.text("wal")] { return }
        try connection.execute("PRAGMA \(pragma.target) = \(pragma.value)")
    }

    private func apply(_ attachment: Attachment, to connection: Connection) throws {
        let path = attachment.schema.path
        // SQLite might make an empty one in its place.
        guard try path.isEmpty || Files.status(of: path) != nil else {
            throw AtRestError(.notFound, "\(quoted(path)) was attached, and is gone", hint: "it is detached now")
        }
        let statement = try connection.prepare(attachment.sql)
        try statement.bind(attachment.arguments[...])
        while try statement.step() {}
    }
}
