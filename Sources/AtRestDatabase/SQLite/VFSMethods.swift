internal import AtRestCSQLite
import AtRestCore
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

    /// `body` returns SQLite's code.
    private static func with(_ handle: Handle?, _ body: (VFSFile) throws -> Int32) -> Int32 {
        guard let file = file(at: handle) else { return SQLITE_MISUSE }
        do {
            return try body(file)
        } catch {
            return VFS.code(for: error, keys: file.keys)
        }
    }

    /// For reads and writes, which a supervisor may refuse.
    private static func permitted(_ handle: Handle?, _ body: (VFSFile) throws -> Void) -> Int32 {
        with(handle) { file in
            try file.ifPermitted { try body(file) }
            return SQLITE_OK
        }
    }

    /// For calls that are never refused, but touch what a supervisor may take back meanwhile.
    private static func guarded(_ handle: Handle?, _ body: (VFSFile) throws -> Int32) -> Int32 {
        with(handle) { file in try file.lease?.excludingTheSupervisor { try body(file) } ?? body(file) }
    }

    /// A lock that is refused during a suspension is an interruption, which apps already expect then, and no I/O error.
    private static func locking(_ handle: Handle?, _ body: (VFSFile) throws -> Int32) -> Int32 {
        guarded(handle) { file in
            do {
                return try body(file)
            } catch let error as AtRestError where error.code == .suspended {
                return VFS.code(for: error, keys: file.keys, as: SQLITE_INTERRUPT)
            }
        }
    }

    private static func forward(_ handle: Handle?, _ call: (sqlite3_io_methods, Handle) -> Int32) -> Int32 {
        guarded(handle) { call($0.raw.methods, $0.raw.pointer) }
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
            guard let handle, VFSMethods.file(at: handle) != nil else { return SQLITE_OK }
            let isDatabase = VFSMethods.file(at: handle) is MainFile
            if let main = VFSMethods.file(at: handle) as? MainFile {
                main.lease?.end()
                SideFileOwners.remove(main)
                main.willClose()
            }
            VFSMethods.slot(of: handle).pointee.release()
            if isDatabase { ParkedDescriptors.closeUnneeded() }
            return SQLITE_OK
        }
        methods.xRead = { handle, start, count, offset in
            VFSMethods.permitted(handle) { file in
                try file.checkHost()
                try file.read(into: VFSMethods.buffer(start, count), at: offset)
            }
        }
        methods.xWrite = { handle, start, count, offset in
            VFSMethods.permitted(handle) { try $0.write(VFSMethods.buffer(start, count), at: offset) }
        }
        methods.xTruncate = { handle, size in
            guard VFSMethods.file(at: handle) is MainFile else {
                return VFSMethods.permitted(handle) { try $0.truncate(to: size) }
            }
            return VFSMethods.with(handle) { file in
                try file.lease?.truncate { try file.truncate(to: size) } ?? file.truncate(to: size)
                return SQLITE_OK
            }
        }
        // Never refused, because it can come after the point of commit, and never waited for.
        methods.xSync = { handle, flags in
            VFSMethods.with(handle) {
                try $0.sync(flags: flags)
                return SQLITE_OK
            }
        }
        methods.xFileSize = { handle, size in
            VFSMethods.guarded(handle) {
                size?.pointee = try $0.size()
                return SQLITE_OK
            }
        }
        methods.xFileControl = { handle, operation, argument in
            // These run whole transactions, which a supervisor must be able to interrupt.
            if let control = AppleFileControl(rawValue: operation) {
                return VFSMethods.with(handle) { try control.perform(on: $0 as? MainFile, argument: argument) }
            }
            return VFSMethods.guarded(handle) { _ in
                VFSMethods.control(handle, operation: operation, argument: argument)
            }
        }
        methods.xSectorSize = { handle in VFSMethods.forward(handle) { $0.xSectorSize($1) } }
        methods.xDeviceCharacteristics = { handle in
            // Claims of atomic writes and of reads within a page do not hold for sealed pages.
            let kept = SQLITE_IOCAP_POWERSAFE_OVERWRITE | SQLITE_IOCAP_UNDELETABLE_WHEN_OPEN | SQLITE_IOCAP_IMMUTABLE
            return VFSMethods.forward(handle) { $0.xDeviceCharacteristics($1) & kept }
        }
    }

    private static func addLockMethods(to methods: inout sqlite3_io_methods) {
        methods.xLock = { handle, level in
            VFSMethods.locking(handle) { file in
                try file.checkHost()
                let lock = { file.raw.methods.xLock(file.raw.pointer, level) }
                let code = try file.lease?.lock(to: level, lock) ?? lock()
                if code == SQLITE_OK { file.handle(.fileLock(allowsWriting: level > SQLITE_LOCK_SHARED)) }
                return code
            }
        }
        methods.xUnlock = { handle, level in
            VFSMethods.guarded(handle) { file in
                file.handle(.fileLock(allowsWriting: false))
                let unlock = { file.raw.methods.xUnlock(file.raw.pointer, level) }
                return file.lease?.unlock(to: level, unlock) ?? unlock()
            }
        }
        methods.xCheckReservedLock = { handle, result in
            VFSMethods.forward(handle) { $0.xCheckReservedLock($1, result) }
        }
        methods.xShmMap = { handle, region, size, extend, memory in
            VFSMethods.locking(handle) { file in
                let map = {
                    file.raw.methods.xShmMap?(file.raw.pointer, region, size, extend, memory) ?? SQLITE_CANTOPEN
                }
                // The first region takes a lock. Later ones can come after the point of commit.
                guard region == 0 else { return map() }
                try (file as? MainFile)?.requireName()
                let code = try file.ifPermitted(map)
                if code == SQLITE_OK, let start = memory?.pointee {
                    (file as? MainFile)?.walIndex = VFSMethods.buffer(start, size)
                }
                return code
            }
        }
        methods.xShmLock = { handle, slot, count, flags in
            VFSMethods.locking(handle) { file in
                if flags & SQLITE_SHM_LOCK != 0 { try file.checkHost() }
                let change = { file.raw.methods.xShmLock(file.raw.pointer, slot, count, flags) }
                let code = try file.lease?.changeWALLock(slot: slot, flags: flags, change) ?? change()
                // Slot 0 is the WAL's write lock.
                let isHeld = code == SQLITE_OK && flags & SQLITE_SHM_LOCK != 0
                file.handle(slot == 0 ? .walWriteLock(isHeld: isHeld) : .locksChanged)
                return code
            }
        }
        methods.xShmBarrier = { handle in
            if let raw = VFSMethods.file(at: handle)?.raw { raw.methods.xShmBarrier(raw.pointer) }
        }
        methods.xShmUnmap = { handle, deleting in
            let main = VFSMethods.file(at: handle) as? MainFile
            main?.walIndex = nil
            let hasMoved = main?.raw.hasMoved == true
            return VFSMethods.forward(handle) { $0.xShmUnmap($1, hasMoved ? 0 : deleting) }
        }
    }

    private static func control(_ handle: Handle?, operation: Int32, argument: UnsafeMutableRawPointer?) -> Int32 {
        switch operation {
        case SQLITE_FCNTL_CKPT_START, SQLITE_FCNTL_CKPT_DONE:
            file(at: handle)?.handle(.checkpoint(isRunning: operation == SQLITE_FCNTL_CKPT_START))
        case SQLITE_FCNTL_COMMIT_PHASETWO:
            file(at: handle)?.handle(.committed)
        case SQLITE_FCNTL_PDB:
            guard let main = file(at: handle) as? MainFile, let argument else { break }
            if let foreign = main.foreign {
                foreign.found(at: argument, lease: main.lease)
            } else if main.codec != nil {
                // One that is still empty is the target of a conversion, and has no rows to give away.
                main.host = HostConnection(argument)
            }
        case SQLITE_FCNTL_CHUNK_SIZE, SQLITE_FCNTL_SIZE_HINT, SQLITE_FCNTL_MMAP_SIZE:
            // Growing a file in advance would add pages that are not sealed.
            return SQLITE_OK
        case SQLITE_FCNTL_PRAGMA:
            guard let words = argument?.assumingMemoryBound(to: UnsafeMutablePointer<CChar>?.self) else { break }
            if refuseKeyPragma(words) { return SQLITE_ERROR }
            if let main = file(at: handle) as? MainFile, let foreign = main.foreign {
                // SQLite must know of the room before it accepts a page size that is too small for it.
                foreign.requestReserve()
                // Ignored, as in WAL mode. The next VACUUM would otherwise try to change it, and fail.
                let setsPageSize = sqlite3_stricmp(words[1], "page_size") == 0 && words[2] != nil
                if setsPageSize, (try? main.raw.size()) != 0 { return SQLITE_OK }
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
