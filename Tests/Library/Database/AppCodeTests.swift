import AtRest
import AtRestCSQLite
import Foundation
import Testing

/// Databases whose schema needs collations, functions or tokenizers that only the app has.
@Suite struct AppCodeTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    /// `backwards` sorts by the last letter first, and `twice(x)` multiplies by `factor`.
    static func register(on connection: OpaquePointer?, factor: Int = 2) {
        sqlite3_create_collation(connection, "backwards", SQLITE_UTF8, nil) { _, leftCount, left, rightCount, right in
            let first = UnsafeRawBufferPointer(start: left, count: Int(leftCount)).reversed()
            let second = UnsafeRawBufferPointer(start: right, count: Int(rightCount)).reversed()
            return first.elementsEqual(second) ? 0 : first.lexicographicallyPrecedes(second) ? -1 : 1
        }
        sqlite3_create_function(
            connection, "twice", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, UnsafeMutableRawPointer(bitPattern: factor),
            { context, _, values in
                let factor = Int64(Int(bitPattern: sqlite3_user_data(context)))
                sqlite3_result_int64(context, factor * sqlite3_value_int64(values?[0]))
            }, nil, nil)
    }

    func appOptions(factor: Int = 2) -> DatabaseOptions {
        var options = DatabaseOptions()
        options.configure = { Self.register(on: $0, factor: factor) }
        return options
    }

    func makePlain(_ sql: String) throws -> DatabaseFile {
        let connection = try BareConnection(scratch["db"].path)
        Self.register(on: connection.handle)
        try connection.run(sql)
        return try .plain(at: scratch["db"])
    }

    let rows = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
        INSERT INTO t SELECT 'name ' || (i * 7919 % 3001), i % 7 FROM n;
        """

    @Test(arguments: [
        "CREATE TABLE t(a COLLATE backwards, b);",
        "CREATE TABLE t(a COLLATE backwards UNIQUE, b CHECK (b < 7 AND a > '0'));",
        "CREATE TABLE t(a, b); CREATE INDEX i ON t(b, a COLLATE backwards); CREATE INDEX j ON t(a);",
        "CREATE TABLE t(a COLLATE backwards PRIMARY KEY, b) WITHOUT ROWID; CREATE INDEX i ON t(b);",
        "CREATE TABLE t(a TEXT COLLATE backwards, b, PRIMARY KEY(b, a)) WITHOUT ROWID;",
    ])
    func itIsConvertedAndCheckedWithoutItsCollation(schema: String) throws {
        try makePlain(schema + rows).convert(to: scratch.database())
        let report = try scratch.database().verify()
        #expect(report.isIntact)
        #expect(report.unchecked.allSatisfy { $0.contains("backwards") })

        let inTheApp = try DatabaseFile(at: scratch["db"], key: testKey, options: appOptions())
        #expect(try inTheApp.open().values("PRAGMA integrity_check") == [[.text("ok")]])
        #expect(try inTheApp.verify().unchecked == [])
    }

    @Test(arguments: ["(a COLLATE backwards DESC)", "(a COLLATE backwards) WHERE b > 3"])
    func anIndexWhoseOrderCannotBeProvedIsRefusedByName(index: String) throws {
        let plain = try makePlain("CREATE TABLE t(a, b); CREATE INDEX i ON t\(index);" + rows)
        let before = try scratch.contents()
        expectRefusal(.unsupported, naming: #"without the collation "backwards""#) {
            try plain.convert(to: scratch.database())
        }
        #expect(try scratch.read("db") == before["db"])
        try DatabaseFile.plain(at: scratch["db"], options: appOptions()).convert(to: scratch.database())
    }

    @Test func aVaultChecksEverythingElseAndSaysWhatItCouldNot() throws {
        let fixture = try VaultFixture()
        let vault = try fixture.create()
        try vault.database(named: "d", options: appOptions()).run(
            "CREATE TABLE t(a COLLATE backwards UNIQUE, b); CREATE TABLE u(x); CREATE INDEX e ON u(twice(x));" + rows)
        try vault.files.write(Data.ramp(100), named: "f")
        #expect(try vault.verify().isIntact)
        #expect(try vault.verify().unchecked.map(\.item) == [#"database "d""#, #"database "d""#])

        try fixture.scratch.flip(fixture.storedFiles()[0], at: 60)
        try fixture.scratch.flip("vault/databases/d.db", at: 30000)
        #expect(try vault.verify().problems.map(\.item) == [#"database "d""#, #"file "f""#])
    }

    @Test func aStaleExpressionIndexIsNoDamage() throws {
        _ = try makePlain("CREATE TABLE t(a, b); CREATE INDEX e ON t(twice(b));" + rows)
        let changed = try DatabaseFile(at: scratch["db"], key: testKey, options: appOptions(factor: 3))
        try DatabaseFile.plain(at: scratch["db"], options: appOptions(factor: 3)).convert(to: changed)
        let report = try changed.verify()
        #expect(report.isIntact)
        #expect(report.unchecked.map { $0.contains("REINDEX") } == [true])
    }

    @Test(arguments: [
        "t(a, backwards); CREATE INDEX i ON t(a)", "t(a, b COLLATE backwards UNIQUE); CREATE INDEX i ON t(a)",
        "t(a, b); CREATE INDEX i ON t(a) WHERE (a IN (1, 2))",
    ])
    func anOlderPageOfAnOrdinaryIndexIsStillDamage(schema: String) throws {
        let file = try DatabaseFile(at: scratch["db"], key: testKey, options: appOptions())
        try file.openOrCreate().run(
            """
            CREATE TABLE \(schema); INSERT INTO t VALUES (1, 'b');
            CREATE TABLE u(a COLLATE backwards UNIQUE); INSERT INTO u VALUES ('x'), ('y')
            """)
        let older = try scratch.read("db")
        try file.open().run("UPDATE t SET a = 2")
        var bytes = try scratch.read("db")
        let root = try #require(
            try file.open().read { try $0.first(Int.self, "SELECT rootpage FROM sqlite_master WHERE name = 'i'") })
        let page = (root - 1) * 4096..<root * 4096
        bytes[page] = older[page]
        try scratch.write("db", bytes)
        #expect(try scratch.database().verify().problems == ["row 1 missing from index i"])
    }

    /// SQLite looks inside such tables from 3.44 on, which `make test-slow` has.
    @Test(arguments: ["fts4(a, content=t)", "fts5(a, tokenize = ascii)"])
    func aLaggingFullTextIndexOrTheAppsTokenizerIsNoDamage(module: String) throws {
        _ = try makePlain(
            """
            CREATE TABLE t(a, b); \(rows) CREATE VIRTUAL TABLE search USING \(module);
            INSERT INTO search(search) VALUES ('rebuild'); INSERT INTO search(rowid, a) VALUES (9999, 'word');
            DELETE FROM t WHERE b = 3
            """)
        var bytes = try scratch.read("db")
        if let tokenizer = bytes.range(of: "ascii".data) { bytes.replaceSubrange(tokenizer, with: "mine5".data) }
        try scratch.write("db", bytes)
        try DatabaseFile.plain(at: scratch["db"]).convert(to: scratch.database("copy"))
        let report = try scratch.database("copy").verify()
        #expect(report.isIntact)
        #expect(report.unchecked.count == (sqlite3_libversion_number() >= 3_044_000 ? 1 : 0))
    }
}
