import AtRest
import Foundation
import Testing

/// Random work gives the same answers as plain SQLite, recovers at any moment, and writes no plaintext anywhere.
@Suite struct WorkloadTests {
    static let modes = ["DELETE", "TRUNCATE", "PERSIST", "MEMORY", "OFF", "WAL"]
    static let seeds: UInt64 = isThorough ? 30 : 3
    static let state = "SELECT count(*), total(id * k), total(length(body) * id), max(substr(body, -30)) FROM t"

    struct Script {
        var generator: SeededGenerator
        let canary: String
        let canRollBack: Bool

        mutating func pick(_ range: ClosedRange<Int>) -> Int { .random(in: range, using: &generator) }
        mutating func pick(_ options: String...) -> String { options[pick(0...options.count - 1)] }

        mutating func body() -> String {
            "replace(hex(zeroblob(\(pick("0", "1", "4", "30", "400")))), '00', '\(canary)') || \(pick(0...999))"
        }

        mutating func change() -> String {
            switch pick(0...9) {
            case 0...2:
                """
                WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < \(pick(1...60)))
                INSERT OR REPLACE INTO t SELECT (i * \(pick(1...97)) + \(pick(0...499))) % 500, i, \(body()) FROM n
                """
            case 3: "UPDATE t SET k = k + 1, body = \(body()) WHERE id % \(pick(2...20)) = 1"
            case 4: "DELETE FROM t WHERE id % \(pick(2...9)) = 0"
            case 5: pick("CREATE INDEX IF NOT EXISTS i ON t(body)", "DROP INDEX IF EXISTS i")
            case 6:
                "DELETE FROM copy; INSERT INTO copy SELECT * FROM t; UPDATE t SET k = (SELECT count(*) FROM copy) WHERE id < 9"
            case 7: "DROP TABLE IF EXISTS extra; CREATE TABLE extra AS SELECT * FROM t WHERE id < \(pick(0...99))"
            case 8: "PRAGMA incremental_vacuum"
            default: "SELECT id, length(body) FROM t ORDER BY body DESC, id LIMIT -1 OFFSET 300"
            }
        }

        mutating func insideTransaction() -> String {
            guard canRollBack, pick(0...2) == 0 else { return change() }
            return "SAVEPOINT s; \(change()); \(change()); \(pick("ROLLBACK TO s; RELEASE s", "RELEASE s"))"
        }

        mutating func maintenance() -> String {
            pick(
                "VACUUM", "PRAGMA incremental_vacuum", "PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(TRUNCATE)", "",
                "")
        }
    }

    @Test(arguments: bothFormats, modes)
    func sameAnswersAndNoPlaintext(format: DatabaseFormat, mode: String) throws {
        for seed in 0..<Self.seeds {
            let canary = "canary-\(format.testDescription)-\(mode)-\(seed)"
            let run = { try work(format, mode: mode, seed: seed, canary: canary) }
            if WriteSpy.isAvailable { #expect(try !WriteSpy.sees(canary, during: run)) } else { try run() }
        }
    }

    func work(_ format: DatabaseFormat, mode: String, seed: UInt64, canary: String) throws {
        let scratch = try Scratch()
        var script = Script(
            generator: SeededGenerator(state: seed &* 977 &+ UInt64(mode.count)), canary: canary,
            canRollBack: mode != "OFF")
        let file = try scratch.database(format: format)
        try file.openOrCreate().close()
        let ours = try BareConnection(file)
        let plain = try BareConnection(":memory:")
        // Each combination of the first two comes up within six seeds.
        let settings = """
            PRAGMA auto_vacuum = \(seed % 3); VACUUM; PRAGMA secure_delete = \(seed % 2);
            PRAGMA locking_mode = \(script.pick("NORMAL", "NORMAL", "EXCLUSIVE")); PRAGMA journal_mode = \(mode);
            PRAGMA synchronous = OFF; PRAGMA mmap_size = 1000000000; PRAGMA cache_size = 8; PRAGMA temp.cache_size = 8
            """
        try plain.run("PRAGMA temp_store = MEMORY")
        try ours.run(settings)
        func both(_ sql: String) throws {
            try #require(try ours.run(sql).filter { $0 != "" } == plain.run(sql), "seed \(seed): \(sql)")
        }
        try both("CREATE TABLE t(id INTEGER PRIMARY KEY, k, body); CREATE TEMP TABLE copy(id, k, body)")

        for round in 0..<12 {
            let committed = try plain.run(Self.state)
            try both("BEGIN")
            for _ in 0..<script.pick(1...5) { try both(script.insideTransaction()) }
            if round % 3 == 2, mode != "OFF", mode != "MEMORY" {
                try scratch.snapshot(as: "crashed")
                let crashed = try scratch.database("crashed")
                #expect(try crashed.verify().isIntact, "seed \(seed)")
                #expect(try BareConnection(crashed).run(Self.state) == committed, "seed \(seed)")
            }
            try both(script.canRollBack ? script.pick("COMMIT", "COMMIT", "ROLLBACK") : "COMMIT")
            try ours.run(script.maintenance())
            try both(Self.state)
        }
        try both("SELECT * FROM t ORDER BY id; PRAGMA integrity_check")
        try scratch.snapshot(as: "final")
        #expect(try scratch.database("final").verify().isIntact, "seed \(seed)")
    }

    /// The same work shows its canary without our VFS, so the spy does see these files.
    @Test(
        .enabled(if: WriteSpy.isAvailable, "the writes of Apple's SQLite cannot be watched"),
        arguments: [
            "SELECT count(*) FROM (SELECT body FROM big ORDER BY body DESC LIMIT -1 OFFSET 1)",
            "SELECT count(DISTINCT body) FROM big", "CREATE TEMP TABLE kept AS SELECT * FROM big",
            """
            CREATE TABLE t AS SELECT * FROM big; BEGIN; UPDATE t SET body = body || 'x';
            SAVEPOINT s; DELETE FROM t WHERE rowid % 2; ROLLBACK TO s; COMMIT; VACUUM; SELECT count(*), max(body) FROM t
            """,
        ])
    func temporaryFiles(sql: String) throws {
        let scratch = try Scratch()
        let file = try scratch.database()
        try file.openOrCreate().close()
        let canary = UUID().uuidString
        let setup = """
            PRAGMA cache_size = 8; CREATE VIEW big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
            WHERE i < 20000) SELECT printf('%0200d', i) || '\(canary.prefix(9))' || '\(canary.dropFirst(9))' AS body FROM n;
            """
        var answers: [[String]] = []
        #expect(
            try WriteSpy.sees(canary) {
                answers.append(try BareConnection(WriteSpy.untouchedURI(scratch["plain"])).run(setup + sql))
            })
        #expect(try !WriteSpy.sees(canary) { answers.append(try BareConnection(file).run(setup + sql)) })
        #expect(answers[0] == answers[1])
    }
}
