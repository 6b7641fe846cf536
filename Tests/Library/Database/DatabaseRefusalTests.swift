import AtRest
import Foundation
import Testing

@Suite struct DatabaseRefusalTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test(arguments: [
        "SELECT json_extract('{}', ?)", "SELECT 1 'a' 'hunter2', ?", "SELECT * FROM f('a (b) ' || ?)",
        "SELECT * FROM f('*' || ?)", "SELECT * FROM f('NEAR(a b, ' || ? || ')')",
    ])
    func anErrorQuotesNoValue(sql: String) throws {
        let database = try scratch.database().openOrCreate()
        try database.run("CREATE VIRTUAL TABLE f USING fts5(body)")
        let error = try #require(failure { try database.read { try $0.first(String?.self, sql, ["hunter2"]) } })
        #expect(error.message.hasSuffix("a quoted value"), "\(error)")
        #expect(!error.message.contains("hunter2"), "\(error)")
    }

    @Test func aLaterFormatIsNotTakenForDamage() throws {
        try scratch.database().openOrCreate().run(fill(1))
        var pages = try scratch.read("db")
        for end in stride(from: 4096, through: pages.count, by: 4096) {
            pages[end - 44] += 1
            pages[end - 4..<end] = try Crypto.sha256(Data(pages[end - 52..<end - 4])).prefix(4)
        }
        try scratch.write("db", pages)
        expectRefusal(.unsupported, naming: "later format") { try scratch.database().openOrCreate() }
        #expect(try scratch.contents() == ["db": pages])
    }

    @Test(arguments: bothFormats)
    func aFrameThatChangesAfterItsCommitIsDamage(_ format: DatabaseFormat) throws {
        let file = try scratch.database(format: format)
        let count = "SELECT sum(length(body)) FROM t"
        let writer = try file.openOrCreate()
        try writer.run("PRAGMA journal_mode = WAL; \(fill(1))")
        let wal = try FileHandle(forWritingTo: scratch["db-wal"])
        try wal.seek(toOffset: wal.seekToEnd() - 2000)
        try wal.write(contentsOf: Data(count: 16))
        expectRefusal(.damaged, naming: "in its WAL") { try file.open().values(count) }
        withExtendedLifetime(writer) {}
    }
}
