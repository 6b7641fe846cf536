import AtRestCore
import Foundation

/// What SQLite needs of the place where a database is.
enum DatabasePath {
    /// SQLite's Unix VFS takes 512 bytes, which must leave room for "-journal".
    private static let longest: Int = 504

    /// SQLite itself would say that there is no such file.
    static func requireShortEnough(_ path: String) throws {
        let length = try FilePaths.realPath(of: path).utf8.count
        guard length > longest else { return }
        throw AtRestError(
            .limitExceeded, "the full path of \(quoted(path)) has \(length) bytes, and SQLite takes at most \(longest)",
            hint: "move the database to a folder with a shorter path")
    }

    static func isInWritableFolder(_ path: String) -> Bool {
        let target = (try? FilePaths.finalTarget(of: path)) ?? path
        return Files.system.permits(FilePaths.folder(of: target), writing: true)
    }

    /// Whether it is in WAL mode where SQLite cannot make the `-wal` and `-shm` files, and so is read without locks.
    static func mustBeReadAsImmutable(_ path: String, probing read: () throws -> Void) throws -> Bool {
        guard !isInWritableFolder(path) else { return false }
        do {
            try read()
            return false
        } catch let error as AtRestError {
            // Anything else will come up again, where it can be dealt with.
            guard (error.underlyingError as? SQLiteError)?.isRefusalToWrite == true else { return false }
        }
        let target = try FilePaths.finalTarget(of: path) ?? path
        for suffix in ["-wal", "-journal"] where try Files.status(of: target + suffix)?.size ?? 0 > 0 {
            throw AtRestError(
                .io, "\(quoted(path)) has changes in its \(suffix) file, which cannot be read in a read-only folder",
                hint: "copy both files to a folder that can be written", underlyingError: POSIXError(.EROFS))
        }
        return true
    }
}
