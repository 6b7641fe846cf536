internal import AtRestCSQLite
import AtRestCore

/// The private file controls with which Core Data destroys and replaces a store (sqlite3_private.h).
///
/// Apple's VFS would write a plain header, or another file's bytes, straight into ours. So they never reach it.
enum AppleFileControl: Int32 {
    case truncate = 101
    case replace = 102

    /// Returns SQLite's code. Only a routed database is its opener's to empty or to replace.
    func perform(on file: MainFile?, argument: UnsafeMutableRawPointer?) throws -> Int32 {
        guard let file, let connection = file.foreign?.asMainDatabase else { return SQLITE_PERM }
        let overwrite = try Overwrite(of: file, through: connection)
        switch self {
        case .truncate:
            try overwrite.empty(as: Self.layout(in: argument?.load(as: Int32.self) ?? 0))
        case .replace:
            guard let argument else { return SQLITE_MISUSE }
            try overwrite.replace(with: Connection(borrowing: OpaquePointer(argument), named: "the source", keys: nil))
        }
        return SQLITE_OK
    }

    /// Bit 0 is for WAL mode, the next field but one for `auto_vacuum`, and the one after that for the page size.
    private static func layout(in flags: Int32) -> Overwrite.Layout {
        let autoVacuum = Int(flags >> 2 & 3)
        let pageSize = Int(flags >> 4 & 7)
        return Overwrite.Layout(
            usesWAL: flags & 1 == 1, autoVacuum: autoVacuum == 0 ? nil : autoVacuum - 1,
            pageSize: pageSize == 0 ? nil : 512 << pageSize)
    }
}
