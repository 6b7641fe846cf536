import AtRest
import Foundation
import Testing

@Suite struct PageDamageTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    func make(_ format: DatabaseFormat, _ sql: String = fill(100), name: String = "db") throws -> Data {
        try scratch.database(name, format: format).openOrCreate().run(sql)
        return try scratch.read(name)
    }

    func damagedPages(in bytes: Data) throws -> [Int64] {
        try scratch.write("bad", bytes)
        #expect(failure { try scratch.database("bad").open().values("SELECT * FROM t") }?.code == .damaged)
        return try scratch.database("bad").verify().damagedPages
    }

    @Test(arguments: bothFormats)
    func everyPartOfAPageIsAuthenticated(_ format: DatabaseFormat) throws {
        let bytes = try make(format)
        #expect(try scratch.database().verify().isIntact)
        for page in [0, 1, 4] {
            // SQLCipher's salt cannot be told from a wrong key.
            let start = page == 0 && format != .native ? 16 : 0
            for offset in Array(start..<40) + [2000] + Array(4010..<4096) {
                let changed = bytes.flipping(bit: (page * 4096 + offset) * 8 + offset % 8)
                #expect(try damagedPages(in: changed) == [Int64(page + 1)], "\(page) \(offset)")
            }
        }
    }

    @Test func theOnlyPageOfANativeDatabaseIsDamagedAndNotAWrongKey() throws {
        let bytes = try make(.native, "PRAGMA user_version = 1")
        for offset in Array(0..<32) + Array(4016..<4096) {
            try scratch.write("bad", bytes.flipping(bit: offset * 8))
            #expect(failure { try scratch.database("bad").open() }?.code == .damaged, "\(offset)")
        }
    }

    @Test(arguments: bothFormats)
    func swappedZeroedForeignAndMissingPages(_ format: DatabaseFormat) throws {
        let bytes = try make(format)
        let foreign = try make(format, name: "twin")
        let last = Int64(bytes.count / 4096)
        func page(_ number: Int, of data: Data) -> Data { data.subdata(in: (number - 1) * 4096..<number * 4096) }
        func with(_ pages: [Int: Data]) -> Data { Data((1...Int(last)).flatMap { pages[$0] ?? page($0, of: bytes) }) }
        #expect(try damagedPages(in: with([3: page(4, of: bytes), 4: page(3, of: bytes)])) == [3, 4])
        #expect(try damagedPages(in: with([5: Data(count: 4096)])) == [5])
        #expect(try damagedPages(in: with([5: page(5, of: foreign)])) == [5])
        #expect(try damagedPages(in: bytes.dropLast(1)) == [last])
        #expect(try damagedPages(in: bytes.dropLast(8192)) == [last - 1, last])
        if format == .native { #expect(try damagedPages(in: with([1: Data(count: 4096)])) == [1]) }
        for length in format == .native ? [10, 2000, 2048] : [10, 2000] {
            try scratch.write("bad", bytes.prefix(length))
            #expect(failure { try scratch.database("bad").open() }?.code == .damaged)
        }
    }

    /// SQLite itself would take the missing end of a long value to be zeros.
    @Test func aCutBehindAWALIsNoticed() throws {
        let database = try scratch.database().openOrCreate()
        try database.run("CREATE TABLE t(x); INSERT INTO t VALUES (randomblob(9000)); PRAGMA journal_mode = WAL")
        try database.run("PRAGMA user_version = 1")
        try scratch.snapshot(as: "bad")
        try scratch.write("bad", scratch.read("db").dropLast(4096))
        #expect(failure { try scratch.database("bad").open().values("SELECT * FROM t") }?.code == .damaged)
    }

    @Test(arguments: ["DELETE", "WAL"])
    func aPageThatIsMovedBeforeItIsWrittenIsNoCut(mode: String) throws {
        let connection = try scratch.database().connect(creating: true)
        try connection.execute(
            """
            PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = \(mode);
            BEGIN; CREATE TABLE a(x); INSERT INTO a VALUES (zeroblob(9000)); CREATE TABLE b(x); COMMIT
            """)
        #expect(try scratch.database().verify().isIntact)
    }

    @Test func anAbsurdPageCountInAPlaintextHeaderIsReportedAtOnce() throws {
        let format = DatabaseFormat.sqlCipher(
            try SQLCipherSettings(pragmas: [
                "cipher_plaintext_header_size=32", "cipher_salt=" + Data(count: 16).hexDigits,
            ]))
        try scratch.write("bad", make(format).flipping(bit: 28 * 8 + 6))
        #expect(try scratch.database("bad", format: format).verify().damagedPageCount == 1 << 30)
    }

    @Test(arguments: bothFormats)
    func freePagesThatSQLiteSkipsAreSealedToo(_ format: DatabaseFormat) throws {
        _ = try make(format, "PRAGMA secure_delete = OFF; BEGIN; \(fill(2000)) DELETE FROM t; COMMIT")
        let report = try scratch.database().verify()
        #expect(report.isIntact)
        #expect(report.pageCount > 100)
    }

    @Test(arguments: bothFormats, ["DELETE", "WAL"])
    func anotherPageSizeIsRefusedAndTheDataSurvives(format: DatabaseFormat, mode: String) throws {
        let database = try scratch.database(format: format).openOrCreate()
        try database.run("PRAGMA journal_mode = \(mode); \(fill(100))")
        for size in [1024, 8192] {
            // In WAL mode SQLite itself ignores the request.
            #expect(
                failure { try database.run("PRAGMA page_size = \(size); VACUUM") }?.code
                    == (mode == "WAL" ? nil : .unsupported))
            #expect(try scratch.database().open().values("SELECT count(*) FROM t") == [[.integer(100)]])
        }
        #expect(try scratch.database().verify().isIntact)
    }
}
