import AtRest
import Foundation
import Testing

@testable import AtRestDatabase

@Suite struct ConversionTests {
    static let schema = """
        PRAGMA user_version = 7; PRAGMA application_id = -5; \(fill(200))
        CREATE TABLE "a ""b"(x); INSERT INTO "a ""b"(rowid, x) VALUES (10, 1.5), (500, x'00ff'), (-3, CAST(x'ff' AS TEXT));
        CREATE TABLE s(id INTEGER PRIMARY KEY AUTOINCREMENT, rowid); INSERT INTO s VALUES (90, 0); DELETE FROM s;
        CREATE TABLE w(k PRIMARY KEY, v, g AS (v + 1)) WITHOUT ROWID; INSERT INTO w VALUES ('k', 1); CREATE INDEX wi ON w(v);
        CREATE VIRTUAL TABLE f USING fts5(body); CREATE VIEW v AS SELECT 1; ANALYZE;
        CREATE TRIGGER g AFTER INSERT ON s BEGIN INSERT INTO f VALUES ('from trigger'); END;
        INSERT INTO f VALUES ('needle in hay');
        """
    static let probe = """
        PRAGMA user_version; PRAGMA application_id; PRAGMA journal_mode; PRAGMA auto_vacuum;
        SELECT rowid, hex(x) FROM "a ""b"; SELECT count(*) FROM t; SELECT * FROM w; SELECT * FROM v;
        BEGIN; INSERT INTO s DEFAULT VALUES; SELECT id FROM s; SELECT * FROM f('needle OR trigger'); ROLLBACK
        """

    let scratch: Scratch
    let plain: DatabaseFile

    init() throws {
        scratch = try Scratch()
        plain = try .plain(at: scratch["db"])
    }

    func makePlain(_ sql: String = fill(200)) throws { try BareConnection(scratch["db"].path).run(sql) }

    @Test(arguments: [
        "PRAGMA journal_mode = WAL", "PRAGMA page_size = 512; PRAGMA auto_vacuum = 2; PRAGMA journal_mode = PERSIST",
    ])
    func everythingSurvivesEveryFormatInPlace(settings: String) throws {
        var expected: [String] = []
        do {
            let live = try BareConnection(scratch["live"].path)
            try live.run("\(settings); \(Self.schema)")
            try scratch.snapshot(of: "live", as: "db")
            expected = try BareConnection(scratch["live"].path).run(Self.probe)
        }
        let steps = [
            try scratch.database(), try scratch.database(key: otherKey, format: .sqlCipher(.version3)),
            try scratch.database(format: .sqlCipher()), try scratch.database(key: otherKey, format: .native),
        ]
        for (source, result) in zip([plain] + steps, steps) {
            try source.convert(to: result)
            #expect(try scratch.names().filter { $0.hasPrefix("db") || $0.hasPrefix(".") } == ["db"])
            #expect(try scratch.read("db").range(of: "needle".data) == nil)
            #expect(try BareConnection(result).run(Self.probe) == expected)
            #expect(try result.verify().isIntact)
        }
        try steps[3].convert(to: plain)
        #expect(try BareConnection(scratch["db"].path).run(Self.probe) == expected)
    }

