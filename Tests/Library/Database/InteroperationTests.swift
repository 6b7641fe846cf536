import AtRest
import Foundation
import Testing

/// The URI, ATTACH and SQLite's backup API.
@Suite struct InteroperationTests {
    let scratch: Scratch
    let count = "SELECT count(*) FROM t"

    init() throws { scratch = try Scratch() }

    @Test(arguments: bothFormats)
    func aBareConnection(_ format: DatabaseFormat) throws {
        let file = try scratch.database(format: format)
        #expect(failure { try file.uri() }?.code == .notFound)
        try file.openOrCreate().close()
        try BareConnection(file).run("PRAGMA journal_mode = WAL; \(fill(100))")
        #expect(try file.open().values(count) == [[.integer(100)]])
        #expect(failure { try scratch.database(key: otherKey).uri() }?.code == .wrongKey)
        let plain = try BareConnection(scratch["plain"].path)
        let nameless = try BareConnection("")
        try file.prepare(nameless.handle)
        #expect(failure { try file.prepare(plain.handle) }?.code == .notEncrypted)

        try scratch.write("db", scratch.read("db").flipping(bit: 8 * 9000))
        #expect(throws: BareConnection.Failure.self) { try BareConnection(file).run("SELECT * FROM t") }
        #expect(file.lastError?.message.contains("page 3") == true)
    }

    @Test func aURIWithoutALiveKeyOpensAndCreatesNothing() throws {
        try scratch.database().openOrCreate().close()
        let orphan = try scratch.database().uri()
        for uri in [orphan, "file:\(scratch["new"].path)?vfs=atrest"] {
            #expect(throws: BareConnection.Failure.self) { try BareConnection(uri) }
        }
        #expect(throws: BareConnection.Failure.self) {
            try BareConnection(scratch.database()).run("VACUUM INTO '\(scratch["new"].path)'")
        }
        #expect(try scratch.names() == ["db"])
    }

    @Test(arguments: bothFormats)
    func attachedAndVacuumedFilesAreEncrypted(_ format: DatabaseFormat) throws {
        let keyed = try scratch.database("keyed", key: otherKey)
        try keyed.openOrCreate().close()
        let database = try scratch.database(format: format).openOrCreate()
        try database.withoutTransaction {
            try $0.execute("ATTACH ? AS a; ATTACH ? AS \"b\"\"\"", [keyed.uri(), scratch["same"].path])
        }
        // One commit across three files, so with a super-journal.
        try database.write {
            try $0.execute(
                "\(fill(50)) CREATE TABLE a.t AS SELECT * FROM t; CREATE TABLE \"b\"\"\".t AS SELECT * FROM t")
        }
        try database.withoutTransaction { try $0.execute("VACUUM INTO ?", [scratch["copy"].path]) }
        for file in [keyed, try scratch.database("same"), try scratch.database("copy")] {
            #expect(try file.open().values(count) == [[.integer(50)]])
        }
        #expect(try scratch.contents().values.allSatisfy { $0.range(of: "00000000".data) == nil })
        let error = failure { try scratch.database().open().run("ATTACH '\(scratch["typo"].path)' AS x") }
        #expect(error?.code == .notFound)
        #expect(try !scratch.names().contains("typo"))
    }

    @Test(arguments: [DatabaseFormat.sqlCipher(), .sqlCipher(.version3)])
    func aCopyKeepsTheFormatThatWasRecognised(_ format: DatabaseFormat) throws {
        try scratch.database(format: format).openOrCreate().run(fill(9))
        try scratch.database().open().run("VACUUM INTO '\(scratch["copy"].path)'")
        #expect(try scratch.database("copy").format() == format)
    }

    @Test func theBackupAPI() throws {
        let source = try scratch.database()
        let target = try scratch.database("b", key: otherKey, format: .sqlCipher())
        try source.openOrCreate().run(fill(100))
        try target.openOrCreate().close()
        try BareConnection(source).backUp(to: BareConnection(target))
        #expect(try target.open().values(count) == [[.integer(100)]])

        // A plain database has no room in its pages.
        let plain = try BareConnection(":memory:")
        try plain.run(fill(500))
        #expect(throws: BareConnection.Failure.self) { try plain.backUp(to: BareConnection(target)) }
        #expect(try target.open().values(count) == [[.integer(100)]])
        #expect(try target.verify().isIntact)
    }
}
