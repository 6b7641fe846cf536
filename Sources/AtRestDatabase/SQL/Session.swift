import AtRestCore
import Foundation

/// An open connection that any thread can close between two calls into SQLite, whatever the app's code is doing.
///
/// Unchecked: the lock guards the statements and the depth.
final class Session: @unchecked Sendable {
    let id = UUID()
    private let lock = NSRecursiveLock()
    private let lease: LockLease?
    private let isSupervised: Bool
    private let interruption = Locked<Interruption?>(nil)
    private var statements: StatementCache?
    /// Above one inside a function that the SQL calls.
    private var depth: Int = 0

    init(_ connection: Connection, supervisor: (any Supervisor)?) {
        statements = StatementCache(connection)
        lease = connection.mainFile?.lease
        isSupervised = supervisor != nil
        supervisor?.register(self) { $0.end(because: $1) }
    }

    var hasEnded: Bool { interruption.withValue { $0 != nil } }

    /// Nothing that refers to the connection may be kept from `body`, except weakly.
    func call<Result>(_ body: (StatementCache) throws -> Result) throws -> Result {
        lock.lock()
        depth += 1
        defer {
            depth -= 1
            if depth == 0, isSupervised, hasEnded { statements = nil }
            lock.unlock()
        }
        if isSupervised, let interruption = interruption.withValue({ $0 }) { throw interruption.error }
        guard let statements else { throw AtRestError(.invalidArgument, "the database has been closed") }
        return try body(statements)
    }

    func close() { lock.withLock { statements = nil } }

    /// Returns false while a call is under way, which then closes the connection as it returns.
    private func end(because reason: Interruption) -> Bool {
        interruption.withValue { $0 = $0 ?? reason }
        lease?.interrupt(because: reason)
        guard lock.try() else { return false }
        defer { lock.unlock() }
        if depth == 0 { statements = nil }
        return depth == 0
    }
}
