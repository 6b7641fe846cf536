internal import AtRestCSQLite
import AtRestCore
import Foundation

/// The connection that has an encrypted database open, which may be a plain one that has only attached it.
///
/// SQLite opens temporary files and the target of `VACUUM INTO` through the VFS of the connection's main database. On
/// a plain connection, those would get the attached database's rows in the clear.
final class HostConnection {
    /// SQLite keeps the connection here for as long as the file is open.
    private let slot: UnsafePointer<OpaquePointer?>
    /// Nil until the connection is open far enough to be asked.
    private var isPlain: Bool?

    /// `argument` is that of `SQLITE_FCNTL_PDB`.
    init(_ argument: UnsafeMutableRawPointer) {
        slot = UnsafePointer(argument.assumingMemoryBound(to: OpaquePointer?.self))
    }

    /// Call before each lock and each read, from within SQLite.
    func keepRowsEncrypted(of name: String) throws {
        guard isPlain != false, let connection = slot.pointee else { return }
        if isPlain == nil {
            var vfs: UnsafeMutablePointer<sqlite3_vfs>?
            sqlite3_file_control(connection, "main", SQLITE_FCNTL_VFS_POINTER, &vfs)
            isPlain = vfs != sqlite3_vfs_find(VFS.name)
            guard isPlain == true else { return }
            UnixVFS.watchOpening()
        }
        guard Self.isVacuumingInto(connection) else { return }
        throw AtRestError(
            .invalidArgument, "VACUUM INTO on a plain connection would write a plain copy of \(name)",
            hint: "use DatabaseFile.convert, which makes an encrypted or a plain copy as you ask")
    }

    private static func isVacuumingInto(_ connection: OpaquePointer) -> Bool {
        var next = sqlite3_next_stmt(connection, nil)
        while let statement = next {
            next = sqlite3_next_stmt(connection, statement)
            guard sqlite3_stmt_busy(statement) != 0, let text = SQLText(of: statement) else { continue }
            if text.matches("vacuum%into%") { return true }
        }
        return false
    }
}
