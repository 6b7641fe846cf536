internal import AtRestCSQLite
import AtRestCore
import Foundation

/// Stands in for the collations that a database names and no one has registered, so that SQLite can walk and copy it.
///
/// A stand-in puts the value that is already in an index before the one that is being added. So an index that is copied
/// in its own order keeps that order. Nothing can be looked up with one.
final class MissingCollations {
    /// Those that SQLite has asked for so far.
    private(set) var names: Set<String> = []

    /// It must outlive the connection. Whatever is registered afterwards takes precedence.
    func standIn(on connection: OpaquePointer) {
        sqlite3_collation_needed(connection, Unmanaged.passUnretained(self).toOpaque()) { owner, connection, _, name in
            guard let owner, let name else { return }
            Unmanaged<MissingCollations>.fromOpaque(owner).takeUnretainedValue().names.insert(String(cString: name))
            sqlite3_create_collation(connection, name, SQLITE_UTF8, nil) { _, _, _, _, _ in -1 }
        }
    }

    /// The first that a `COLLATE` in the SQL names.
    func first(usedIn sql: String) -> String? {
        names.sorted().first { name in
            let pattern = #"\bcollate\W+"# + NSRegularExpression.escapedPattern(for: name) + #"(?!\w)"#
            return sql.range(of: pattern, options: [.regularExpression, .caseInsensitive]) != nil
        }
    }
}
