internal import AtRestCSQLite
import AtRestCore
import Foundation

// Read once. SQLite has a default for as long as it has the VFS that ours is built on.
private nonisolated(unsafe) let former: UnsafeMutablePointer<sqlite3_vfs> = sqlite3_vfs_find(nil)

/// SQLite's default VFS, once an app has registered a folder. It sends the databases in such a folder, and all temporary
/// files, to the encrypting VFS. Every other file is opened by the former default, with nothing in between.
enum DefaultVFS {
    /// Apple's SQLite takes any name that starts with "unix" for its own.
    private static let name: String = "atrest-folders"

    /// That of whichever VFS is the default now.
    static var currentName: String { sqlite3_vfs_find(nil).map { String(cString: $0.pointee.zName) } ?? "" }

    static func register() throws {
        try VFS.register()
        UnixVFS.watchOpening()
        try SQLiteError.check(registration)
    }

    private static let registration: Int32 = {
        var methods = sqlite3_vfs()
        methods.iVersion = min(former.pointee.iVersion, 3)
        methods.szOsFile = max(former.pointee.szOsFile, Int32(VFSMethods.fileSize))
        methods.mxPathname = former.pointee.mxPathname
        methods.zName = UnsafePointer(strdup(name))
        methods.xOpen = { _, name, handle, flags, resultingFlags in
            DefaultVFS.open(name, into: handle, flags: flags, resultingFlags: resultingFlags)
        }
        methods.xDelete = { _, name, syncsFolder in
            guard SideFileOwners.owner(of: name) == nil else { return VFS.delete(name, durably: syncsFolder != 0) }
            return former.pointee.xDelete(former, name, syncsFolder)
        }
        forwardTheRest(of: &methods)
        let vfs = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
        vfs.initialize(to: methods)
        return sqlite3_vfs_register(vfs, 1)
    }()

    private static func open(
        _ name: UnsafePointer<CChar>?, into handle: VFSMethods.Handle?, flags: Int32,
        resultingFlags: UnsafeMutablePointer<Int32>?
    ) -> Int32 {
        // SQLite does not say whose a temporary file is.
        guard let name, SideFileOwners.owner(of: name) == nil else {
            return VFS.open(name, into: handle, flags: flags, resultingFlags: resultingFlags)
        }
        if let code = VFS.openIfRouted(name, into: handle, flags: flags, resultingFlags: resultingFlags) { return code }
        return UnixVFS.unwatchedOpen(of: former)?(former, name, handle, flags, resultingFlags) ?? SQLITE_CANTOPEN
    }

    /// Each must get its own VFS as the first argument, so the functions cannot simply be copied.
    private static func forwardTheRest(of methods: inout sqlite3_vfs) {
        methods.xAccess = { former.pointee.xAccess(former, $1, $2, $3) }
        methods.xFullPathname = { former.pointee.xFullPathname(former, $1, $2, $3) }
        methods.xDlOpen = { former.pointee.xDlOpen?(former, $1) }
        methods.xDlError = { former.pointee.xDlError?(former, $1, $2) }
        methods.xDlSym = { former.pointee.xDlSym?(former, $1, $2) }
        methods.xDlClose = { former.pointee.xDlClose?(former, $1) }
        methods.xRandomness = { former.pointee.xRandomness(former, $1, $2) }
        methods.xSleep = { former.pointee.xSleep(former, $1) }
        methods.xCurrentTime = { former.pointee.xCurrentTime?(former, $1) ?? SQLITE_ERROR }
        methods.xGetLastError = { former.pointee.xGetLastError?(former, $1, $2) ?? 0 }
        if methods.iVersion >= 2, former.pointee.xCurrentTimeInt64 != nil {
            methods.xCurrentTimeInt64 = { former.pointee.xCurrentTimeInt64(former, $1) }
        }
        guard methods.iVersion >= 3 else { return }
        methods.xSetSystemCall = { former.pointee.xSetSystemCall?(former, $1, $2) ?? SQLITE_NOTFOUND }
        methods.xGetSystemCall = { former.pointee.xGetSystemCall?(former, $1) }
        methods.xNextSystemCall = { former.pointee.xNextSystemCall?(former, $1) }
    }
}
