import AtRestCore
import Foundation

/// Reads the last commit of a native database without any lock, so that it waits for no writer and holds none up.
///
/// It needs `journal_mode = DELETE`, and writers with `cache_spill = OFF`. They touch the database only once their
/// journal is complete, and write page 1 first, under a new nonce. So a read was consistent if that nonce has not
/// changed since, or if the journal that it took the overwritten pages from is still there.
package final class SnapshotReader: Sendable {
    /// One state of the database, on a connection of its own.
    package final class Snapshot {
        /// A number that every commit changes, as it is in this state.
        package let counter: UInt32?

        private let session: Session
        private let stamp = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
        private let latest = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
        private let stampOffset: Int64
        private weak var file: MainFile?

        fileprivate init(of database: DatabaseFile) throws {
            let connection = try database.connectWithoutLocks()
            guard let file = connection.mainFile, let codec = file.codec else { throw database.isEmpty }
            self.file = file
            stampOffset = Int64(codec.pageSize - codec.reserve)
            _ = try file.raw.read(into: stamp, at: stampOffset)
            file.overwritten = try OverwrittenPages(databasePath: database.path)
            counter = try file.overwritten?.changeCounter() ?? file.raw.changeCounter()
            // It fills only as it is used, and then holds the interior pages of a catalog of 100,000 files.
            try connection.execute("PRAGMA cache_size = -3000")
            session = Session(connection, supervisor: database.options.supervisor)
        }

        /// The rows have no column names.
        package func forEachRow(
            _ sql: String, _ arguments: [(any SQLValueConvertible)?], _ body: (SQLRow) throws -> Void
        )
            throws
        {
            try session.call { try $0.forEachRow(sql, arguments, body) }
        }

        fileprivate func isCurrent() throws -> Bool {
            try session.call { _ in
                if let overwritten = file?.overwritten { return try overwritten.isCurrent() }
                return try file?.raw.read(into: latest, at: stampOffset) == latest.count
                    && latest.hasSameBytes(as: stamp)
            }
        }
    }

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
        var deadline: ContinuousClock.Instant?
        for attempt in 1...Self.mostTries {
            if let result = try? readOnce(body) { return result }
            // The others are as old.
            _ = idle.withValue { exchange(&$0, with: []) }
            if attempt == 1 { deadline = .now + Self.longestTrying }
            if let deadline, .now > deadline { break }
        }
        return nil
    }

    /// A number that every commit changes. It may be that of a commit which is under way, and then rolled back.
    package func changeCounter() throws -> UInt32? {
        var session = counterSession.withValue { $0 }
        if session?.hasEnded != false {
            session = Session(try database.connectWithoutLocks(), supervisor: database.options.supervisor)
            // The old one is closed outside the lock.
            _ = counterSession.withValue { exchange(&$0, with: session) }
        }
        return try session?.call { try $0.changeCounter() }
    }

    private func readOnce<Result>(_ body: (Snapshot) throws -> Result) throws -> Result? {
        let snapshot = try idle.withValue { $0.popLast() } ?? Snapshot(of: database)
        let result = try body(snapshot)
        guard try snapshot.isCurrent() else { return nil }
        idle.withValue { if $0.count < Self.mostIdle { $0.append(snapshot) } }
        return result
    }
}

extension DatabaseFile {
    /// For a writer that a `SnapshotReader` can read beside. It holds each transaction's pages in memory.
    package func withoutSpilling(busyTimeout: Duration? = nil) -> DatabaseFile {
        var options = options
        options.spillsCache = false
        options.busyTimeout = busyTimeout ?? options.busyTimeout
        return DatabaseFile(path: path, keys: keys, options: options)
    }

    fileprivate func connectWithoutLocks() throws -> Connection {
        try Connection(path: path, keys: keys, options: options, takesLocks: false)
    }
}
