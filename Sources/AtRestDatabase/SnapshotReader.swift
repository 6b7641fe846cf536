import AtRestCore
import Foundation

/// Reads the last commit of a native database without any lock, so that it waits for no writer and holds none up.
///
/// It needs `journal_mode = DELETE`, and writers with `cache_spill = OFF`. They touch the database only once their
/// journal is complete, and write page 1 first, under a new nonce. So a read was consistent if that nonce has not
/// changed since, or if the journal that it took the overwritten pages from is still there.
package final class SnapshotReader: Sendable {
    private final class Snapshot {
        let session: Session
        private let stamp = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
        private let latest = ByteBuffer(count: AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize)
        private let stampOffset: Int64
        private weak var file: MainFile?

        init(of database: DatabaseFile) throws {
            let connection = try Connection(
                path: database.path, keys: database.keys, options: database.options, takesLocks: false)
            guard let file = connection.mainFile, let codec = file.codec else { throw database.isEmpty }
            self.file = file
            stampOffset = Int64(codec.pageSize - codec.reserve)
            _ = try file.raw.read(into: stamp, at: stampOffset)
            file.overwritten = try OverwrittenPages(databasePath: database.path)
            // It fills only as it is used, and then holds the interior pages of a catalog of 100,000 files.
            try connection.execute("PRAGMA cache_size = -3000")
            session = Session(connection)
        }

        func isCurrent() throws -> Bool {
            try session.call { _ in
                if let overwritten = file?.overwritten { return try overwritten.isCurrent() }
                return try file?.raw.read(into: latest, at: stampOffset) == latest.count
                    && latest.hasSameBytes(as: stamp)
            }
        }
    }

    private static let mostIdle: Int = 4

    private let database: DatabaseFile
    private let idle = Locked<[Snapshot]>([])

    package init(_ database: DatabaseFile) {
        self.database = database
    }

    /// Nil when that did not work out, for whatever reason. An ordinary transaction then gets the answer or the error.
    package func rows(_ sql: String, _ arguments: [(any SQLValueConvertible)?]) -> [SQLRow]? {
        for _ in 0..<4 {
            guard let snapshot = idle.withValue({ $0.popLast() }) ?? (try? Snapshot(of: database)) else { continue }
            guard let rows = try? snapshot.session.call({ try $0.allRows(sql, arguments) }),
                (try? snapshot.isCurrent()) == true
            else {
                // The others are as old.
                _ = idle.withValue { exchange(&$0, with: []) }
                continue
            }
            idle.withValue { if $0.count < Self.mostIdle { $0.append(snapshot) } }
            return rows
        }
        return nil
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
}
