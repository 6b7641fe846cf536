internal import AtRestCSQLite
import AtRestCore
import Foundation

/// Registers the encrypting VFS, and opens its files. It gets only those that name it, or that `DefaultVFS` sends here.
enum VFS {
    static let name: String = "atrest"

    private static let failureKey: String = "AtRest.VFS.failure"

    private static let registration: Int32 = {
        guard let base = sqlite3_vfs_find(UnixVFS.name) else { return SQLITE_NOTFOUND }
        let vfs = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
        vfs.initialize(to: base.pointee)
        vfs.pointee.pNext = nil
        vfs.pointee.zName = UnsafePointer(strdup(name))
        vfs.pointee.szOsFile = Int32(VFSMethods.fileSize)
        vfs.pointee.xOpen = { _, name, handle, flags, resultingFlags in
            VFS.open(name, into: handle, flags: flags, resultingFlags: resultingFlags)
        }
        vfs.pointee.xDelete = { _, name, syncsFolder in VFS.delete(name, durably: syncsFolder != 0) }
        return sqlite3_vfs_register(vfs, 0)
    }()

    static func register() throws {
        guard registration != SQLITE_OK else { return }
        throw AtRestError(
            .io, "SQLite did not accept the encrypting VFS", underlyingError: SQLiteError(code: registration))
    }

    /// The VFS's `xOpen`.
    static func open(
        _ name: UnsafePointer<CChar>?, into handle: VFSMethods.Handle?, flags: Int32,
        resultingFlags: UnsafeMutablePointer<Int32>?
    ) -> Int32 {
        guard let handle else { return SQLITE_MISUSE }
        // A bare path that one of our connections attaches.
        if let name, flags & SQLITE_OPEN_MAIN_DB != 0, sqlite3_uri_parameter(name, KeyContext.uriParameter) == nil,
            let code = openIfRouted(name, into: handle, flags: flags, resultingFlags: resultingFlags)
        {
            return code
        }
        handle.pointee.pMethods = nil
        do {
            VFSMethods.attach(try open(name, flags: flags, resultingFlags: resultingFlags), to: handle)
            return SQLITE_OK
        } catch {
            return code(for: error, keys: keys(for: name, flags: flags))
        }
    }

    /// The same for a database in a registered folder. Nil for any other file.
    static func openIfRouted(
        _ name: UnsafePointer<CChar>, into handle: VFSMethods.Handle?, flags: Int32,
        resultingFlags: UnsafeMutablePointer<Int32>?
    ) -> Int32? {
        guard let handle, flags & SQLITE_OPEN_MAIN_DB != 0 else { return nil }
        handle.pointee.pMethods = nil
        let path = String(sqlitePath: name)
        var keys: KeyContext?
        do {
            guard let route = try Routes.route(to: path) else { return nil }
            keys = route.keys
            let main = try route.open(path) {
                try openDatabase(name, keys: route.keys, flags: flags, resultingFlags: resultingFlags)
            }
            main.foreign = ForeignConnection(fileName: name, sharesCache: flags & SQLITE_OPEN_SHAREDCACHE != 0)
            VFSMethods.attach(main, to: handle)
            return SQLITE_OK
        } catch {
            let lacksKey = [.keyUnavailable, .suspended].contains((error as? AtRestError)?.code)
            return code(for: error, keys: keys, as: lacksKey ? SQLITE_AUTH : nil)
        }
    }

    /// The VFS's `xDelete`.
    static func delete(_ name: UnsafePointer<CChar>?, durably: Bool) -> Int32 {
        guard let base = sqlite3_vfs_find(UnixVFS.name) else { return SQLITE_NOTFOUND }
        let owner = SideFileOwners.owner(of: name)
        func delete() throws -> Int32 {
            // One whose end is not flushed could come back in part, mixed with the next.
            if durably, let owner, owner.isJournal, try owner.file.journal.emptyIfSafe() { return SQLITE_OK }
            return base.pointee.xDelete(base, name, durably && owner?.file.keys?.flushes != false ? 1 : 0)
        }
        do {
            // Without its lock, a connection could be deleting someone else's journal.
            return try owner?.file.lease?.deleteSideFile(delete) ?? delete()
        } catch {
            return code(for: error, keys: nil)
        }
    }

    /// SQLite carries only a number, so the error itself waits on this thread for the connection to pick it up.
    static func code(for error: any Error, keys: KeyContext?, as chosen: Int32? = nil) -> Int32 {
        if error is VFSFile.ShortRead { return SQLiteError.shortRead }
        var ours = error as? AtRestError
        if ours?.isDamage == true { ours = ours?.about(keys?.owner?.item) }
        // Apps delete a store for which SQLite says CORRUPT or NOTADB, so we never give those for a routed one.
        let isRouted = keys?.isRouted == true
        if let sqlite = ours?.underlyingError as? SQLiteError, !(isRouted && ours?.code == .damaged) {
            Thread.current.threadDictionary[failureKey] = nil
            return sqlite.code
        }
        let usual =
            switch ours?.code {
            case .wrongKey, .notEncrypted, .keyMissing: isRouted ? SQLITE_AUTH : SQLITE_NOTADB
            case .notFound where ours?.reason != .deleted: SQLITE_CANTOPEN
            case .damaged: SQLiteError.badData
            case .busy where isRouted: SQLITE_BUSY
            default: SQLITE_IOERR
            }
        let code = chosen ?? usual
        Thread.current.threadDictionary[failureKey] = Failure(code: code, error: ours ?? error)
        if let ours { keys?.lastError.withValue { $0 = ours } }
        return code
    }

