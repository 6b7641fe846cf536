import AtRest
import Foundation
import Testing

@Suite struct LostFieldTests {
    let fixture: VaultFixture
    let vault: Vault
    let name: Field<String?>
    let database: FieldDatabase

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        name = try vault.field(String?.self, "name")
        try BareConnection(fixture.scratch["db"].path).run("CREATE TABLE user(id INTEGER PRIMARY KEY, name)")
        database = try vault.fieldDatabase(at: fixture.scratch["db"])
        try database.apply(.encrypt(table: "user", column: "name", as: name))
    }

    func rebuild(as table: String, column: String) throws {
        try BareConnection(fixture.scratch["db"].path).run(
            """
            CREATE TABLE n(id INTEGER PRIMARY KEY, \(column)); INSERT INTO n SELECT id, name FROM user;
            DROP TABLE user; ALTER TABLE n RENAME TO \(table)
            """)
    }

    @Test(arguments: [["user", "fullName"], ["person", "name"], ["person", "fullName"]])
    func nothingIsPutUntilTheFieldHasItsNewColumn(place: [String]) throws {
        try rebuild(as: place[0], column: place[1])
        let put = { try database.write { try $0.put(["id": 1, place[1]: "Marker Text"], in: place[0]) } }
        expectRefusal(.damaged, naming: "which is gone", put)
        try database.apply(.encrypt(table: place[0], column: place[1], as: name))
        try put()
        #expect(try fixture.scratch.read("db").range(of: "Marker Text".data) == nil)
    }

    @Test func aFieldThatWasDroppedCanBeForgotten() throws {
        try rebuild(as: "user", column: "nickname")
        try database.apply(.decrypt(name))
        try database.write { try $0.put(["id": 1, "nickname": "plain"], in: "user") }
        #expect(try BareConnection(fixture.scratch["db"].path).run("SELECT nickname FROM user") == ["plain"])
    }

    @Test func oneWhoseValuesHaveOnlyMovedIsNotForgotten() throws {
        try database.write { try $0.put(["id": 1, "name": "Ann"], in: "user") }
        try rebuild(as: "person", column: "fullName")
        expectRefusal(.invalidArgument, naming: "person.fullName") { try database.apply(.decrypt(name)) }
    }

    @Test func anAppsOwnKeysCanFollowTheVaultsLock() throws {
        let keys = OpeningTests.Rotating()
        let tied = try vault.field(String.self, "note", keys: keys, search: .exact)
        let sealed = try tied.seal("hello", row: 1).ciphertext
        #expect(try Field(String.self, "note", keys: keys).open(sealed, row: 1) == "hello")
        let own = try vault.fieldDatabase(at: fixture.scratch["own"], keys: keys, creating: true)
        try own.write {
            try $0.withSQL {
                _ = try $0.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, note); INSERT INTO t VALUES (1, 'x')")
            }
        }
        try own.apply(.encrypt(table: "t", column: "note", as: tied))
        #expect(try own.read { try $0.list(in: "t") }.count == 1)

        vault.lock()
        #expect(failure { try tied.open(sealed, row: 1) }?.code == .keyUnavailable)
        #expect(failure { try tied.seal("hello", row: 1) }?.code == .keyUnavailable)
        #expect(failure { try own.read { try $0.list(in: "t") } }?.code == .keyUnavailable)
        try vault.unlock(using: fixture.key)
        #expect(try tied.open(sealed, row: 1) == "hello")
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [])
        #expect(failure { try tied.open(sealed, row: 1) }?.code == .notFound)
    }

    @Test(arguments: [
        "ALTER TABLE user RENAME TO old; CREATE TABLE user(id INTEGER PRIMARY KEY, name)",
        "ALTER TABLE user RENAME name TO old; ALTER TABLE user ADD name",
    ])
    func aPlainColumnThatTookARenamedFieldsPlaceIsNotWritten(change: String) throws {
        try BareConnection(fixture.scratch["db"].path).run(change)
        let put = { try database.write { try $0.put(["id": 1, "name": "plain"], in: "user") } }
        try database.write { try $0.put(["id": 1], in: "user") }
        expectRefusal(.damaged, naming: "has taken that name", put)
        try database.apply(.rotate)
        try put()
    }
}
