import AtRestCore
internal import CSQLite
import Foundation

/// SQLite's file methods, each forwarded to a `VFSFile`.
enum VFSMethods {
    typealias Handle = UnsafeMutablePointer<sqlite3_file>

    /// A `sqlite3_file`, and then a reference to our object.
    static let fileSize: Int = MemoryLayout<sqlite3_file>.stride + MemoryLayout<Unmanaged<VFSFile>>.stride

    static func attach(_ file: VFSFile, to handle: Handle) {
        slot(of: handle).initialize(to: .passRetained(file))
        handle.pointee.pMethods = table
    }

    /// Nil for a file of another VFS.
    static func file(at handle: Handle?) -> VFSFile? {
        guard let handle, handle.pointee.pMethods == table else { return nil }
        return slot(of: handle).pointee.takeUnretainedValue()
    }

    private static func slot(of handle: Handle) -> UnsafeMutablePointer<Unmanaged<VFSFile>> {
        UnsafeMutableRawPointer(handle + 1).assumingMemoryBound(to: Unmanaged<VFSFile>.self)
    }

    private static func with(_ handle: Handle?, _ body: (VFSFile) throws -> Void) -> Int32 {
        guard let file = file(at: handle) else { return SQLITE_MISUSE }
        do {
            try body(file)
            return SQLITE_OK
        } catch {
            return VFS.code(for: error, keys: file.keys)
        }
    }

    private static func forward(_ handle: Handle?, _ call: (sqlite3_io_methods, Handle) -> Int32) -> Int32 {
        guard let raw = file(at: handle)?.raw else { return SQLITE_MISUSE }
        return call(raw.methods, raw.pointer)
    }

    private static func buffer(_ start: UnsafeRawPointer?, _ count: Int32) -> ByteBuffer {
        ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(start: .init(mutating: start), count: Int(count)))
    }

    // Written once, and only read afterwards.
    private nonisolated(unsafe) static let table: UnsafePointer<sqlite3_io_methods> = {
        var methods = sqlite3_io_methods()
        // Version 3 would let SQLite map the file, and so read around us.
        methods.iVersion = 2
        addDataMethods(to: &methods)
        addLockMethods(to: &methods)
        let table = UnsafeMutablePointer<sqlite3_io_methods>.allocate(capacity: 1)
        table.initialize(to: methods)
        return UnsafePointer(table)
    }()

    private static func addDataMethods(to methods: inout sqlite3_io_methods) {
        methods.xClose = { handle in
            if let handle { VFSMethods.slot(of: handle).pointee.release() }
            return SQLITE_OK
        }
        methods.xRead = { handle, start, count, offset in
            VFSMethods.with(handle) { try $0.read(into: VFSMethods.buffer(start, count), at: offset) }
        }
        methods.xWrite = { handle, start, count, offset in
            VFSMethods.with(handle) { try $0.write(VFSMethods.buffer(start, count), at: offset) }
        }
        methods.xTruncate = { handle, size in VFSMethods.with(handle) { try $0.truncate(to: size) } }
        methods.xSync = { handle, flags in VFSMethods.with(handle) { try $0.sync(flags: flags) } }
        methods.xFileSize = { handle, size in VFSMethods.with(handle) { size?.pointee = try $0.size() } }
        methods.xFileControl = { VFSMethods.control($0, operation: $1, argument: $2) }
        methods.xSectorSize = { VFSMethods.forward($0) { $0.xSectorSize($1) } }
        methods.xDeviceCharacteristics = { handle in
            // Claims of atomic writes and of reads within a page do not hold for sealed pages.
            let kept = SQLITE_IOCAP_POWERSAFE_OVERWRITE | SQLITE_IOCAP_UNDELETABLE_WHEN_OPEN | SQLITE_IOCAP_IMMUTABLE
            return VFSMethods.forward(handle) { $0.xDeviceCharacteristics($1) & kept }
        }
    }

    private static func addLockMethods(to methods: inout sqlite3_io_methods) {
        methods.xLock = { handle, level in
            let code = VFSMethods.forward(handle) { $0.xLock($1, level) }
            if code == SQLITE_OK {
                VFSMethods.file(at: handle)?.handle(.fileLock(allowsWriting: level > SQLITE_LOCK_SHARED))
            }
            return code
        }
        methods.xUnlock = { handle, level in
            VFSMethods.file(at: handle)?.handle(.fileLock(allowsWriting: false))
            return VFSMethods.forward(handle) { $0.xUnlock($1, level) }
        }
        methods.xCheckReservedLock = { handle, result in
            VFSMethods.forward(handle) { $0.xCheckReservedLock($1, result) }
        }
        methods.xShmMap = { handle, region, size, extend, memory in
            VFSMethods.forward(handle) { $0.xShmMap?($1, region, size, extend, memory) ?? SQLITE_CANTOPEN }
        }
        methods.xShmLock = { handle, slot, count, flags in
            let code = VFSMethods.forward(handle) { $0.xShmLock($1, slot, count, flags) }
            // Slot 0 is the WAL's write lock.
            let isHeld = code == SQLITE_OK && flags & SQLITE_SHM_LOCK != 0
            VFSMethods.file(at: handle)?.handle(slot == 0 ? .walWriteLock(isHeld: isHeld) : .locksChanged)
            return code
        }
        methods.xShmBarrier = { handle in
            if let raw = VFSMethods.file(at: handle)?.raw { raw.methods.xShmBarrier(raw.pointer) }
        }
        methods.xShmUnmap = { handle, deleting in VFSMethods.forward(handle) { $0.xShmUnmap($1, deleting) } }
    }

    private static func control(_ handle: Handle?, operation: Int32, argument: UnsafeMutableRawPointer?) -> Int32 {
        switch operation {
        case SQLITE_FCNTL_CKPT_START, SQLITE_FCNTL_CKPT_DONE:
            file(at: handle)?.handle(.checkpoint(isRunning: operation == SQLITE_FCNTL_CKPT_START))
        case SQLITE_FCNTL_COMMIT_PHASETWO:
            file(at: handle)?.handle(.committed)
        case SQLITE_FCNTL_CHUNK_SIZE, SQLITE_FCNTL_SIZE_HINT, SQLITE_FCNTL_MMAP_SIZE:
            // Growing a file in advance would add pages that are not sealed.
            return SQLITE_OK
        case SQLITE_FCNTL_PRAGMA:
            if let words = argument?.assumingMemoryBound(to: UnsafeMutablePointer<CChar>?.self), refuseKeyPragma(words)
            {
                return SQLITE_ERROR
            }
        default:
            break
        }
        return forward(handle) { $0.xFileControl($1, operation, argument) }
    }

    /// SQLite ignores pragmas that it does not know, so SQLCipher's `rekey` would seem to have worked.
    private static func refuseKeyPragma(_ words: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) -> Bool {
        guard let name = words[1].map({ String(cString: $0).lowercased() }),
            name.hasSuffix("key") || ["cipher_integrity_check", "cipher_migrate"].contains(name)
        else { return false }
        let message = "PRAGMA \(name) is SQLCipher's: AtRest has calls of its own to key, convert and check".utf8CString
        words[0] = sqlite3_malloc(Int32(message.count))?.assumingMemoryBound(to: CChar.self)
        for (index, character) in message.enumerated() { words[0]?[index] = character }
        return true
    }
}
