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

    /// Its `xOpen`, as it was before ``encryptTemporaryFiles()``.
    static let open: Open? = sqlite3_vfs_find(name)?.pointee.xOpen

    /// From now on, the temporary files that it opens for any connection are encrypted, as those of our VFS are.
    ///
    /// SQLite does not say which connection such a file is for. No program can notice: the files have no name, and end
    /// with their descriptors. Databases, journals and WALs are opened as before.
    static func encryptTemporaryFiles() { _ = redirection }

    private static let redirection: Void = {
        let original = address(of: open)
        // Its variants, such as unix-excl, share the function. The list starts with the default.
        var next = sqlite3_vfs_find(nil)
        while let vfs = next {
            if address(of: vfs.pointee.xOpen) == original { vfs.pointee.xOpen = openEncryptingTemporaryFiles }
            next = vfs.pointee.pNext
        }
    }()

    private static let openEncryptingTemporaryFiles: Open = { vfs, name, handle, flags, resultingFlags in
        guard name == nil else { return UnixVFS.open?(vfs, name, handle, flags, resultingFlags) ?? SQLITE_CANTOPEN }
        return VFS.open(name, into: handle, flags: flags, resultingFlags: resultingFlags)
    }

    private static func address(of function: Open?) -> UnsafeRawPointer? {
        unsafeBitCast(function, to: UnsafeRawPointer?.self)
    }
}
