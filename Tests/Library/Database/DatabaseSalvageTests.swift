import AtRest
import AtRestCSQLite
import Foundation
import Testing

@testable import AtRestDatabase

@Suite struct DatabaseSalvageTests {
    static let schema = """
        PRAGMA user_version = 7;
        CREATE TABLE note(id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, size AS (length(body)), score REAL);
        CREATE TABLE "odd ""name"(a, b, twice AS (a * 2) STORED, UNIQUE(a));
        CREATE TABLE pair(value BLOB, second TEXT, first INT, PRIMARY KEY(first DESC, second)) WITHOUT ROWID;
        CREATE INDEX byBody ON note(body);
        CREATE VIEW counted AS SELECT count(*) FROM note;
        CREATE TRIGGER grow AFTER INSERT ON note BEGIN INSERT INTO "odd ""name"(a, b) VALUES (new.id, x'00ff'); END;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
        INSERT INTO note(body, score) SELECT printf('%0*d', iif(i % 20, 150, 9000), i), i / 2.0 FROM n;
        INSERT INTO pair SELECT zeroblob(200), 'Zoë' || id, id % 7 FROM note;
        ALTER TABLE note ADD COLUMN added DEFAULT 'old';
        DELETE FROM note WHERE id > 55;
        """
    static let tables = ["note": "id, *", "\"odd \"\"name\"": "rowid, *", "pair": "*", "sqlite_sequence": "*"]

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func rows(in name: String) throws -> [String: Set<[SQLValue]>] {
        let database = try scratch.database(name).open()
        var rows: [String: Set<[SQLValue]>] = [:]
        for (table, columns) in Self.tables {
            rows[table] = try? Set(database.values("SELECT \(columns) FROM \(table)"))
        }
        return rows
    }

    /// Salvages a copy of "db" as "new", which must be sound, and makes sure that the copy stays as it is.
    private func salvage(after harm: Harm, to suffix: String = "", blockSize: Int = 4096) throws
        -> DatabaseSalvageReport
    {
        try scratch.snapshot(as: "bad")
        try scratch.harm("bad" + suffix, harm, blockSize: blockSize)
        let before = try scratch.contents().filter { $0.key.hasPrefix("bad") }
        let report = try scratch.database("bad").salvage(to: scratch["new"])
        #expect(try scratch.contents().filter { $0.key.hasPrefix("bad") } == before)
        let check = try scratch.database("new").verify()
        #expect(check.isIntact, "\(harm): \(check)")
        return report
    }

    private func values(_ sql: String, in name: String = "new") throws -> [[SQLValue]] {
        try scratch.database(name).open().values(sql)
    }

    @Test(arguments: bothFormats) func eachPageCostsOnlyItsOwnRows(format: DatabaseFormat) throws {
        try scratch.database(format: format).openOrCreate().run(Self.schema)
        let all = try rows(in: "db")
        let schema = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
        var freeOfCost = 0
        for block in 1..<(try scratch.read("db").count / 4096) {
            let report = try salvage(after: .scrambled(block: block))
            let saved = try rows(in: "new")
            #expect(try scratch.database("new").format() == format)
            #expect(try values(schema) == values(schema, in: "db"), "\(block)")
            #expect(try values("PRAGMA user_version") == [[.integer(7)]])
            #expect(report.lostPageCount == 1)
            #expect(report.isComplete == (saved == all), "\(block): \(report)")
            #expect(report.tables.count { !$0.isComplete } <= 1)
            if report.isComplete { freeOfCost += 1 }

            for table in Self.tables.keys where table != "sqlite_sequence" {
                #expect(saved[table]?.isSubset(of: all[table] ?? []) == true, "\(block)")
            }
            let lost = all["note", default: []].subtracting(saved["note"] ?? []).compactMap { Int64(sqlValue: $0[0]) }
            let ranges = try #require(report.tables.first { $0.name == "note" }).lostRowIDs
            #expect(lost.allSatisfy { id in ranges.contains { $0.contains(id) } }, "\(block)")
            #expect(lost.count <= 25)
            #expect(try #require(saved["pair"]).count >= 40)
        }
        // The index's pages, the free ones, and the inner page of `note`.
        #expect(freeOfCost > 8)
    }

