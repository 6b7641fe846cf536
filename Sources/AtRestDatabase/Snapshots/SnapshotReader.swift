import AtRestCore
import Foundation

/// Reads the last commit of a native database without any lock, so that it waits for no writer and holds none up.
///
/// It needs `journal_mode = DELETE`, and writers from `withoutSpilling()`. They overwrite a page only once it is in a
/// finished part of their journal, and write page 1 first, under a new nonce. So a read was consistent if that nonce has
/// not changed since, or if the journal that it took the overwritten pages from is still there, and no longer.
package final class SnapshotReader: Sendable {
    private static let mostIdle: Int = 4
    private static let mostTries: Int = 8
    /// A read that takes this long is likely to be overtaken by a commit again.
    private static let longestTrying: Duration = .milliseconds(20)

    private let database: DatabaseFile
    private let idle = Locked<[Snapshot]>([])
    /// Only for `changeCounter()`, which reads no page.
    private let counterSession = Locked<Session?>(nil)

    package init(_ database: DatabaseFile) {
        self.database = database
    }

    /// What `body` makes of the last commit. It may be called again, and on a state that is not consistent.
    ///
    /// Nil when that did not work out, for whatever reason. An ordinary transaction then gets the answer or the error.
    package func read<Result>(_ body: (Snapshot) throws -> Result) -> Result? {
        var snapshot = idle.withValue { $0.popLast() }
        var deadline: ContinuousClock.Instant?
        for attempt in 1...Self.mostTries {
            if snapshot == nil { snapshot = try? Snapshot(of: database) }
            if let snapshot, let result = try? snapshot.readIfCurrent(body) {
                idle.withValue { if $0.count < Self.mostIdle { $0.append(snapshot) } }
                return result
            }
            if (try? snapshot?.catchUp()) != true { snapshot = nil }
            if attempt == 1 { deadline = .now + Self.longestTrying }
            if let deadline, .now > deadline { break }
        }
        return nil
    }

    /// A number that every commit changes. It may be that of a commit which is under way, and then rolled back.
    package func changeCounter() throws -> UInt32? {
        if let counter = try? counterSession.withValue({ $0 })?.call({ try $0.changeCounter() }) { return counter }
        let session = Session(try database.connectWithoutLocks(), supervisor: database.options.supervisor)
        // The old one is closed outside the lock.
        _ = counterSession.withValue { exchange(&$0, with: session) }
        return try session.call { try $0.changeCounter() }
    }
}

extension SQLTransaction {
    /// For a writer from `withoutSpilling()`: keeps only a few megabytes of this transaction's pages in memory.
    ///
    /// Call `stopSpilling()` before the transaction ends.
    package func startSpilling() throws {
        try session.call { statements in
            let connection = statements.connection
            // This puts page 1 in the journal, so that it can be overwritten before any other.
            try connection.execute("PRAGMA user_version = \(connection.integer("PRAGMA user_version"))")
            connection.mainFile?.writesFirstPageFirst = true
            try connection.spill(beyond: 1001)
        }
    }

    package func stopSpilling() throws { try session.call { try $0.connection.spill(beyond: nil) } }
}

extension Connection {
    /// Nil for never. Unlike `OFF`, a number takes effect inside a transaction. One whose low byte is zero means `OFF`.
    func spill(beyond pageCount: Int?) throws { try execute("PRAGMA cache_spill = \(pageCount ?? 1_000_000_001)") }
}

extension DatabaseFile {
    /// For a writer that a `SnapshotReader` can read beside. It holds each transaction's pages in memory.
    package func withoutSpilling(busyTimeout: Duration? = nil) -> DatabaseFile {
        var options = options
        options.spillsCache = false
        options.cacheKiB = nil
        options.busyTimeout = busyTimeout ?? options.busyTimeout
        return DatabaseFile(path: path, keys: keys, options: options)
    }

    func connectWithoutLocks() throws -> Connection {
        try Connection(path: path, keys: keys, options: options, takesLocks: false)
    }
}
