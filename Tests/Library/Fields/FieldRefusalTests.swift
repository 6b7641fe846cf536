import AtRest
import Foundation
import Testing

@Suite struct FieldRefusalTests {
    let fixture: VaultFixture
    let vault: Vault
    let name: Field<String?>

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        name = try vault.field(String?.self, "name")
        try sql(
            """
            CREATE TABLE t(id INTEGER PRIMARY KEY, name, other, code UNIQUE); INSERT INTO t VALUES (1, 'Ann', 'x', 7);
            CREATE TABLE u(code UNIQUE, name); INSERT INTO u VALUES (NULL, 'Bo'); CREATE VIEW v AS SELECT 1 AS name
            """)
    }

    @discardableResult
    func sql(_ text: String) throws -> [String] { try BareConnection(fixture.scratch["db"].path).run(text) }
    func open() throws -> FieldDatabase { try vault.fieldDatabase(at: fixture.scratch["db"]) }

    @Test func aRefusedStepChangesNothing() throws {
        let database = try open()
        let other = try vault.field(String?.self, "other")
        try database.apply(.encrypt(table: "t", column: "name", as: name))
        let before = try fixture.scratch.read("db")
        let unbound = try vault.field(String?.self, "name", options: FieldOptions(bindsRow: false))
        let steps: [(AtRestError.Code, String, FieldMigrationStep)] = [
            (.notFound, "no field", .reindex(other)),
            (.invalidArgument, "binds its rows", .reindex(unbound)),
            (.alreadyExists, "another field", .encrypt(table: "t", column: "name", as: other)),
            (.alreadyExists, "another column", .encrypt(table: "t", column: "other", as: name)),
            (.notFound, "no column", .encrypt(table: "t", column: "absent", as: other)),
            (.invalidArgument, "ordinary table", .encrypt(table: "v", column: "name", as: other)),
            (.invalidArgument, "other fields", .encrypt(table: "t", column: "other", as: other, idColumn: "code")),
            (.invalidArgument, "NULL", .encrypt(table: "u", column: "name", as: other, idColumn: "code")),
        ]
        for (code, cause, step) in steps { expectRefusal(code, naming: cause) { try database.apply(step) } }
        expectRefusal(.invalidArgument, naming: "negative") { try database.read { try $0.list(in: "t", limit: -1) } }
        #expect(try fixture.scratch.read("db") == before)
    }

    @Test func anEditedListOfStepsSkipsNothingSilently() throws {
        let database = try open()
        let unique = try vault.field(String?.self, "name", options: FieldOptions(isUnique: true))
        let first = FieldMigrationStep.encrypt(table: "t", column: "name", as: name)
        let second = FieldMigrationStep.encrypt(table: "t", column: "other", as: try vault.field(String?.self, "other"))
        let changed = FieldMigrationStep.encrypt(table: "t", column: "name", as: unique)
        try database.migrate([first])
        for list in [[second, first], [second], [.rotate], [.decrypt(name)]] {
            expectRefusal(.invalidArgument, naming: #"step 1 of this store was to encrypt "name""#) {
                try database.migrate(list)
            }
        }
        for list in [[changed], [changed, second], [changed, .rotate]] {
            expectRefusal(.invalidArgument, naming: "has changed") { try database.migrate(list) }
        }
        for _ in 0..<2 { try database.migrate([changed, second, .reindex(unique)]) }
        #expect(
            failure { try database.write { try $0.put(["id": 2, "name": "Ann"], in: "t") } }?.code
                == .constraintViolated)
    }

    @Test func aMigrationIsNotDoneWhileTheWALHoldsPlaintext() throws {
        let reader = try BareConnection(fixture.scratch["db"].path)
        try reader.run("PRAGMA journal_mode = WAL; UPDATE t SET name = 'canary'; BEGIN; SELECT * FROM t")
        let database = try open()
        let steps = [FieldMigrationStep.encrypt(table: "t", column: "name", as: name)]
        expectRefusal(.busy, naming: "old ones in the WAL") { try database.migrate(steps) }
        try reader.run("COMMIT")
        try database.migrate(steps)
        #expect(try fixture.tree().values.allSatisfy { $0.range(of: "canary".data) == nil })
    }

    @Test func aTableThatLostItsKeyIsDamaged() throws {
        try open().apply(.encrypt(table: "t", column: "name", as: name))
        try sql("CREATE TABLE copy AS SELECT id, name FROM t; DROP TABLE t; ALTER TABLE copy RENAME TO t")
        expectRefusal(.damaged, naming: "unique key") { try open().read { try $0.list(in: "t") } }
    }

    @Test func unusableOptions() {
        expectRefusal(.invalidArgument, naming: "padding") {
            try vault.field(Int.self, "n", options: FieldOptions(padding: 0))
        }
    }
}
