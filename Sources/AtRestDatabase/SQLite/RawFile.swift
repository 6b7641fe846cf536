internal import AtRestCSQLite
import AtRestCore
import Foundation

/// A file of SQLite's own Unix VFS, which does the locking and the system calls beneath ours.
final class RawFile {
    enum Lock {
        /// It keeps other writers out.
        case reserved
        case exclusive
    }

    let pointer: UnsafeMutablePointer<sqlite3_file>
    /// SQLite's tables of methods are static.
    private let table: UnsafePointer<sqlite3_io_methods>
    private let system: any FileSystem = Files.system
    private let isOwned: Bool

    /// `name` must outlive the file, as SQLite's names do.
    init(name: UnsafePointer<CChar>?, flags: Int32, resultingFlags: UnsafeMutablePointer<Int32>?) throws {
        guard let vfs = sqlite3_vfs_find(UnixVFS.name), let memory = calloc(1, Int(vfs.pointee.szOsFile)) else {
            throw SQLiteError.failure(SQLITE_NOMEM)
        }
        let file = memory.assumingMemoryBound(to: sqlite3_file.self)
        let code = UnixVFS.open?(vfs, name, file, flags, resultingFlags) ?? SQLITE_CANTOPEN
        guard code == SQLITE_OK, let table = file.pointee.pMethods else {
            _ = file.pointee.pMethods?.pointee.xClose(file)
            free(memory)
            throw SQLiteError.failure(code)
        }
        pointer = file
        self.table = table
        isOwned = true
    }

    /// A file that a connection keeps open.
    init(borrowing file: UnsafeMutablePointer<sqlite3_file>) {
        pointer = file
        table = file.pointee.pMethods
        isOwned = false
    }

    var methods: sqlite3_io_methods { table.pointee }

    deinit {
        guard isOwned else { return }
        _ = methods.xClose(pointer)
        free(pointer)
    }

    /// Returns how much there was to read. The rest of the buffer is zeroed.
    func read(into buffer: ByteBuffer, at offset: Int64) throws -> Int {
        try stage(.read, failingWith: SQLiteError.readFailed)
        let code = buffer.withPointer { methods.xRead(pointer, $0, Int32(buffer.count), offset) }
        guard code == SQLiteError.shortRead else {
            try SQLiteError.check(code == SQLiteError.deviceFailed ? SQLiteError.readFailed : code)
            return buffer.count
        }
        return Int(max(0, min(try size() - offset, Int64(buffer.count - 1))))
    }

    func bytes(at offset: Int64, count: Int) throws -> ByteBuffer {
        let buffer = ByteBuffer(count: count)
        return buffer.prefix(try read(into: buffer, at: offset))
    }

    /// Its four bytes are among those that a native database keeps in the clear, so this costs one small read.
    func changeCounter() throws -> UInt32? {
        var counter: UInt32 = 0
        let count = try withUnsafeMutableBytes(of: &counter) { try read(into: ByteBuffer(borrowing: $0), at: 24) }
        return count == 4 ? UInt32(bigEndian: counter) : nil
    }

    func write(_ buffer: ByteBuffer, at offset: Int64) throws {
        // The Unix VFS takes less than 128 KiB in one call.
        for start in stride(from: 0, to: buffer.count, by: 0x1FFFF) {
            let part = buffer.dropFirst(start).prefix(0x1FFFF)
            try stage(.write, failingWith: SQLiteError.writeFailed)
            try SQLiteError.check(
                part.withPointer { methods.xWrite(pointer, $0, Int32(part.count), offset + Int64(start)) })
        }
    }

    func truncate(to size: Int64) throws {
        try stage(.truncate, failingWith: SQLiteError.truncateFailed)
        try SQLiteError.check(methods.xTruncate(pointer, size))
    }

    func sync(flags: Int32) throws {
        try stage(.sync, failingWith: SQLiteError.syncFailed)
        try SQLiteError.check(methods.xSync(pointer, flags))
    }

    /// For a flush that only has to come before the journal's end, which is flushed in full.
    func barrier(flags: Int32, through journal: JournalKeeper) throws {
        guard system.hasCheapBarriers else { return try sync(flags: flags) }
        // SQLite keeps its descriptor to itself. But a barrier on any file also covers what has been synced before it.
        try stage(.syncToDrive, failingWith: SQLiteError.syncFailed)
        try SQLiteError.check(methods.xSync(pointer, SQLITE_SYNC_NORMAL))
        try journal.barrier()
    }

    func size() throws -> Int64 {
        var size: sqlite3_int64 = 0
        try SQLiteError.check(methods.xFileSize(pointer, &size))
        return size
    }

    /// Whether its path no longer leads to it.
    var hasMoved: Bool {
        var answer: Int32 = 0
        return methods.xFileControl(pointer, SQLITE_FCNTL_HAS_MOVED, &answer) == SQLITE_OK && answer != 0
    }

    /// Returns false when another connection's lock is in the way. Closing the file releases it.
    func lock(upTo highest: Lock) throws -> Bool {
        for level in [SQLITE_LOCK_SHARED, SQLITE_LOCK_RESERVED] + (highest == .exclusive ? [SQLITE_LOCK_EXCLUSIVE] : [])
        {
            let code = methods.xLock(pointer, level)
            if code == SQLITE_BUSY { return false }
            try SQLiteError.check(code)
        }
        return true
    }

    private func stage(_ call: SQLiteCall, failingWith code: Int32) throws {
        do {
            try system.willCallSQLite(call)
        } catch let error as POSIXError {
            throw SQLiteError.failure(error.code == .ENOSPC && call == .write ? SQLITE_FULL : code)
        }
    }
}