    @Test func aDatabaseThatIsSeenToBeInUseIsRefused() throws {
        var options = DatabaseOptions()
        options.busyTimeout = .zero
        for use in [
            "PRAGMA journal_mode = WAL; SELECT * FROM t", "PRAGMA journal_mode = DELETE; BEGIN; SELECT * FROM t",
        ] {
            let user = try BareConnection(scratch["db"].path)
            try user.run("\(fill(5)) \(use)")
            #expect(
                failure { try DatabaseFile.plain(at: scratch["db"], options: options).convert(to: scratch.database()) }?
                    .code == .busy)
            // As the destination too.
            try plain.convert(to: scratch.database("copy"))
            #expect(failure { try scratch.database("copy").convert(to: plain) }?.code == .busy)
            #expect(try user.run("INSERT INTO t DEFAULT VALUES; PRAGMA integrity_check") == ["ok"])
        }
    }

    @Test func anIdleConnectionThatCannotBeSeenFailsLoudlyAfterwards() throws {
        let idle = try BareConnection(scratch["db"].path)
        try idle.run(fill(5))
        try plain.convert(to: scratch.database())
        for sql in ["SELECT * FROM t", fill(1)] { #expect(throws: BareConnection.Failure.self) { try idle.run(sql) } }
        #expect(try scratch.database().open().values("SELECT count(*) FROM t") == [[.integer(5)]])
    }

    @Test func anOldFileThatGetsAnotherNameMeanwhileIsNotSpoiled() throws {
        try makePlain()
        try plain.convert(to: scratch.database()) { _ in _ = link(scratch["db"].path, scratch["kept"].path) }
        #expect(try BareConnection(scratch["kept"].path).run("SELECT count(*) FROM t") == ["200"])
    }

    @Test func aSequenceTableThatNothingNeedsIsNoDifference() throws {
        try makePlain("CREATE TABLE a(id INTEGER PRIMARY KEY AUTOINCREMENT); DROP TABLE a; \(fill(1))")
        try plain.convert(to: scratch.database())
        #expect(try scratch.database().open().values("SELECT id FROM t") == [[.integer(1)]])
    }

    @Test func whatWouldLoseOrLeakIsRefused() throws {
        try makePlain()
        try FileManager.default.linkItem(at: scratch["db"], to: scratch["twin"])
        #expect(failure { try plain.convert(to: scratch.database()) }?.message.contains("hard links") == true)
        for format in bothFormats {
            try plain.convert(to: scratch.database("once", format: format))
            let again = failure { try DatabaseFile.plain(at: scratch["once"]).convert(to: scratch.database("once")) }
            #expect(again?.message.contains("already encrypted") == true)
        }
        try scratch.write("once-wal", .ramp(99))
        #expect(failure { try plain.convert(to: scratch.database("once")) }?.code == .alreadyExists)
        try scratch.write("bad", scratch.read("once").flipping(bit: 8 * 20000))
        let before = try scratch.contents()
        #expect(
            failure { try scratch.database("bad").convert(to: scratch.database("bad", key: otherKey)) }?.code
                == .damaged)
        #expect(try scratch.contents() == before)
    }

    @Test(arguments: [
        "UPDATE t SET body = 1 WHERE id = 99", "DELETE FROM t WHERE id = 200", "UPDATE r SET rowid = 2",
        "PRAGMA user_version = 1", "CREATE INDEX i ON r(x)",
    ])
    func theComparisonNoticesAnyDifference(change: String) throws {
        try makePlain("\(fill(200)) CREATE TABLE r(x); INSERT INTO r VALUES (1)")
        try scratch.snapshot(as: "copy")
        let original = try Connection(path: scratch["db"].path, keys: nil, options: DatabaseOptions())
        let copy = try Connection(path: scratch["copy"].path, keys: nil, options: DatabaseOptions())
        try Comparison(original: original, copy: copy).run { _ in }
        try copy.execute(change)
        #expect(failure { try Comparison(original: original, copy: copy).run { _ in } }?.code == .damaged)
    }

    @Test func aFailureAtAnyCallLeavesTheOldDatabaseOrTheNew() throws {
        do {
            let live = try BareConnection(scratch["live"].path)
            try live.run("PRAGMA journal_mode = WAL; \(fill(40))")
            try scratch.snapshot(of: "live", as: "start")
        }
        for failing in 0... {
            try scratch.snapshot(of: "start", as: "db")
            let system = FaultyFileSystem { _, number in if number == failing { throw POSIXError(.EIO) } }
            let error = failure { try system.run { try plain.convert(to: scratch.database()) } }
            let isNew = try FileInspection(fileAt: scratch["db"]).type == .encryptedDatabase
            #expect(isNew || error != nil, "\(failing)")
            let connection = try isNew ? BareConnection(scratch.database()) : BareConnection(scratch["db"].path)
            #expect(try connection.run("SELECT count(*) FROM t") == ["40"], "\(failing)")
            #expect(try !scratch.names().contains { $0.contains("atrest") }, "\(failing)")
            if failing >= system.calls.count { break }
        }
    }

    @Test func progressAndStopping() async throws {
        struct Stop: Error {}
        try makePlain(fill(30000))
        let before = try scratch.contents()
        for limit in [0.1, 0.7] {
            await #expect(throws: Stop.self) {
                try await plain.convert(to: scratch.database()) {
                    if $0.fractionCompleted ?? 0 > limit { throw Stop() }
                }
            }
            #expect(try scratch.contents() == before)
        }
        let seen = Locked<[Double]>([])
        try await plain.convert(to: scratch.database()) { report in
            seen.withValue { $0.append(report.fractionCompleted ?? -1) }
        }
        let fractions = seen.withValue { $0 }
        #expect(fractions == fractions.sorted())
        #expect(fractions.last == 1)
        #expect(fractions.contains { $0 > 0 && $0 < 0.5 })
    }
}
