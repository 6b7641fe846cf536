import AtRestLegacy
import Foundation
import Testing

@Suite struct ValueMigrationTests {
    struct Stop: Error {}

    let old: OldApp
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        old = OldApp()
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    @discardableResult
    func sql(_ text: String) throws -> [String] { try BareConnection(fixture.scratch["db"].path).run(text) }
    func open() throws -> FieldDatabase { try vault.fieldDatabase(at: fixture.scratch["db"]) }
    func sealed(_ text: String) throws -> String { try old.encrypt(text.data).base64EncodedString() }

    func step(clearing: [String] = ["hash", "position"]) throws -> FieldMigrationStep {
        .encrypt(
            table: "t", column: "name", as: try vault.field(String?.self, "name", search: .exact),
            from: try .legacy(old.format.checking(.utf8), as: .text), clearing: clearing)
    }

    func fill(_ count: Int) throws {
        try sql(
            """
            CREATE TABLE t(id INTEGER PRIMARY KEY, name, hash TEXT NOT NULL UNIQUE, position INTEGER);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < \(count))
            INSERT INTO t SELECT i, '\(sealed("Ann"))', 'oldhash' || i, i FROM n;
            UPDATE t SET name = NULL WHERE id = 1; UPDATE t SET name = x'\(old.encrypt(Data()).hexDigits)' WHERE id = 2;
            UPDATE t SET name = '\(sealed("太郎"))' WHERE id = \(count)
            """)
    }

    @Test func defaults() throws {
        let defaults = try #require(MemoryDefaults(suiteName: "atrest-test"))
        let dictionary = LegacyFormat.defaultsDictionary(passphrase: try Passphrase("pass"))
        defaults.set(
            try PropertyListSerialization.propertyList(from: dictionary.insecureEncrypt("[1, 2]".data), format: nil),
            forKey: "list")
        defaults.set(try sealed("one"), forKey: "text")
        defaults.set(try old.encrypt("two".data), forKey: "data")
        defaults.set(try sealed("old"), forKey: "taken")
        defaults.values["number"] = 7
        try vault.preferences.set("new", for: VaultPreferenceKey("taken"))
        let migration = LegacyMigration(into: vault, removingOriginals: true)
        #expect(
            failure { try migration.migrateDefaults(["text"], from: defaults, format: old.format, as: .text) }?.code
                == .invalidArgument)
        for _ in 0..<2 {
            let report = try migration.migrateDefaults(
                ["text", "data", "taken", "number", "never"], from: defaults, format: old.format.checking(.utf8),
                as: .text)
            #expect(report.migrated == ["data", "text"])
            #expect(report.missing == ["never"])
            #expect(report.failures.mapValues(\.code) == ["taken": .alreadyExists, "number": .invalidArgument])
            #expect(
                try migration.migrateDefaults(
                    ["list"], from: defaults, format: dictionary.checking(.json), as: .json([Int].self)
                ).migrated == ["list"])
        }
        #expect(
            ["text", "data", "list", "taken", "number"].filter { defaults.object(forKey: $0) != nil } == [
                "taken", "number",
            ])
        #expect(
            try ["text", "data", "taken"].map { try vault.preferences.value(for: VaultPreferenceKey<String>($0)) } == [
                "one", "two", "new",
            ])
        #expect(try vault.preferences.value(for: VaultPreferenceKey<[Int]>("list")) == [1, 2])
    }

    @Test func aColumnCarriesOnAndItsOldValuesNeverPassForPlaintext() throws {
        try fill(20_050)
        let database = try open()
        #expect(throws: Stop.self) {
            try database.migrate([step()]) { if $0.completedUnitCount > 20_000 { throw Stop() } }
        }
        #expect(try sql("SELECT count(*) FROM t WHERE typeof(name) = 'text'") == ["49"])
        #expect(try sql("SELECT hash FROM t WHERE id = 5") == ["oldhash5"])
        let unaware = try open()
        let field = try vault.field(String?.self, "name", search: .exact)
        for other in [FieldMigrationStep.rotate, .encrypt(table: "t", column: "name", as: field), .decrypt(field)] {
            #expect(failure { try unaware.apply(other) }?.code == .invalidArgument)
        }
        #expect(try database.read { try $0.find(in: "t", where: "name", .exact, "太郎").count } == 1)
        try unaware.migrate([step()])
        #expect(
            try ["Ann", "太郎", ""].map { name in
                try open().read { try $0.find(in: "t", where: "name", .exact, name).count }
            } == [20_047, 1, 1])
        let bytes = try fixture.scratch.read("db")
        #expect(try sql("SELECT count(position) FROM t") == ["0"])
        #expect(try ["oldhash", sealed("Ann")].allSatisfy { bytes.range(of: $0.data) == nil })
    }

    @Test func aColumnIsUntouchedUnlessAllOfItOpens() throws {
        try fill(9)
        try sql(
            "UPDATE t SET name = substr(name, 5) WHERE id = 8; ALTER TABLE t ADD COLUMN strict NOT NULL DEFAULT 1 CHECK (strict = 1)"
        )
        let before = try fixture.scratch.read("db")
        #expect(failure { try open().migrate([step()]) }?.message.hasPrefix("in row 8 of") == true)
        for column in ["id", "NAME", "typo"] {
            #expect(failure { try open().migrate([step(clearing: [column])]) }?.message.contains("column") == true)
        }
        #expect(failure { try open().migrate([step(clearing: ["strict"])]) }?.code == .constraintViolated)
        #expect(failure { try FieldImport<String>.legacy(old.format, as: .text) }?.code == .invalidArgument)
        #expect(try fixture.scratch.read("db") == before)
    }
}
