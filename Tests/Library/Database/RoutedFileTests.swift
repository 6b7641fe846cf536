import AtRest
import AtRestCSQLite
import Foundation
import Testing

/// What the owner of a database in a registered folder can do with it through SQLite's C API.
@Suite struct RoutedFileTests {
    let it: RoutedFixture
    let folder: EncryptedFolder

    init() throws {
        it = try RoutedFixture()
        folder = try it.vault.encryptDatabases(in: it.url)
    }

    @Test(arguments: ["delete", "truncate", "persist", "memory", "off", "wal"], [1024, 4096, 65536])
    func theOwnersSettingsHold(journal: String, pageSize: Int) throws {
        let autoVacuum = pageSize % 3
        let owner = try it.open()
        try owner.run("PRAGMA page_size = \(pageSize); PRAGMA auto_vacuum = \(autoVacuum)")
        // Apple's SQLite refuses "off" for any database.
        let granted = try it.open("outside").run("PRAGMA journal_mode = \(journal)")
        #expect(try owner.run("PRAGMA journal_mode = \(journal)") == granted)
        try owner.run("\(it.table) UPDATE t SET body = body || '!'; VACUUM; BEGIN; UPDATE t SET body = body || '!'")
        #expect(try it.leaks() == [])
        try owner.run("COMMIT")
        #expect(
            try it.open().run("PRAGMA page_count; PRAGMA page_size; PRAGMA auto_vacuum").suffix(2) == [
                "\(pageSize)", "\(autoVacuum)",
            ])
        #expect(try it.rowCount() == 201)
        #expect(try folder.databaseFile(at: it.scratch["Stores/a"]).verify().isIntact)
    }

    @Test(arguments: [
        ("SELECT * FROM sqlite_master; PRAGMA page_size = 8192; PRAGMA encoding = 'UTF-16le'", "8192|UTF-16le"),
        ("PRAGMA page_size = 512", "1024|UTF-8"),
        ("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL", "4096|UTF-8"),
        ("BEGIN; CREATE TABLE x(y); ROLLBACK", "4096|UTF-8"),
        ("PRAGMA mmap_size = 1000000; PRAGMA cache_size = 2", "4096|UTF-8"),
    ])
    func whateverComesFirst(sql: String, expected: String) throws {
        try it.open().run("\(sql); \(it.table)")
        #expect(try it.open().run("SELECT * FROM pragma_page_size, pragma_encoding") == [expected])
        #expect(try it.rowCount() == 201)
        #expect(try it.leaks() == [])
    }

    @Test(arguments: ["", "?nolock=1", "?cache=shared", "?mode=rwc"])
    func aURI(parameters: String) throws {
        let uri = "file:\(it.url.path)/a\(parameters)"
        let first = try BareConnection(uri)
        let second = try BareConnection(uri)
        try first.run(it.table)
        #expect(try second.run("SELECT count(*) FROM t") == ["201"])
        #expect(try it.leaks() == [])
    }

    @Test(arguments: [1024, 16384])
    func anotherConnectionChoosesThePageSize(pageSize: Int) throws {
        let early = try it.open()
        try early.run("SELECT * FROM sqlite_master")
        try it.open().run("PRAGMA page_size = \(pageSize); \(it.table)")
        try early.run(fill(1))
        #expect(try it.rowCount() == 202)
    }

    @Test(arguments: ["link/a", "other/../Stores/a", "deep/../a", "Stores/sub/a", "deep/a", "alias"])
    func everySpellingLeadsInside(path: String) throws {
        for name in ["other", "Stores/sub"] { try Folders.make(it.scratch[name].path) }
        for (link, target) in ["link": "Stores", "deep": "Stores/sub", "alias": "Stores/a"] {
            try FileManager.default.createSymbolicLink(atPath: it.scratch[link].path, withDestinationPath: target)
        }
        try BareConnection(it.scratch.url.path + "/" + path).run(it.table)
        #expect(try folder.databases().count == 1)
        #expect(try it.leaks() == [])
    }

    @Test func aFileOutsideIsLeftToTheFormerVFS() throws {
        try Folders.make(it.scratch["Stores2"].path)
        let outside = try it.open("Stores2/a")
        try outside.run(it.table)
        #expect(try it.leaks(in: "Stores2") == ["a"])
        func methods(of connection: BareConnection) -> UnsafePointer<sqlite3_io_methods>? {
            var file: UnsafeMutablePointer<sqlite3_file>?
            sqlite3_file_control(connection.handle, "main", SQLITE_FCNTL_FILE_POINTER, &file)
            return file?.pointee.pMethods
        }
        let named = try BareConnection("file:\(it.scratch["Stores2/a"].path)?vfs=unix")
        #expect(methods(of: outside) == methods(of: named))
        #expect(try methods(of: outside) != methods(of: it.open()))
    }

    @Test(.enabled(if: WriteSpy.isAvailable)) func temporaryFilesAreEncrypted() throws {
        let owner = try it.open()
        let sql = """
            PRAGMA cache_size = 2; PRAGMA temp.cache_size = 2; \(it.table)
            CREATE TEMP TABLE copy AS SELECT '\(it.canary)' || a.body AS body FROM t a, t b;
            SELECT count(*) FROM (SELECT DISTINCT body || random() FROM copy ORDER BY 1); VACUUM
            """
        #expect(try !WriteSpy.sees(it.canary) { try owner.run(sql) })
    }

    @Test(.enabled(if: sqlite3_libversion_number() >= 3_039_000, "an older SQLite does not name what is attached"))
    func attachingAndCopying() throws {
        let path = it.url.path
        let owner = try it.open()
        try owner.run(
            """
            \(it.table) ATTACH '\(path)/b' AS b; CREATE TABLE b.t(body);
            BEGIN; INSERT INTO b.t SELECT body FROM t; DELETE FROM t WHERE id = 1; COMMIT; VACUUM INTO '\(path)/c'
            """)
        try owner.backUp(to: it.open("Stores/d"))
        try it.open("outside").run(
            "\(it.table) VACUUM INTO '\(path)/e'; ATTACH '\(path)/f' AS f; CREATE TABLE f.t AS SELECT * FROM t")
        try it.vault.database(named: "own").run("ATTACH '\(path)/b' AS b; DELETE FROM b.t WHERE rowid < 3")
        #expect(
            try ["a", "b", "c", "d", "e", "f"].map { try it.rowCount("Stores/" + $0) } == [
                200, 199, 200, 200, 201, 201,
            ])
        #expect(try it.leaks() == [])
    }

    @Test(arguments: ["delete", "wal"])
    func whatCannotBeDoneChangesNothing(journal: String) throws {
        let owner = try it.open()
        try owner.run("PRAGMA journal_mode = \(journal); \(fill(7))")
        let plain = try it.open("outside")
        try plain.run(it.table)
        #expect(sqliteCode { try plain.backUp(to: owner) } == SQLITE_IOERR)
        #expect(folder.lastError?.code == .unsupported)
        #expect(try owner.run("PRAGMA page_size = 8192; VACUUM; PRAGMA page_size") == ["4096"])
        #expect(try it.rowCount() == 7)
        #expect(try it.leaks() == [])
    }

    @Test func theOwnerRenamesOverwritesAndDeletes() throws {
        let idle = try it.open()
        try idle.run(fill(1))
        try it.open("Stores/b").run("PRAGMA page_size = 1024; \(it.table) CREATE TABLE other(x)")
        try it.scratch.read("Stores/b").write(to: it.scratch["Stores/a"])
        #expect(try idle.run("SELECT count(*) FROM t") == ["201"])
        try Data().write(to: it.scratch["Stores/a"])
        #expect(try idle.run("\(fill(3)) SELECT count(*) FROM t") == ["3"])
        try FileManager.default.moveItem(at: it.scratch["Stores/b"], to: it.scratch["Stores/c"])
        #expect(try it.rowCount("Stores/c") == 201)

        try FileManager.default.removeItem(at: it.url)
        try Folders.make(it.url.path)
        try it.open().run(it.table)
        #expect(try it.leaks() == [])
        #expect(try it.vault.verify().isIntact)
    }

    @Test(arguments: ["delete", "wal"], [nil, 0, 0x3D] as [Int32?])
    func appleTruncates(journal: String, flags: Int32?) throws {
        let other = try it.open()
        try other.run("PRAGMA journal_mode = \(journal); \(it.table)")
        #expect(try it.open().truncate(flags: flags) == SQLITE_OK)
        let expected = flags == 0x3D ? ["0", "2", "wal"] : ["0", "0", journal]
        #expect(
            try other.run("SELECT count(*) FROM sqlite_master; PRAGMA auto_vacuum; PRAGMA journal_mode") == expected)
        #expect(try Files.status(of: it.scratch["Stores/a"].path)?.size == 4096)
        try other.run(it.table)
        #expect(try it.rowCount() == 201)
        #expect(try it.leaks() == [])
    }

    @Test(
        arguments: ["", "PRAGMA journal_mode = WAL; CREATE TABLE old(x)", "CREATE TABLE old(x)"],
        ["Stores/source", "source"])
    func appleReplaces(start: String, sourceName: String) throws {
        for pageSize in [512, 4096, 8192] {
            let source = try it.open("\(sourceName)\(pageSize)")
            try source.run("PRAGMA page_size = \(pageSize); PRAGMA journal_mode = WAL; \(it.table)")
            try source.run("CREATE TABLE bare(x); INSERT INTO bare(rowid, x) VALUES (77, 1)")
            let other = try it.open("Stores/\(pageSize)")
            try other.run(start)
            #expect(try it.open("Stores/\(pageSize)").replace(with: source) == SQLITE_OK)
            #expect(try other.run("SELECT name FROM sqlite_master; SELECT rowid FROM bare") == ["t", "bare", "77"])
            #expect(try it.rowCount("Stores/\(pageSize)") == 201)
        }
        #expect(try it.leaks() == [])
        #expect(try Folders.names(in: it.url.path).filter { $0.hasPrefix(".") } == [])
    }

    @Test func applesControlsAreRefusedForADatabaseThatIsOpenedByURI() throws {
        let connection = try BareConnection(it.vault.databaseFile(named: "own"))
        try connection.run(fill(3))
        #expect(connection.truncate() == SQLITE_PERM)
        #expect(try connection.replace(with: it.open()) == SQLITE_PERM)
        #expect(try connection.run("SELECT count(*) FROM t") == ["3"])
    }

    @Test func damageIsNeverCalledCorruption() throws {
        try it.open().run(it.table)
        try it.scratch.flip("Stores/a", at: 20_000)
        #expect(sqliteCode { try it.rowCount() } != SQLITE_CORRUPT)
        #expect(sqliteCode { try it.open().run("SELECT sum(length(body)) FROM t") } == SQLITE_IOERR)
        #expect(folder.lastError?.code == .damaged)
        try it.scratch.database("Stores/foreign").openOrCreate().close()
        try it.scratch.write("Stores/noise", .random(8192, seed: 1))
        #expect(sqliteCode { try it.open("Stores/foreign") } == SQLITE_AUTH)
        #expect(sqliteCode { try it.open("Stores/noise") } == SQLITE_AUTH)
    }

    @Test func fieldsWorkInARoutedDatabase() throws {
        try it.open().run(it.table)
        let body = try it.vault.field(String.self, "body")
        try it.vault.fieldDatabase(at: it.scratch["Stores/a"]).apply(.encrypt(table: "t", column: "body", as: body))
        #expect(try it.open().run("SELECT DISTINCT typeof(body) FROM t") == ["blob"])
        _ = try it.vault.fieldDatabase(at: it.scratch["Stores/new"], creating: true)
        try folder.check()
    }
}
