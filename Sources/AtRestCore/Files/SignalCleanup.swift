import Foundation

/// The temporary files that a command must remove when a signal ends it. Unused unless the command enables it.
package enum SignalCleanup {
    /// Keeps a path listed for as long as it lives.
    final class Registration {
        private let slot: Int

        fileprivate init(slot: Int) { self.slot = slot }

        deinit {
            // The string is left allocated, because a handler on another thread may be reading it.
            lock.withLock { slots?[slot] = nil }
        }
    }

    /// While one lives, the first signal only cancels the work. It is raised again when that has been cleared away.
    package final class Postponement {
        package init() {
            if slots != nil { lock.withLock { postponements += 1 } }
        }

        deinit {
            guard slots != nil else { return }
            lock.withLock { postponements -= 1 }
            if postponements == 0, postponedSignal != 0 { raise(postponedSignal) }
        }
    }

    private static let capacity: Int = 16
    private static let lock = NSLock()
    // Plain C strings, because a signal handler may neither lock nor allocate.
    private nonisolated(unsafe) static var slots: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?
    private nonisolated(unsafe) static var postponements: sig_atomic_t = 0
    private nonisolated(unsafe) static var postponedSignal: sig_atomic_t = 0

    /// Call once, before any thread starts.
    package static func enable() {
        slots = .allocate(capacity: capacity)
        slots?.initialize(repeating: nil, count: capacity)
    }

    /// Safe in a signal handler.
    package static func removeFiles() {
        guard let slots else { return }
        var slot = 0
        while slot < capacity {
            if let path = slots[slot] { unlink(path) }
            slot += 1
        }
    }

    /// Safe in a signal handler. Returns false when the process should end now.
    package static func postpone(_ signal: Int32) -> Bool {
        guard postponements > 0, postponedSignal == 0 else { return false }
        postponedSignal = signal
        return true
    }

    /// Throws `cancelled` while a signal is waiting.
    package static func checkForSignal() throws {
        if postponedSignal != 0 { throw Job.cancellation }
    }

    static func register(_ path: String) -> Registration? {
        guard let slots else { return nil }
        return lock.withLock {
            guard let slot = (0..<capacity).first(where: { slots[$0] == nil }) else { return nil }
            slots[slot] = strdup(path)
            return Registration(slot: slot)
        }
    }
}
