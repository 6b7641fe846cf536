internal import AtRestCSQLite
import AtRestCore

/// SQLite's own VFS, on which ours is built.
enum UnixVFS {
    typealias Open =
        @convention(c) (
            UnsafeMutablePointer<sqlite3_vfs>?, UnsafePointer<CChar>?, UnsafeMutablePointer<sqlite3_file>?, Int32,
            UnsafeMutablePointer<Int32>?
        ) -> Int32

    static let name: String = "unix"

    /// In the URI of a file that we open as a plain one on purpose, as a conversion does.
    static let onPurposeParameter: String = "atrest_plain"

    /// Its `xOpen`, as it was before ``watchOpening()``.
    static let open: Open? = sqlite3_vfs_find(name)?.pointee.xOpen

    /// From now on it encrypts the temporary files that it opens for any connection, as our VFS does, and refuses the
    /// databases in a registered folder.
    ///
    /// SQLite does not say which connection a temporary file is for. No program can notice: the files have no name, and
    /// end with their descriptors. All other files are opened as before.
    static func watchOpening() { _ = redirection }

    /// The `xOpen` of any VFS, without our look at what it opens.
    static func unwatchedOpen(of vfs: UnsafeMutablePointer<sqlite3_vfs>) -> Open? {
        address(of: vfs.pointee.xOpen) == address(of: watchedOpen) ? open : vfs.pointee.xOpen
    }

    private static let redirection: Void = {
        let original = address(of: open)
        // Its variants, such as unix-excl, share the function. The list starts with the default.
        var next = sqlite3_vfs_find(nil)
        while let vfs = next {
            if address(of: vfs.pointee.xOpen) == original { vfs.pointee.xOpen = watchedOpen }
            next = vfs.pointee.pNext
        }
    }()

    private static let watchedOpen: Open = { vfs, name, handle, flags, resultingFlags in
        guard let name else { return VFS.open(nil, into: handle, flags: flags, resultingFlags: resultingFlags) }
        if flags & SQLITE_OPEN_MAIN_DB != 0, sqlite3_uri_parameter(name, onPurposeParameter) == nil {
            do {
                try Routes.refuseToGoRound(to: String(sqlitePath: name))
            } catch {
                handle?.pointee.pMethods = nil
                return VFS.code(for: error, keys: nil, as: SQLITE_AUTH)
            }
        }
        return UnixVFS.open?(vfs, name, handle, flags, resultingFlags) ?? SQLITE_CANTOPEN
    }

    private static func address(of function: Open?) -> UnsafeRawPointer? {
        unsafeBitCast(function, to: UnsafeRawPointer?.self)
    }
}
