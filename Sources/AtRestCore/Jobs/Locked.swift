import Foundation

/// A value behind a lock. The standard library's `Mutex` needs iOS 18.
@usableFromInline
package final class Locked<Value>: @unchecked Sendable {
    @usableFromInline let lock = NSLock()
    @usableFromInline var value: Value

    package init(_ value: Value) {
        self.value = value
    }

    @inlinable
    package func withValue<Result>(_ body: (inout Value) throws -> Result) rethrows -> Result {
        lock.lock()
        defer { lock.unlock() }
        return try body(&value)
    }

    /// Does nothing when someone, perhaps this very thread, is using the value.
    package func withValueIfFree(_ body: (inout Value) -> Void) {
        guard lock.try() else { return }
        defer { lock.unlock() }
        body(&value)
    }
}