    /// The error behind a result code, if it came from us.
    static func takeFailure(code: Int32) -> (any Error)? {
        let failure = Thread.current.threadDictionary[failureKey] as? Failure
        Thread.current.threadDictionary[failureKey] = nil
        // One with another code is left over from a call that SQLite ignored. But VACUUM passes on only the primary code.
        return failure.flatMap { $0.code == code || $0.code & 0xFF == code ? $0.error : nil }
    }

    private struct Failure {
        let code: Int32
        let error: any Error
    }

    private static func keys(for name: UnsafePointer<CChar>?, flags: Int32) -> KeyContext? {
        guard name != nil, flags & SQLITE_OPEN_MAIN_DB != 0 else { return nil }
        guard let token = sqlite3_uri_parameter(name, KeyContext.uriParameter) else { return KeyContext.inherited }
        return KeyContext.named(String(cString: token))
    }

    private static func open(_ name: UnsafePointer<CChar>?, flags: Int32, resultingFlags: UnsafeMutablePointer<Int32>?)
        throws -> VFSFile
    {
        func raw(_ flags: Int32 = flags) throws -> RawFile {
            try openRaw(name, flags: flags, resultingFlags: resultingFlags)
        }
        guard let name, flags & SQLITE_OPEN_DELETEONCLOSE == 0 else { return try ScratchFile(encrypting: raw()) }
        // It holds only the names of other journals.
        if flags & SQLITE_OPEN_SUPER_JOURNAL != 0 { return VFSFile(try raw()) }
        if flags & (SQLITE_OPEN_MAIN_JOURNAL | SQLITE_OPEN_WAL) != 0 {
            guard let main = SideFileOwners.owner(of: name)?.file else { throw SQLiteError.failure(SQLITE_CANTOPEN) }
            func journal() throws -> VFSFile {
                let isForWriting = flags & SQLITE_OPEN_CREATE != 0
                let mustCreate = try main.journal.prepareToOpen(creating: isForWriting)
                let isHot = !isForWriting && flags & SQLITE_OPEN_READWRITE != 0
                return JournalFile(try raw(mustCreate ? flags : flags & ~SQLITE_OPEN_CREATE), main: main, isHot: isHot)
            }
            func sideFile() throws -> VFSFile {
                try main.requireName()
                let file = try flags & SQLITE_OPEN_WAL != 0 ? WALFile(raw(), main: main) : journal()
                file.lease = main.lease
                return file
            }
            return try main.ifPermitted(sideFile)
        }

        let path = String(sqlitePath: name)
        guard let keys = keys(for: name, flags: flags) else {
            throw AtRestError(
                .keyMissing, "there is no key for \(quoted(path))",
                hint: "use the URI of a DatabaseFile that is still alive, or add vfs=unix to a URI for a plain file")
        }
        try keys.supervisor?.admit()
        // Only ATTACH and VACUUM INTO create. Everything else names a file that is already there.
        let mayCreate = keys === KeyContext.inherited && sqlite3_uri_parameter(name, KeyContext.uriParameter) == nil
        if mayCreate, flags & SQLITE_OPEN_CREATE != 0 { _ = try createEmptyFile(at: path) }
        let status = try Files.attempt("open \(quoted(path))") { try Files.system.status(path, followingLinks: true) }
        try keys.refuseIfEmptied(status)
        return try openDatabase(name, keys: keys, flags: flags & ~SQLITE_OPEN_CREATE, resultingFlags: resultingFlags)
    }

    private static func openDatabase(
        _ name: UnsafePointer<CChar>, keys: KeyContext, flags: Int32, resultingFlags: UnsafeMutablePointer<Int32>?
    ) throws -> MainFile {
        let file = try ParkedDescriptors.openingDatabase {
            try openRaw(name, flags: flags, resultingFlags: resultingFlags)
        }
        guard file.methods.xDeviceCharacteristics(file.pointer) & SQLITE_IOCAP_POWERSAFE_OVERWRITE != 0 else {
            throw AtRestError(.unsupported, "psow=0 is not supported, because SQLite would split WAL frames")
        }
        let takesLocks = sqlite3_uri_boolean(name, KeyContext.lockFreeParameter, 0) == 0
        let main = try MainFile(file, path: String(sqlitePath: name), context: keys, takesLocks: takesLocks)
        main.lease = keys.supervisor.map { LockLease(for: main, supervisor: $0) }
        SideFileOwners.add(main, named: name)
        return main
    }

    private static func openRaw(
        _ name: UnsafePointer<CChar>?, flags: Int32, resultingFlags: UnsafeMutablePointer<Int32>?
    )
        throws -> RawFile
    {
        let file = try RawFile(name: name, flags: flags, resultingFlags: resultingFlags)
        // After any failure to open a file for writing, even one that passes, SQLite settles for reading it.
        guard (resultingFlags?.pointee ?? 0) & ~flags & SQLITE_OPEN_READONLY != 0 else { return file }
        return try RawFile(name: name, flags: flags, resultingFlags: resultingFlags)
    }

    /// With mode 0600, which SQLite passes on to the journal and the WAL. Returns false when the file exists.
    static func createEmptyFile(at path: String) throws -> Bool {
        try DatabasePath.requireShortEnough(path)
        // Creating it opens and closes it, which would drop the locks of a connection that had just opened it.
        return try ParkedDescriptors.openingDatabase {
            do {
                try OpenFile(FilePaths.finalTarget(of: path) ?? path, .create).close()
                return true
            } catch let error as AtRestError where error.code == .alreadyExists {
                return false
            }
        }
    }
}

extension String {
    init(sqlitePath name: UnsafePointer<CChar>) {
        self.init(systemPath: Array(UnsafeRawBufferPointer(start: name, count: strlen(name))))
    }
}
