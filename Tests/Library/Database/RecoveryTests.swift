import AtRest
import Foundation
import Testing

@Suite struct RecoveryTests {
    let scratch: Scratch
    let count = "SELECT count(*), sum(length(body)) FROM t"

    init() throws { scratch = try Scratch() }

    /// Leaves "crashed" with 300 committed rows, in the middle of a transaction that has spilled.
    func crash(_ format: DatabaseFormat, mode: String) throws {
        let file = try scratch.database(format: format)
        try file.openOrCreate().close()
        let connection = try BareConnection(file)
        try connection.run("PRAGMA journal_mode = \(mode); PRAGMA cache_size = 5; \(fill(200))")
        // Overwrites its own spilled frames, so SQLite redoes their checksums.
        try connection.run(
            "BEGIN; \(fill(100)) UPDATE t SET body = upper(body); UPDATE t SET body = lower(body); COMMIT")
        try connection.run("BEGIN; UPDATE t SET body = body || 'uncommitted'; \(fill(900))")
        try scratch.snapshot(as: "crashed")
    }

    func expectRecovered() throws {
        #expect(try scratch.database("crashed").open().values(count) == [[.integer(300), .integer(90000)]])
        #expect(try scratch.database("crashed").verify().isIntact)
    }

    @Test(arguments: bothFormats, ["DELETE", "WAL"])
    func aWrongKeyOrPlainSQLiteComingFirstLosesNothing(format: DatabaseFormat, mode: String) throws {
        try crash(format, mode: mode)
        let before = try scratch.contents()
        #expect(before.keys.contains("crashed-" + (mode == "WAL" ? "wal" : "journal")))
        #expect(failure { try scratch.database("crashed", key: otherKey).open() }?.code == .wrongKey)
        #expect(try scratch.contents() == before)
        #expect(throws: BareConnection.Failure.self) { try BareConnection(scratch["crashed"].path).run(count) }
        try expectRecovered()
    }

    @Test(arguments: bothFormats, ["DELETE", "WAL"])
    func tornFirstPagesAreRestored(format: DatabaseFormat, mode: String) throws {
        try crash(format, mode: mode)
        try scratch.write("crashed", Data(count: 8192) + scratch.read("crashed").dropFirst(8192))
        #expect(failure { try scratch.database("crashed", key: otherKey).open() } != nil)
        try expectRecovered()
    }

    @Test(arguments: bothFormats)
    func aChangedJournalIsDamageAndAnUnfinishedRecordIsItsEnd(_ format: DatabaseFormat) throws {
        try crash(format, mode: "DELETE")
        let main = try scratch.read("crashed")
        let journal = try scratch.read("crashed-journal")
        try scratch.write("crashed-journal", journal.flipping(bit: 8 * (512 + 4 + 50)))
        #expect(failure { try scratch.database("crashed").open() }?.message.contains("in its journal") == true)

        try scratch.write("crashed", main)
        try scratch.write("crashed-journal", journal.flipping(bit: 8 * 17))
        #expect(failure { try scratch.database("crashed").open() }?.message.contains("for a larger file") == true)
        #expect(try scratch.read("crashed") == main)

        // The records of the first segment, with the database as it was before any was acted on.
        try scratch.write("crashed", main)
        try scratch.write("crashed-journal", journal)
        try expectRecovered()
        try scratch.write("crashed-journal", journal.prefix(512 + 4104 + 2000) + Data(count: 9000))
        try expectRecovered()
    }

    @Test(arguments: bothFormats)
    func aCrashInTheVeryFirstTransactionLeavesANewDatabase(_ format: DatabaseFormat) throws {
        let connection = try scratch.database(format: format).connect(creating: true)
        try connection.execute("PRAGMA cache_size = 5; BEGIN; \(fill(500))")
        try scratch.snapshot(as: "crashed")
        try #require(scratch.read("crashed").count > 4096)
        try scratch.database("crashed", format: format).openOrCreate().run(fill(300))
        try expectRecovered()
    }

