import AtRest
import AtRestCSQLite
import Foundation
import Testing

@testable import AtRestCore
@testable import AtRestDatabase

/// Where a database lies, who else is using it, and how its key was written.
@Suite struct PlaceTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func aPathThatIsTooLongForSQLiteSaysSo() throws {
        let folder = (0..<3).map { _ in String(repeating: "d", count: 180) }.joined(separator: "/")
        try scratch.database().openOrCreate().close()
        try Folders.make(scratch[folder].path)
        let far = try scratch.database(folder + "/db")
        expectRefusal(.limitExceeded, naming: "at most 504") { try far.openOrCreate() }
        expectRefusal(.limitExceeded, naming: "at most 504") { try scratch.database().convert(to: far) }
        expectRefusal(.limitExceeded, naming: "at most 504") {
            try Vault.create(at: scratch[folder + "/vault"], using: [.identity(.generate())])
        }
        #expect(try Folders.names(in: scratch[folder].path) == [])
        try scratch.write(folder + "/db", scratch.read("db"))
        expectRefusal(.limitExceeded, naming: "at most 504") { try far.open() }
    }

    @Test(arguments: [234, 235, 240, 247])
    func aLongNameIsConvertedInPlace(length: Int) throws {
        let name = String(repeating: "n", count: length)
        try BareConnection(scratch[name].path).run(fill(5))
        try DatabaseFile.plain(at: scratch[name]).convert(to: scratch.database(name))
        #expect(try scratch.database(name).open().values("SELECT count(*) FROM t") == [[.integer(5)]])
        #expect(try scratch.names() == [name])
    }

    @Test(arguments: ["DELETE", "WAL"])
    func nothingLosesItsNameWhileSQLiteHasItOpen(mode: String) throws {
        try BareConnection(scratch["db"].path).run("PRAGMA journal_mode = \(mode); \(fill(5))")
        let original = try #require(try Files.status(of: scratch["db"].path))
        let counts = Locked<[Int]>([])
        let system = FaultyFileSystem { call, _ in
            guard call == "rename" else { return }
            let open = (0..<4096).count { (try? POSIXFileSystem().status($0))?.isSameFile(as: original) == true }
            counts.withValue { $0.append(open) }
        }
        try system.run { try DatabaseFile.plain(at: scratch["db"]).convert(to: scratch.database()) }
        // Ours, which holds the lock.
        #expect(counts.withValue { $0 } == [1])
    }

    @Test(arguments: ["DELETE", "WAL"])
    func aCommitJustBeforeTheReplacementWins(mode: String) throws {
        let path = scratch["db"].path
        try BareConnection(path).run("PRAGMA journal_mode = \(mode); \(fill(5))")
        let system = FaultyFileSystem { call, _ in
            if call == "lock database" { try BareConnection(path).run("UPDATE t SET body = 'late' WHERE id = 5") }
        }
        expectRefusal(.busy, naming: "in use") {
            try system.run { try DatabaseFile.plain(atPath: path).convert(to: scratch.database()) }
        }
        #expect(try BareConnection(path).run("SELECT body FROM t WHERE id = 5") == ["late"])
    }

    @Test func verifyingRunsNoCheckpointAndStillReadsTheWAL() throws {
        try scratch.database().openOrCreate().run("PRAGMA journal_mode = WAL")
        let writer = try BareConnection(scratch.database())
        try writer.run("\(fill(200)) BEGIN IMMEDIATE")
        let size = try Files.status(of: scratch["db"].path)?.size
        #expect(try scratch.database().verify().isIntact)
        #expect(try Files.status(of: scratch["db"].path)?.size == size)
        // The first frame's page has been written again since, but a recovery would stop there.
        for offset in [500, try scratch.read("db-wal").count - 500] {
            try scratch.flip("db-wal", at: UInt64(offset))
            #expect(try !scratch.database().verify().isIntact)
            try scratch.flip("db-wal", at: UInt64(offset))
        }
    }

    @Test func emptyingTheWALCopiesNothingBesideAWriter() throws {
        let file = try scratch.database()
        try file.openOrCreate().run("PRAGMA journal_mode = WAL")
        let writer = try BareConnection(file)
        try writer.run("\(fill(200)) BEGIN IMMEDIATE")
        let other = try file.connect(creating: false)
        #expect(failure { try other.emptyWAL(waitingAtMost: .milliseconds(10)) }?.code == .busy)
        #expect(try Files.status(of: scratch["db"].path)?.size == 4096)
        try writer.run("COMMIT")
        try other.emptyWAL(waitingAtMost: .seconds(5))
        #expect(try scratch.read("db-wal").isEmpty)
    }

    @Test func aReadOnlyDatabaseRefusesWritesAndIsNeverCreated() throws {
        var options = DatabaseOptions()
        options.isReadOnly = true
        let file = try DatabaseFile(at: scratch["db"], key: testKey, options: options)
        #expect(failure { try file.openOrCreate() }?.code == .notFound)
        try scratch.database().openOrCreate().run(fill(5))
        #expect(try file.open().values("SELECT count(*) FROM t") == [[.integer(5)]])
        expectRefusal(.io, naming: "readonly") { try file.open().run(fill(1)) }
        expectRefusal(.io, naming: "readonly") {
            try file.open().run("ATTACH '\(scratch["db"].path)' AS b; DELETE FROM b.t")
        }
        #expect(throws: BareConnection.Failure.self) { try BareConnection(file).run(fill(1)) }
        expectRefusal(.invalidArgument, naming: "read-only") { try scratch.database().convert(to: file) }
    }

    @Test(arguments: [
        ("INSERT INTO attachment VALUES ('vacuum')", false), ("/* attach */ DELETE FROM attachment", false),
        ("\u{FEFF} -- x\n /* y */;\tAtTaCh'a'AS a", true),
    ])
    func onlyTheFirstWordMakesAStatementAnAttachment(sql: String, attaches: Bool) throws {
        let connection = try BareConnection(":memory:")
        try connection.run("CREATE TABLE attachment(x)")
        var statement: OpaquePointer?
        sqlite3_prepare_v2(connection.handle, sql, -1, &statement, nil)
        defer { sqlite3_finalize(statement) }
        #expect(SQLText(of: try #require(statement))?.starts(with: "attach") == attaches)
    }

    @Test(arguments: bothFormats)
    func aPassphraseOfBytesIsThatOfTheSameText(_ format: DatabaseFormat) throws {
        var options = DatabaseOptions(format: format)
        options.scryptWorkFactor = 2
        try DatabaseFile(at: scratch["db"], key: .passphrase(Passphrase("abc")), options: options).openOrCreate()
            .close()
        try scratch.database(key: .passphraseBytes(SecretBytes("abc".data))).open().close()
        expectRefusal(.invalidArgument, naming: "empty") {
            try scratch.database(key: .passphraseBytes(SecretBytes(Data())))
        }
    }

    /// Or `scripts/with-sqlite` could pass without having changed anything.
    @Test(.enabled(if: ProcessInfo.processInfo.environment["ATREST_SQLITE"] != nil, "only under scripts/with-sqlite"))
    func theOtherSQLiteIsInUse() throws {
        if ProcessInfo.processInfo.environment["ATREST_SQLITE"] == "apple" {
            #expect(try scratch.database().openOrCreate().values("PRAGMA legacy_alter_table") == [[.integer(1)]])
        } else {
            #expect(sqlite3_libversion_number() >= 3_051_000)
        }
    }
}
