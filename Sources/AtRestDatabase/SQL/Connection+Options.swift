import AtRestCore
import Foundation

extension Connection {
    /// As this SQLite was built.
    private static let usualCacheSize: Int64? = try? Connection.scratch().integer("PRAGMA cache_size")

    /// Readies a connection that has just been opened.
    func apply(_ options: DatabaseOptions) throws {
        if options.enforcesForeignKeys { try execute("PRAGMA foreign_keys = ON") }
        try options.configure?(handle)
        try makeCommitsDurable()
    }

    /// Each miss costs a decryption, so a larger cache than SQLite's own pays.
    func limitCache(toKiB size: Int?) throws {
        guard let size, try integer("PRAGMA cache_size") == Self.usualCacheSize else { return }
        try execute("PRAGMA cache_size = -\(size)")
    }

    /// SQLite does not wait for a lock here, since it asks for that in the middle of a read.
    func switchToWAL(if options: DatabaseOptions) throws {
        guard options.usesWAL, !isReadOnly else { return }
        let deadline = ContinuousClock.now + min(options.busyTimeout, .seconds(Int32.max))
        while true {
            do {
                return try execute("PRAGMA main.journal_mode = WAL")
            } catch let error as AtRestError where error.code == .busy && .now < deadline {
                Thread.sleep(forTimeInterval: 0.002)
            }
        }
    }
}