    /// The journal has one flush, so a power cut can tear a record where SQLite's checksum does not look.
    @Test func aTornRecordWithTheRightChecksumIsNotPlayedBack() throws {
        try scratch.database().openOrCreate().run(fill(300))
        let hasCrashed = Locked(false)
        let system = FaultyFileSystem { [scratch] call, _ in
            guard call == "sqlite sync", hasCrashed.withValue({ !exchange(&$0, with: true) }) else { return }
            try scratch.snapshot(as: "crashed")
        }
        try system.run { try scratch.database().open().run("UPDATE t SET body = 'changed'") }
        try #require(try scratch.read("crashed-journal").starts(with: [0xD9, 0xD5]))
        try scratch.flip("crashed-journal", at: 512 + 4104 + 4 + 1000)
        try expectRecovered()
    }

    @Test func aCommitAfterASpilledSavepointWasRolledBackSurvives() throws {
        let file = try scratch.database()
        try file.openOrCreate().run("PRAGMA journal_mode = WAL; \(fill(1))")
        let connection = try BareConnection(file)
        try connection.run(
            "PRAGMA cache_size = 5; BEGIN; SAVEPOINT s; \(fill(200)) UPDATE t SET body = 1 WHERE id > 99")
        try connection.run("\(fill(200)) ROLLBACK TO s; \(fill(299)) COMMIT")
        try scratch.snapshot(as: "crashed")
        try expectRecovered()
    }

    @Test func rolledBackFramesNeverLandOnAnotherWritersCommit() throws {
        let file = try scratch.database()
        try file.openOrCreate().run("PRAGMA journal_mode = WAL; \(fill(200))")
        let first = try BareConnection(file)
        let second = try BareConnection(file)
        try first.run("PRAGMA cache_size = 5; BEGIN; \(fill(200)) ROLLBACK")
        try second.run(fill(100))
        #expect(try first.run(count) == ["300|90000"])
        try scratch.snapshot(as: "crashed")
        try expectRecovered()
    }

    @Test(arguments: bothFormats, ["DELETE", "WAL"])
    func aFailureAtAnyCallKeepsTheOldStateOrTheNew(format: DatabaseFormat, mode: String) throws {
        try scratch.database("start", format: format).openOrCreate().run("PRAGMA journal_mode = \(mode); \(fill(100))")
        for failing in 0... {
            try scratch.snapshot(of: "start", as: "db")
            let system = FaultyFileSystem { call, number in
                if number == failing { throw POSIXError(number % 2 == 0 ? .ENOSPC : .EIO) }
            }
            let error = failure {
                try system.run {
                    let database = try scratch.database().open()
                    try database.run("PRAGMA cache_size = 5; PRAGMA synchronous = NORMAL")
                    try database.write { try $0.execute("UPDATE t SET body = body || 'x'; \(fill(50))") }
                }
            }
            #expect(error == nil || error?.code == .io, "\(failing): \(String(describing: error))")
            let state = try scratch.database().open().values(count)
            let old = [[SQLValue.integer(100), .integer(30000)]]
            let new = [[SQLValue.integer(150), .integer(45100)]]
            #expect(state == new || (error != nil && state == old), "\(failing)")
            #expect(try scratch.database().verify().isIntact)
            if failing >= system.calls.count { break }
        }
    }

    /// A kill before the first sync leaves a journal that is not hot, and the next transaction writes over its start.
    @Test func aRollbackIgnoresTheRestOfAnOldJournal() throws {
        let file = try scratch.database()
        let database = try file.openOrCreate()
        try database.run("CREATE TABLE t(x); INSERT INTO t VALUES (1)")
        try scratch.write("db-journal", Data(count: 512) + Data(repeating: 1, count: 40_000))
        try database.run("BEGIN; UPDATE t SET x = 2; ROLLBACK")
        #expect(try database.values("SELECT x FROM t") == [[.integer(1)]])
        #expect(file.lastError == nil)
    }
}
