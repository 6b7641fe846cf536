internal import AtRestCSQLite
import AtRestCore
import Foundation

/// A `sqlite3 *`, for one thread at a time.
package final class Connection {
    /// What SQLite's busy handler and progress handler consult.
    private final class CallbackState {
        var timeout: Duration = .zero
        var deadline: ContinuousClock.Instant = .now
        var job: Job?
        var tick: (() throws -> Void)?
        var interruption: (any Error)?
        /// Called when a wait for a lock ends in vain.
        var onGivingUp: (() -> Void)?
        /// What each wait starts as.
        var newWait: Wait?
        private var wait: Wait?

        func carryOn() -> Bool {
            do {
                try SignalCleanup.checkForSignal()
                try job?.checkCancellation()
                try tick?()
            } catch {
                interruption = error
            }
            return interruption == nil
        }

        /// Many short waits, where SQLite's own grow to 100 ms and let a busy writer starve the others.
        func waitAgain(attempt: Int32) -> Bool {
            if attempt == 0 {
                deadline = .now + min(timeout, .seconds(Int32.max))
                wait = newWait
            }
            wait?.goOn()
            guard carryOn(), .now < deadline else {
                onGivingUp?()
                return false
            }
            usleep(.random(in: 100...UInt32(min(attempt, 20) + 1) * 200))
            return true
        }
    }

    package static var libraryVersion: String { "SQLite " + String(cString: sqlite3_libversion()) }

    let handle: OpaquePointer
    let name: String
    let keys: KeyContext?
    /// Those that were attached inside the transaction that is under way.
    var newAttachments: [Schema] = []
    /// Empty unless `tolerateMissingCollations()` has been called.
    let missingCollations = MissingCollations()
    private let callbacks = CallbackState()
    private let isOwned: Bool

    /// Without `keys`, the file is a plain database. It must exist; `mayAttachNew` lets `ATTACH` create others.
    convenience init(
        path: String, keys: KeyContext?, options: DatabaseOptions, mayAttachNew: Bool = false, takesLocks: Bool = true
    ) throws {
        let name = quoted(path)
        try options.supervisor?.admit()
        if let owner = options.owner, try Files.status(of: path) == nil {
            throw owner.hasDeleted() ? .databaseDeleted(name) : owner.error(forMissingFile: name)
        }
        let status = try Files.attempt("open \(quoted(path))") { try Files.system.status(path, followingLinks: true) }
        guard status.kind == .file else { throw AtRestError(.io, "cannot open \(name): it is not a regular file") }

        do {
            let uri = try Self.uri(for: path, keys: keys, options: options, takesLocks: takesLocks)
            try self.init(uri: uri, named: name, keys: keys, options: options, mayAttachNew: mayAttachNew)
        } catch {
            try DatabasePath.requireShortEnough(path)
            if (error as? AtRestError)?.code == .damaged, options.owner?.hasDeleted() == true {
                throw AtRestError.databaseDeleted(name)
            }
            throw error
        }
    }

    static func uri(for path: String, keys: KeyContext?, options: DatabaseOptions, takesLocks: Bool = true) throws
        -> String
    {
        var uri = keys?.uri(for: path) ?? KeyContext.plainURI(for: path)
        if options.isReadOnly { uri += "&mode=ro" }
        guard takesLocks else { return uri + "&immutable=1&\(KeyContext.lockFreeParameter)=1" }
        let isImmutable = try DatabasePath.mustBeReadAsImmutable(path) {
            try Connection(uri: uri, named: quoted(path), keys: keys, options: options, mayAttachNew: false)
                .execute("PRAGMA schema_version")
        }
        return isImmutable ? uri + "&immutable=1" : uri
    }

    /// An empty database in a temporary file, which is encrypted like any other.
    static func scratch() throws -> Connection {
        let uri = "file:?vfs=\(VFS.name)"
        return try Connection(
            uri: uri, named: "a temporary copy", keys: nil, options: DatabaseOptions(), mayAttachNew: true)
    }

    /// Opens or creates the file at an absolute path as any other library would, with no choice of VFS.
    static func throughDefaultVFS(to path: String) throws -> Connection {
        let uri = KeyContext.uri(for: path)
        return try Connection(uri: uri, named: quoted(path), keys: nil, options: DatabaseOptions(), mayAttachNew: true)
    }

    private init(uri: String, named name: String, keys: KeyContext?, options: DatabaseOptions, mayAttachNew: Bool)
        throws
    {
        try VFS.register()
        self.name = name
        var opened: OpaquePointer?
        // A shared cache would be another connection's file, and SQLite opens one under a lock for the whole process.
        var flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE
        // Attached databases get the same flags.
        flags |=
            options.isReadOnly ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | (mayAttachNew ? SQLITE_OPEN_CREATE : 0)
        let open = { sqlite3_open_v2(uri, &opened, flags, nil) }
        // Our VFS does that itself, and then goes on to stretch a passphrase, which should hold no one up.
        let code = keys == nil ? ParkedDescriptors.openingDatabase(open) : open()
        guard code == SQLITE_OK, let opened else {
            defer { sqlite3_close_v2(opened) }
            throw Self.failure(on: opened, in: name)
        }
        handle = opened
        self.keys = keys
        isOwned = true
        mainFile?.lease?.attach(handle, isOurs: true)
        callbacks.timeout = options.busyTimeout
        callbacks.newWait = Wait(for: options.owner?.item, supervisor: options.supervisor)
        sqlite3_busy_handler(
            handle, { state, attempt in Connection.callbacks(at: state)?.waitAgain(attempt: attempt) == true ? 1 : 0 },
            Unmanaged.passUnretained(callbacks).toOpaque())
    }

    /// Someone else's connection.
    init(borrowing handle: OpaquePointer, named name: String, keys: KeyContext?) {
        self.handle = handle
        self.name = name
        self.keys = keys
        isOwned = false
    }

    deinit {
        guard isOwned else { return }
        sqlite3_close_v2(handle)
        ParkedDescriptors.closeUnneeded()
    }

    package var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }
    /// In memory, or temporary.
    var isNameless: Bool { sqlite3_db_filename(handle, "main")?.pointee ?? 0 == 0 }
    var isReadOnly: Bool { sqlite3_db_readonly(handle, "main") == 1 }
    var lastInsertedRowID: Int64 { sqlite3_last_insert_rowid(handle) }
    var changedRowCount: Int { Int(sqlite3_changes(handle)) }

    /// Nil when the connection does not go through our VFS.
    var mainFile: MainFile? { file(of: "main") }
    var rawMainFile: RawFile? { mainFile?.raw ?? filePointer(of: "main").map(RawFile.init(borrowing:)) }

    func file(of schema: String) -> MainFile? { VFSMethods.file(at: filePointer(of: schema)) as? MainFile }

    /// Drops the pages that no statement is using.
    func emptyCache() { sqlite3_db_release_memory(handle) }

    /// For checking and copying only. Call it before `DatabaseOptions.configure`.
    func tolerateMissingCollations() { missingCollations.standIn(on: handle) }

    /// Takes effect at the first write of an empty database, and in the target of `VACUUM INTO`.
    func requestReserve(_ count: Int, in schema: String = "main") {
        var count = Int32(count)
        sqlite3_file_control(handle, schema, SQLITE_FCNTL_RESERVE_BYTES, &count)
    }

    /// Lets the job's cancellation interrupt statements and waits. So does an error from `tick`, which is called often.
    func running<Result>(_ job: Job?, tick: (() throws -> Void)? = nil, _ body: () throws -> Result) rethrows -> Result
    {
        guard let job else { return try body() }
        obey(job, tick: tick)
        defer { obey(nil) }
        return try body()
    }

    func obey(_ job: Job?, tick: (() throws -> Void)? = nil) {
        callbacks.job = job
        callbacks.tick = tick
        callbacks.interruption = nil
        guard job != nil else { return stopInterruptingStatements() }
        sqlite3_progress_handler(
            handle, 20_000, { Connection.callbacks(at: $0)?.carryOn() == false ? 1 : 0 },
            Unmanaged.passUnretained(callbacks).toOpaque())
    }

    /// SQLite also consults the handler once a statement is done, and would then report a commit as interrupted.
    func stopInterruptingStatements() { sqlite3_progress_handler(handle, 0, nil, nil) }

    /// Lets SQL write the schema and the tables behind a virtual one, which Apple's SQLite refuses by default.
    func allowWritingInternals() { atrest_sqlite_set_defensive(handle, 0) }

    /// For a connection that takes no locks by itself. It waits as a statement would, and the lock lasts until it is closed.
    func lockFile(exclusively: Bool, job: Job) throws {
        guard let file = filePointer(of: "main") else { throw failure() }
        let levels = [SQLITE_LOCK_SHARED] + (exclusively ? [SQLITE_LOCK_RESERVED, SQLITE_LOCK_EXCLUSIVE] : [])
        var remaining = levels[...]
        var attempt: Int32 = 0
        while let level = remaining.first {
            let code = file.pointee.pMethods.pointee.xLock(file, level)
            if code == SQLITE_OK {
                remaining = remaining.dropFirst()
                continue
            }
            // The writer who has the reserved lock is waiting for ours to go.
            if level == SQLITE_LOCK_RESERVED {
                _ = file.pointee.pMethods.pointee.xUnlock(file, SQLITE_LOCK_NONE)
                remaining = levels[...]
            }
            try job.checkCancellation()
            guard code == SQLITE_BUSY, callbacks.waitAgain(attempt: attempt) else {
                throw VFS.takeFailure(code: code) ?? SQLiteError.failure(code)
            }
            attempt += 1
        }
    }

    /// Copies every page of `source`, which must have one, over ours in one transaction.
    /// `whenLocked` runs once that has the write lock, and may still change the source.
    func overwrite(with source: Connection, job: Job, whenLocked: () throws -> Void = {}) throws {
        // Any statement starts the wait for locks afresh.
        for connection in [self, source] { try connection.execute("SELECT 1") }
        guard let backup = sqlite3_backup_init(handle, "main", source.handle, "main") else { throw failure() }
        var code = sqlite3_backup_step(backup, 0)
        do {
            if code == SQLITE_OK { try whenLocked() }
            // Inside one read transaction, or each write by someone else would start the copy again.
            try source.execute("BEGIN; PRAGMA schema_version")
            while code == SQLITE_OK {
                try job.checkCancellation()
                code = sqlite3_backup_step(backup, 1024)
            }
        } catch {
            sqlite3_backup_finish(backup)
            throw error
        }
        sqlite3_backup_finish(backup)
        guard code == SQLITE_DONE else { throw VFS.takeFailure(code: code) ?? SQLiteError.failure(code) }
        try source.execute("COMMIT")
    }

    /// The same in one step, which runs no SQL on either connection.
    func overwriteAtOnce(with source: Connection) throws {
        guard let backup = sqlite3_backup_init(handle, "main", source.handle, "main") else { throw failure() }
        let code = sqlite3_backup_step(backup, -1)
        sqlite3_backup_finish(backup)
        guard code == SQLITE_DONE else { throw VFS.takeFailure(code: code) ?? SQLiteError.failure(code) }
    }

    /// Moves all of the WAL into the database and empties it, or throws `busy`. Writers wait meanwhile.
    ///
    /// When SQLite cannot get the write lock, it goes on beside the writer, which before 3.51.3 can lose a commit
    /// (sqlite.org/wal.html, "The WAL-Reset Bug"). So it is interrupted then, and copies nothing.
    func emptyWAL(waitingAtMost longest: Duration) throws {
        let inUse = AtRestError(.busy, "a transaction keeps old pages of \(name) in use", hint: "end it, and try again")
        let usual = callbacks.timeout
        callbacks.timeout = min(usual, longest)
        callbacks.onGivingUp = { [unowned self] in
            callbacks.interruption = callbacks.interruption ?? inUse
            sqlite3_interrupt(handle)
        }
        defer {
            callbacks.timeout = usual
            callbacks.onGivingUp = nil
            callbacks.interruption = nil
        }
        guard try integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0 else { throw inUse }
    }

    /// Why the last call failed.
    func failure() -> any Error {
        let failure = callbacks.interruption ?? Self.failure(on: handle, in: name)
        if let damage = failure as? AtRestError, damage.isDamage { return damage.about(keys?.owner?.item) }
        guard (failure as? AtRestError)?.code == .cancelled, callbacks.interruption == nil else { return failure }
        return mainFile?.lease?.refusal ?? failure
    }

    /// Whether `sql` ends with a whole statement.
    package static func isComplete(_ sql: String) -> Bool { sqlite3_complete(sql) == 1 }

    private static func failure(on handle: OpaquePointer?, in name: String) -> any Error {
        let code = sqlite3_extended_errcode(handle)
        let number = sqlite3_system_errno(handle)
        if let error = VFS.takeFailure(code: code) { return error }
        // A plain database has no VFS of ours to keep a failed read from passing for damage.
        var lastOfFile: Int32 = 0
        if code == SQLITE_CORRUPT, sqlite3_file_control(handle, nil, SQLITE_FCNTL_LAST_ERRNO, &lastOfFile) == SQLITE_OK,
            lastOfFile == EIO
        {
            return SQLiteError(code: SQLiteError.readFailed).explained(by: "disk I/O error", in: name)
        }
        let isFromSystem = [SQLITE_CANTOPEN, SQLITE_IOERR].contains(code & 0xFF) && number != 0
        let systemError = isFromSystem ? POSIXErrorCode(rawValue: number) : nil
        let reason = systemError.map { " (\(POSIXError($0).reason))" }
        let message = String(cString: sqlite3_errmsg(handle)) + (reason ?? "")
        var isOutsideSandbox = false
        if systemError == .EPERM, let path = sqlite3_db_filename(handle, "main"), path.pointee != 0 {
            isOutsideSandbox = !DatabasePath.isInWritableFolder(String(cString: path))
        }
        return SQLiteError(code: code, systemError: systemError)
            .explained(by: message, in: name, isOutsideSandbox: isOutsideSandbox)
    }

    private static func callbacks(at address: UnsafeMutableRawPointer?) -> CallbackState? {
        address.map { Unmanaged<CallbackState>.fromOpaque($0).takeUnretainedValue() }
    }

    private func filePointer(of schema: String) -> VFSMethods.Handle? {
        var pointer: VFSMethods.Handle?
        sqlite3_file_control(handle, schema, SQLITE_FCNTL_FILE_POINTER, &pointer)
        return pointer?.pointee.pMethods == nil ? nil : pointer
    }
}
