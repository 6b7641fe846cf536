internal import AtRestCSQLite
import AtRestCore
import Foundation

/// The locks and keys of one connection, which are only on loan: its supervisor can take them back from any thread.
///
/// Taking locks from under SQLite is safe where it looks like a crash: the connection is refused every read, write and
/// deletion until it has let go by itself, and whoever comes next rolls the journal back. A WAL's writer is the
/// exception, since it changes shared memory without asking the VFS. It is only refused, and has to end by itself.
///
/// Unchecked: the mutex guards all state, and the files' too.
final class LockLease: @unchecked Sendable {
    private let mutex = NSRecursiveLock()
    private let supervisor: any Supervisor
    private var file: MainFile?
    private var connection: OpaquePointer?
    private var isOurs: Bool = false

    // What SQLite believes that it holds.
    private var level: Int32 = SQLITE_LOCK_NONE
    private var readSlots: Set<Int32> = []
    private var writeSlots: Set<Int32> = []
    private var revocation: Interruption?
    private var lastInterruption: Interruption?
    private var wasInterrupted: Bool = false
    private var hasCommitted: Bool = false

    init(for file: MainFile, supervisor: any Supervisor) {
        self.file = file
        self.supervisor = supervisor
        supervisor.register(self) { $0.takeBack(because: $1) }
    }

    /// Why a statement was last interrupted.
    var refusal: AtRestError? { mutex.withLock { (lastInterruption ?? supervisor.interruption)?.error } }

    /// The connection's statements can then be interrupted. It is open for as long as its file is.
    func attach(_ connection: OpaquePointer, isOurs: Bool) {
        mutex.withLock {
            self.connection = connection
            self.isOurs = isOurs
        }
    }

    func interrupt(because interruption: Interruption) {
        mutex.withLock {
            lastInterruption = interruption
            wasInterrupted = true
            connection.map(sqlite3_interrupt)
        }
    }

    func end() {
        mutex.withLock {
            file = nil
            connection = nil
        }
    }

    /// For what is never refused.
    func excludingTheSupervisor<Result>(_ body: () throws -> Result) rethrows -> Result { try mutex.withLock(body) }

    func permitting<Result>(_ body: () throws -> Result) throws -> Result {
        try mutex.withLock {
            if let interruption = revocation ?? supervisor.interruption { throw interruption.error }
            return try body()
        }
    }

    func deleteSideFile(_ delete: () throws -> Int32) throws -> Int32 {
        try permitting {
            try file?.requireName()
            hasCommitted = true
            return try delete()
        }
    }

    /// SQLite shortens a database after the commit. Failing that would deny a commit, and skipping it only wastes space.
    func truncate(_ body: () throws -> Void) throws {
        try mutex.withLock {
            if !hasCommitted || (revocation ?? supervisor.interruption) == nil { try permitting(body) }
        }
    }

    func lock(to newLevel: Int32, _ forward: () -> Int32) throws -> Int32 {
        try acquiring(isFirst: level == SQLITE_LOCK_NONE, forward) { level = max(level, newLevel) }
    }

    func unlock(to newLevel: Int32, _ forward: () -> Int32) -> Int32 {
        mutex.withLock {
            let wasTaken = revocation != nil && readSlots.isEmpty
            level = min(level, newLevel)
            if level == SQLITE_LOCK_NONE { revocation = nil }
            return wasTaken ? SQLITE_OK : forward()
        }
    }

    func changeWALLock(slot: Int32, flags: Int32, _ forward: () -> Int32) throws -> Int32 {
        try mutex.withLock {
            guard flags & SQLITE_SHM_UNLOCK != 0 else {
                return try acquiring(isFirst: readSlots.isEmpty && writeSlots.isEmpty, forward) {
                    if flags & SQLITE_SHM_SHARED != 0 { readSlots.insert(slot) } else { writeSlots.insert(slot) }
                }
            }
            if flags & SQLITE_SHM_SHARED != 0 { readSlots.remove(slot) } else { writeSlots.remove(slot) }
            guard revocation != nil else { return forward() }
            if readSlots.isEmpty { revocation = nil }
            return SQLITE_OK
        }
    }

    private func acquiring(isFirst: Bool, _ forward: () -> Int32, record: () -> Void) throws -> Int32 {
        try permitting {
            if isFirst {
                try supervisor.admit()
                try file?.requireName()
                wasInterrupted = false
            }
            hasCommitted = false
            let code = forward()
            if code == SQLITE_OK { record() }
            // A failed try at an exclusive lock leaves the pending one.
            if code == SQLITE_BUSY, level >= SQLITE_LOCK_RESERVED { level = max(level, SQLITE_LOCK_PENDING) }
            return code
        }
    }

    private func takeBack(because interruption: Interruption) -> Bool {
        mutex.withLock {
            guard let file else { return true }
            if interruption.withdrawsKeys { file.codec?.forgetKeys() }
            // In WAL mode even an idle connection holds locks. Ours are about to be closed, which is worth waiting for.
            let isDone = !isOurs || file.wal == nil || interruption.withdrawsKeys
            guard level != SQLITE_LOCK_NONE, revocation == nil else { return level == SQLITE_LOCK_NONE || isDone }
            // Only once, so as not to hit the ROLLBACK that follows.
            if !wasInterrupted { interrupt(because: interruption) }
            let raw = file.raw
            guard file.wal != nil else {
                revocation = interruption
                return raw.methods.xUnlock(raw.pointer, SQLITE_LOCK_NONE) == SQLITE_OK
            }
            guard writeSlots.isEmpty, level == SQLITE_LOCK_SHARED else { return interruption.withdrawsKeys }
            for slot in readSlots {
                revocation = interruption
                _ = raw.methods.xShmLock(raw.pointer, slot, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_SHARED)
            }
            return isDone
        }
    }
}
