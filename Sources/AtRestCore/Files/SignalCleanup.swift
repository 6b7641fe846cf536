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

    private static let capacity: Int = 16
    private static let lock: NSLock = NSLock()
    // Plain C strings, because a signal handler may neither lock nor allocate.
    private nonisolated(unsafe) static var slots: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?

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

    static func register(_ path: String) -> Registration? {
        guard let slots else { return nil }
        return lock.withLock {
            guard let slot = (0..<capacity).first(where: { slots[$0] == nil }) else { return nil }
            slots[slot] = strdup(path)
            return Registration(slot: slot)
        }
    }
}