    @Test(arguments: ["NONE", "FULL"]) func rowsBelowALostInnerPageAreAllFound(autoVacuum: String) throws {
        var options = DatabaseOptions()
        options.configure = {
            sqlite3_exec($0, "PRAGMA page_size = 1024; PRAGMA auto_vacuum = \(autoVacuum)", nil, nil, nil)
        }
        let database = try DatabaseFile(at: scratch["db"], key: testKey, options: options).openOrCreate()
        try database.run(fill(1000) + "CREATE TABLE twin AS SELECT * FROM t LIMIT 50")
        let root = try database.read { try $0.first(Int.self, "SELECT rootpage FROM sqlite_master WHERE name = 't'") }
        let report = try salvage(after: .zeroed(block: #require(root) - 1), blockSize: 1024)
        #expect(report.isComplete)
        for sql in ["SELECT * FROM t", "SELECT * FROM twin", "PRAGMA auto_vacuum", "PRAGMA page_size"] {
            #expect(try values(sql) == database.values(sql))
        }
    }

    @Test func aLostFirstPageKeepsASchemaThatLiesElsewhere() throws {
        let many = (0..<40).map { "CREATE TABLE filler\($0)(\(String(repeating: "x", count: 150)));" }.joined()
        try scratch.database().openOrCreate().run(Self.schema + many)
        let report = try salvage(after: .zeroed(block: 0))
        #expect(try rows(in: "new") == rows(in: "db"))
        #expect(report.tables.allSatisfy { $0.isComplete })
        #expect(report.lostAndFoundTable == nil)
        #expect(report.otherLosses.count == 1)
    }

    @Test func aLostFirstPageWithTheSchemaLeavesEveryRowInTheLostAndFound() throws {
        try scratch.database().openOrCreate().run(fill(300) + "DELETE FROM t WHERE id > 200")
        let report = try salvage(after: .zeroed(block: 0))
        #expect(report.lostAndFoundTable == "lost_and_found")
        #expect(!report.isComplete)
        #expect(try values("SELECT id, c1 FROM lost_and_found ORDER BY id") == values("SELECT * FROM t", in: "db"))
        #expect(try values("SELECT DISTINCT rootpgno FROM lost_and_found") == [[.integer(2)]])
    }

    @Test func deletedRowsOnFreePagesStayGone() throws {
        try scratch.database().openOrCreate().run(
            "PRAGMA secure_delete = OFF;" + fill(300) + "DELETE FROM t WHERE id > 100")
        #expect(try salvage(after: .zeroed(block: 1)).isComplete)
        #expect(try values("SELECT * FROM t") == values("SELECT * FROM t", in: "db"))
    }

    @Test func deletedRowsNeverGoBackIntoTheirTable() throws {
        try scratch.database().openOrCreate().run(
            "PRAGMA secure_delete = OFF;" + fill(300) + "DELETE FROM t WHERE id > 100")
        let trunk = try DatabaseImage(of: scratch.database(), job: Job()).header?.firstFreelistTrunk
        try scratch.harm("db", .zeroed(block: Int(#require(trunk)) - 1))
        #expect(try !salvage(after: .zeroed(block: 1)).isComplete)
        #expect(try values("SELECT * FROM t WHERE id > 100") == [])
        #expect(try values("SELECT count(DISTINCT id) FROM lost_and_found WHERE id <= 100") == [[.integer(100)]])
    }

    @Test func rowsOfAnUnfinishedTransactionAreNeverGivenSilently() throws {
        let live = try scratch.database("live").openOrCreate()
        try live.run(fill(100))
        try live.withoutTransaction { sql in
            try sql.execute("PRAGMA cache_size = 2; BEGIN; UPDATE t SET body = 'new' || substr(body, 4)")
            try scratch.snapshot(of: "live", as: "db")
            try sql.execute("ROLLBACK")
        }
        var reportedCount = 0
        for block in 0..<(try scratch.read("db-journal").count / 4096) {
            let report = try salvage(after: .zeroed(block: block), to: "-journal")
            if report.isComplete, report.notes.isEmpty {
                #expect(try values("SELECT * FROM t") == live.values("SELECT * FROM t"), "\(block)")
            }
            if !report.isComplete { reportedCount += 1 }
        }
        #expect(reportedCount > 0)
    }

    @Test func aDamagedLastCommitIsNeverDroppedSilently() throws {
        let database = try scratch.database().openOrCreate()
        try database.run("PRAGMA journal_mode = WAL;" + fill(30) + "INSERT INTO t(body) VALUES (printf('%09000d', 1))")
        for block in 0..<(try scratch.read("db-wal").count / 4096) {
            let report = try salvage(after: .zeroed(block: block), to: "-wal")
            #expect(!report.isComplete || !report.notes.isEmpty, "\(block)")
        }
    }

    @Test func rowsThatReferToLostOnesAreNamed() throws {
        try scratch.database().openOrCreate().run(
            fill(50) + "CREATE TABLE child(id REFERENCES t); INSERT INTO child SELECT id FROM t")
        #expect(try salvage(after: .zeroed(block: 2)).notes.map { $0.contains("\"child\" refers") } == [true])
    }

    @Test func anRTreeStaysUsable() throws {
        try scratch.database().openOrCreate().run(
            fill(400)
                + "CREATE VIRTUAL TABLE r USING rtree(id, low, high); INSERT INTO r SELECT id, id, id + 1 FROM t; DROP TABLE t; VACUUM"
        )
        for block in 1..<(try scratch.read("db").count / 4096) {
            let report = try salvage(after: .zeroed(block: block))
            #expect(try values("SELECT count(*) FROM r") == [[.integer(report.isComplete ? 400 : 0)]], "\(block)")
        }
    }

    @Test func aFileThatIsCutShortGivesItsFirstRows() throws {
        try scratch.database().openOrCreate().run(fill(300))
        let report = try salvage(after: .cut(to: 10 * 4096 + 100))
        let count = try #require(report.tables.first).rowCount
        #expect(count >= 8 * 12)
        #expect(report.tables.first?.lostRowIDs.first?.lowerBound == count + 1)
        #expect(try values("SELECT * FROM t") == values("SELECT * FROM t LIMIT \(count)", in: "db"))
    }

    @Test func aFullTextIndexIsBuiltAgain() throws {
        try scratch.database().openOrCreate().run(
            fill(100)
                + """
                CREATE VIRTUAL TABLE own USING fts5(body); INSERT INTO own SELECT 'word' || id || ' ' || body FROM t;
                CREATE VIRTUAL TABLE outer USING fts5(body, content = 't', content_rowid = 'id');
                INSERT INTO "outer"("outer") VALUES ('rebuild');
                """.replacingOccurrences(of: "TABLE outer", with: "TABLE \"outer\""))
        for block in 1..<(try scratch.read("db").count / 4096) {
            let report = try salvage(after: .zeroed(block: block))
            #expect(report.notes == [], "\(block)")
            let new = try scratch.database("new").open()
            try new.run("INSERT INTO own(own) VALUES ('integrity-check')")
            try new.run("INSERT INTO \"outer\"(\"outer\", rank) VALUES ('integrity-check', 1)")
            #expect(try new.values("SELECT count(*) FROM own('word*')") == new.values("SELECT count(*) FROM own"))
            if report.isComplete { #expect(try new.values("SELECT count(*) FROM own") == [[.integer(100)]]) }
        }
    }

    @Test func commitsAfterADamagedFrameStillCount() throws {
        let database = try scratch.database().openOrCreate()
        try database.run("PRAGMA journal_mode = WAL;" + fill(100))
        for id in 1...3 { try database.run("UPDATE t SET body = 'new' WHERE id = \(id * 30)") }
        #expect(try salvage(after: .cut(to: .max), to: "-wal").isComplete)
        #expect(try values("SELECT * FROM t") == database.values("SELECT * FROM t"))
        #expect(try values("SELECT * FROM pragma_journal_mode") == [[.text("wal")]])

        let report = try salvage(after: .zeroed(block: 0), to: "-wal")
        #expect(!report.isComplete)
        #expect(try values("SELECT count(*) FROM t WHERE body = 'new'") == [[.integer(3)]])
    }

    @Test func textKeepsItsEncodingAndItsBytes() throws {
        for encoding in ["UTF-8", "UTF-16le", "UTF-16be"] {
            try? FileManager.default.removeItem(at: scratch["db"])
            var options = DatabaseOptions()
            options.configure = {
                sqlite3_exec($0, "PRAGMA encoding = '\(encoding)'; CREATE TABLE t(x)", nil, nil, nil)
            }
            let invalid = encoding == "UTF-8" ? "CAST(x'ff00fe' AS TEXT)" : "''"
            try DatabaseFile(at: scratch["db"], key: testKey, options: options).openOrCreate()
                .run("INSERT INTO t VALUES ('太郎😀'), (\(invalid)), (-1 << 63), (1e300), (x''), (NULL), (0), (1)")
            #expect(try salvage(after: .cut(to: .max)).isComplete)
            for sql in ["SELECT typeof(x), hex(x) FROM t", "PRAGMA encoding"] {
                #expect(try values(sql) == values(sql, in: "db"))
            }
        }
    }

    @Test func whatNeedsTheAppsCodeIsKeptAndReported() throws {
        var options = DatabaseOptions()
        options.configure = { connection in
            sqlite3_create_collation(connection, "mine", SQLITE_UTF8, nil) { _, first, _, second, _ in first - second }
            sqlite3_create_function(
                connection, "own", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nil,
                { context, _, _ in sqlite3_result_int(context, 1) }, nil, nil)
        }
        let file = try DatabaseFile(at: scratch["db"], key: testKey, options: options)
        try file.openOrCreate().run(
            fill(5)
                + "CREATE INDEX i ON t(body COLLATE mine); CREATE TABLE u(x CHECK (own(x))); INSERT INTO u VALUES (5)")
        #expect(try file.salvage(to: scratch["whole"]).isComplete)

        let report = try scratch.database().salvage(to: scratch["new"])
        #expect(report.notes.count == 1)
        #expect(report.tables.map(\.isComplete) == [true, false])
        #expect(try values("SELECT c0 FROM lost_and_found") == [[.integer(5)]])
    }

    @Test func refusals() throws {
        try scratch.database().openOrCreate().run(fill(1))
        expectRefusal(.invalidArgument, naming: "cannot replace") { try scratch.database().salvage(to: scratch["db"]) }
        expectRefusal(.wrongKey, naming: "wrong") { try scratch.database(key: otherKey).salvage(to: scratch["new"]) }
        let old = try scratch.database("old", format: .sqlCipher(SQLCipherSettings(pragmas: ["cipher_use_hmac=OFF"])))
        try old.openOrCreate().run(fill(1))
        expectRefusal(.unsupported, naming: "no HMAC") { try old.salvage(to: scratch["new"]) }
        #expect(try scratch.names() == ["db", "old"])
    }
}
