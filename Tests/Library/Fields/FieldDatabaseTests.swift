import Foundation
import Testing

@testable import AtRest
@testable import AtRestFields

@Suite struct FieldDatabaseTests {
    struct Stop: Error {}

    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    @discardableResult
    func sql(_ text: String) throws -> [String] { try BareConnection(fixture.scratch["db"].path).run(text) }
    func open() throws -> FieldDatabase { try vault.fieldDatabase(at: fixture.scratch["db"]) }

    func name(search: FieldSearch = [.exact, .prefix], order: FieldOrder? = .standard, unique: Bool = false) throws
        -> Field<String?>
    {
        try vault.field(String?.self, "name", search: search, order: order, options: FieldOptions(isUnique: unique))
    }

    func encrypted(_ schema: String = "id INTEGER PRIMARY KEY, name TEXT", unique: Bool = false) throws -> FieldDatabase
    {
        try sql("CREATE TABLE t(\(schema)); INSERT INTO t(id, name) VALUES (1, 'Bo'), (2, 'Ann'), (3, 'Cy')")
        let database = try open()
        try database.migrate([.encrypt(table: "T", column: "NAME", as: name(unique: unique))])
        return database
    }

    func names(_ database: FieldDatabase, in table: String = "t", by column: String = "name") throws -> [String?] {
        try database.read { try $0.list(in: table, orderBy: column).map { try $0.value(column) } }
    }

    /// Random writes, rotations and migrations that are cut short, beside a plaintext twin.
    @Test(arguments: 0..<(isThorough ? 40 : 3))
    func itAgreesWithAPlaintextTwin(seed: Int) throws {
        var generator = SeededGenerator(state: UInt64(seed))
        func word() -> String {
            (0..<Int.random(in: 0...4, using: &generator)).compactMap { _ in
                ["a", "b", "%", "山"].randomElement(using: &generator)
            }.joined()
        }
        let key = [
            "id INTEGER PRIMARY KEY, name)", "id TEXT PRIMARY KEY, name TEXT) WITHOUT ROWID",
            "id INT, name, k DEFAULT 'k', PRIMARY KEY(k, id))",
        ][seed % 3]
        try sql(
            "PRAGMA journal_mode = \(seed % 2 == 0 ? "WAL" : "DELETE"); CREATE TABLE t(\(key); CREATE TABLE twin(\(key)"
        )
        let database = try open()
        for _ in 0..<250 {
            let id = Int.random(in: 0..<60, using: &generator)
            let value = Int.random(in: 0..<8, using: &generator) == 0 ? nil : word()
            switch Int.random(in: 0..<20, using: &generator) {
            case 0: try sql("DELETE FROM t WHERE id = \(id); DELETE FROM twin WHERE id = \(id)")
            case 1: try sql("UPDATE t SET name = NULL WHERE id = \(id); UPDATE twin SET name = NULL WHERE id = \(id)")
            case 2: if id < 20 { try vault.rotate() }
            case 3...5:
                let field = try name(search: FieldSearch(rawValue: id % 4), order: id % 3 == 0 ? nil : .standard)
                let step: FieldMigrationStep =
                    id % 7 == 0
                    ? .decrypt(field) : id % 7 == 1 ? .rotate : .encrypt(table: "t", column: "name", as: field)
                let patience = Locked(Int.random(in: 0..<12, using: &generator))
                do {
                    try database.apply(step) { _ in
                        if patience.withValue({
                            $0 -= 1
                            return $0
                        }) < 0 {
                            throw Stop()
                        }
                    }
                } catch is Stop {}
            default:
                let row: [String: (any SQLValueConvertible)?] =
                    seed % 3 == 2 ? ["id": id, "name": value, "k": "k"] : ["id": id, "name": value]
                try database.write { for table in ["t", "twin"] { try $0.put(row, in: table) } }
            }
            try database.read { transaction in
                func twin(_ rest: String, _ arguments: String?...) throws -> [SQLRow] {
                    try transaction.withSQL { Array(try $0.rows("SELECT * FROM twin \(rest)", arguments)) }
                }
                let text = word()
                let other = word()
                #expect(try transaction.list(in: "t", orderBy: "name") == twin("ORDER BY name, id"))
                #expect(
                    try transaction.list(
                        in: "t", orderBy: "name", from: text, through: other, descending: true, limit: 9, offset: 1)
                        == twin("WHERE name BETWEEN ? AND ? ORDER BY name DESC, id DESC LIMIT 9 OFFSET 1", text, other))
                guard try transaction.spec(ofColumn: "name", in: "t") != nil else { return }
                #expect(
                    try transaction.find(in: "t", where: "name", .exact, value)
                        == twin("WHERE name IS ? ORDER BY id", value))
                #expect(
                    try transaction.find(in: "t", where: "name", .prefix, text)
                        == twin("WHERE instr(name, ?) = 1 ORDER BY id", text))
                #expect(
                    try transaction.find(in: "t", where: "name", .contains, text)
                        == twin("WHERE instr(name, ?) ORDER BY id", text))
            }
        }
        #expect(try sql("PRAGMA integrity_check") == ["ok"])
    }

    @Test func halfWayThroughTheBatchesEverythingIsFound() throws {
        try sql(
            "CREATE TABLE t(id INTEGER PRIMARY KEY, body); \(fill(21_000).replacingOccurrences(of: "%0300d", with: "row %d"))"
        )
        let steps: [FieldMigrationStep] = [.encrypt(table: "t", column: "body", as: try name(order: nil))]
        #expect(throws: Stop.self) { try open().migrate(steps) { if $0.completedUnitCount > 20_000 { throw Stop() } } }
        #expect(try sql("SELECT typeof(body), count(*) FROM t GROUP BY 1") == ["blob|20000", "text|1000"])
        // An older writer, behind the cursor.
        try sql("UPDATE t SET body = 'row 20 again' WHERE id = 5")
        for _ in 0..<2 {
            #expect(try open().read { try $0.find(in: "t", where: "body", .prefix, "ROW 20").count } == 1112)
            try open().migrate(steps)
        }
        #expect(try fixture.scratch.read("db").range(of: "row 2".data) == nil)
    }

    @Test func stepsTakeAnyVersionToTheNewest() throws {
        let city = try vault.field(String?.self, "city")
        let steps: [FieldMigrationStep] = [
            .encrypt(table: "t", column: "name", as: try name(search: [], order: nil)),
            .encrypt(table: "t", column: "city", as: city),
            .reindex(try name()), .rotate, .decrypt(city), .reindex(try name(search: .prefix, order: .locale("sv"))),
        ]
        for version in steps.indices {
            try sql(
                "DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS atrest_fields; CREATE TABLE t(id INTEGER PRIMARY KEY, name, city)"
            )
            try sql("INSERT INTO t VALUES (1, 'Åke', CAST(x'ff00' AS TEXT)), (2, 'Zoe', 1.5), (3, NULL, x'')")
            try open().migrate(Array(steps.prefix(version)))
            try open().migrate(steps)
            #expect(try names(open()) == [nil, "Zoe", "Åke"])
            #expect(try sql("SELECT count(*) FROM pragma_table_info('t')") == ["5"])
            #expect(
                try sql("SELECT typeof(city), hex(city) FROM t ORDER BY id") == ["text|FF00", "real|312E35", "blob|"])
        }
        #expect(failure { try open().migrate([]) }?.code == .unsupported)
    }

    @Test func aPlainColumnFindsDecryptedRows() throws {
        let database = try encrypted("id INTEGER PRIMARY KEY, name TEXT, city")
        try sql("UPDATE t SET city = 'Umeå' WHERE id != 2")
        func found(_ column: String, _ value: (any SQLValueConvertible)?) throws -> [String] {
            try database.read { try $0.find(in: "t", where: column, .exact, value).map { try $0.value("name") } }
        }
        #expect(
            try [found("ID", 3), found("city", "Umeå"), found("city", nil), found("id", 9)] == [
                ["Cy"], ["Bo", "Cy"], ["Ann"], [],
            ])
    }

    @Test func renamingAndRebuildingLoseNothing() throws {
        let database = try encrypted()
        // As the manual advises for a migration of several steps. OrdinaryInputTests has the other case.
        try sql(
            #"PRAGMA legacy_alter_table = OFF; ALTER TABLE t RENAME TO "a ""b"; ALTER TABLE "a ""b" RENAME name TO "select"; ALTER TABLE "a ""b" RENAME id TO "x y"; CREATE TABLE t(name)"#
        )
        try database.write { try $0.put(["select": "Al"], in: "a \"b") }
        #expect(try names(database, in: "a \"b", by: "select") == ["Al", "Ann", "Bo", "Cy"])
        try database.apply(.rotate)
        try sql(
            #"CREATE TABLE n("x y" INTEGER PRIMARY KEY, "select"); INSERT INTO n SELECT "x y", "select" FROM "a ""b"; DROP TABLE "a ""b"; ALTER TABLE n RENAME TO "a ""b""#
        )
        for _ in 0..<2 {
            #expect(try database.read { try $0.find(in: "a \"b", where: "select", .exact, "ann").count } == 1)
            try database.apply(.rotate)
        }
        #expect(try sql(#"SELECT count(*) FROM pragma_index_list('a "b')"#) == ["4"])
    }

    @Test(arguments: [
        "UPDATE t SET name = 'Eve' WHERE id = 1", "UPDATE t SET name = (SELECT name FROM t WHERE id = 2) WHERE id = 1",
        "UPDATE t SET id = 9 WHERE id = 1", "DROP TABLE atrest_fields", "DELETE FROM atrest_fields",
        "UPDATE atrest_fields SET ledger = substr(ledger, 1, 90)",
        "CREATE TABLE n(id INTEGER PRIMARY KEY, name); INSERT INTO n SELECT id, iif(id = 1, 'Eve', name) FROM t; DROP TABLE t; DROP TABLE atrest_fields; ALTER TABLE n RENAME TO t",
    ])
    func tamperingIsDamage(change: String) throws {
        let database = try encrypted()
        try sql(change)
        #expect(failure { try names(database) }?.code == .damaged)
        #expect(failure { try database.read { try $0.list(in: "t") } }?.code == .damaged)
        #expect(
            failure { try database.apply(.encrypt(table: "t", column: "name", as: name(search: .exact))) }?.code
                == .damaged)
    }

    @Test(arguments: ["n", "sqlitenotes"]) func purgingKeepsTheRowidsOfOtherTables(table: String) throws {
        try sql("CREATE TABLE \(table)(body); INSERT INTO \(table) VALUES (1), (2), (3)")
        try sql("DELETE FROM \(table) WHERE body = 1")
        _ = try encrypted()
        #expect(try sql("SELECT rowid, body FROM \(table)") == ["2|2", "3|3"])
        #expect(try sql("SELECT name FROM pragma_index_list('\(table)')").isEmpty)
    }

    @Test func aFieldThatHasMovedOrStartedOverIsTakenBackIn() throws {
        let database = try encrypted()
        try sql("CREATE TABLE p(id INTEGER PRIMARY KEY, name); INSERT INTO p SELECT id, name FROM t; DROP TABLE t")
        try database.apply(.rotate)
        #expect(try database.read { try $0.freeFieldName(forColumn: "name", in: "p") } == "name")
        try database.apply(.encrypt(table: "p", column: "name", as: name()))
        #expect(try names(database, in: "p") == ["Ann", "Bo", "Cy"])
        try sql(
            "DROP TABLE p; CREATE TABLE p(id INTEGER PRIMARY KEY, name); INSERT INTO p VALUES (1, 'Di'), (2, 'Eleonora')"
        )
        #expect(failure { try names(database, in: "p") }?.code == .damaged)
        try database.apply(.encrypt(table: "p", column: "name", as: name(search: [], order: nil)))
        try database.apply(.reindex(vault.field(String.self, "name", options: FieldOptions(padding: 64))))
        #expect(try names(database, in: "p") == ["Di", "Eleonora"])
        #expect(try sql("SELECT DISTINCT length(name) FROM p") == ["102"])
    }

    @Test func aPutThatSQLiteWouldBendIsRefused() throws {
        let database = try encrypted(
            "id INTEGER PRIMARY KEY, name NOT NULL ON CONFLICT REPLACE DEFAULT 'x', mail UNIQUE ON CONFLICT IGNORE")
        try database.write { transaction in
            try transaction.put(["id": 1, "mail": "a"], in: "t")
            for row: [String: (any SQLValueConvertible)?] in [
                ["id": 3, "name": "Cy", "mail": "a"], ["id": 2, "name": nil], ["name": nil],
            ] {
                #expect(failure { try transaction.put(row, in: "t") }?.code == .constraintViolated)
            }
        }
        #expect(try names(database) == ["Ann", "Bo", "Cy"])
    }

    @Test func theWrongVaultIsTheWrongKey() throws {
        _ = try encrypted()
        #expect(failure { try Vault.temporary().fieldDatabase(at: fixture.scratch["db"]) }?.code == .wrongKey)
    }

    @Test(arguments: [
        ("name UNIQUE)", "UNIQUE"), ("name, x, UNIQUE(x, name))", "UNIQUE"),
        ("name CHECK (length(name) > 1))", "length("),
        ("name, x, CONSTRAINT differs CHECK (x != NAME))", "differs"), ("name, up AS (upper(name)))", "up AS"),
        ("x, name AS (x))", "generated"),
        ("name TEXT) STRICT", "STRICT"), ("name REFERENCES other(x))", "other"),
        ("name); CREATE INDEX lowered ON t(lower(name))", "lowered"),
        ("name); CREATE INDEX some ON t(id) WHERE name > 'm'", "some"),
        ("name); CREATE VIEW whole AS SELECT * FROM t", "whole"),
        ("name); CREATE TRIGGER onit AFTER UPDATE OF name ON t BEGIN SELECT 1; END", "onit"),
        (
            "name); CREATE TABLE u(a, b); CREATE TRIGGER copies AFTER INSERT ON t BEGIN INSERT INTO u SELECT * FROM t; END",
            "copies"
        ),
        ("name); CREATE TABLE u(a); CREATE TRIGGER sets AFTER DELETE ON u BEGIN UPDATE t SET name = 'x'; END", "sets"),
        ("name); CREATE VIRTUAL TABLE words USING fts5(name, content = 't')", "words"),
        ("name); CREATE VIRTUAL TABLE older USING fts4(content='t')", "older"),
        (
            "name); CREATE TABLE u(a); CREATE TRIGGER adds AFTER INSERT ON u BEGIN INSERT INTO t VALUES (NULL, new.a); END",
            "adds"
        ),
        ("name); CREATE TRIGGER moves AFTER INSERT ON t BEGIN UPDATE t SET id = -id; END", "moves"),
        ("name, FOREIGN KEY(id) REFERENCES u ON UPDATE CASCADE)", "ON UPDATE"),
        ("name); CREATE TABLE Z_METADATA(x)", "Core Data"),
    ])
    func whatDependsOnTheColumnIsNamed(rest: String, cause: String) throws {
        try sql("CREATE TABLE t(id INTEGER PRIMARY KEY, " + rest)
        let before = try fixture.scratch.read("db")
        let error = failure { try open().apply(.encrypt(table: "t", column: "name", as: name())) }
        #expect(error?.code == .invalidArgument, "\(error?.message ?? "")")
        #expect(error?.message.contains(cause) == true, "\(error?.message ?? "")")
        #expect(try fixture.scratch.read("db") == before)
    }

    @Test func rowsNeedAnID() throws {
        try sql(
            "CREATE TABLE t(code TEXT UNIQUE COLLATE NOCASE, other, name); INSERT INTO t VALUES ('a', 1, 'Ann'), (NULL, 1, 'Bo')"
        )
        let encrypt = { (id: String?) in
            try open().apply(.encrypt(table: "t", column: "name", as: name(), idColumn: id))
        }
        for (id, cause) in [(nil, "rowid"), ("other", "UNIQUE"), ("code", "NULL")] {
            #expect(failure { try encrypt(id) }?.message.contains(cause) == true)
        }
        try sql("DELETE FROM t WHERE code ISNULL")
        try encrypt("code")
        try open().write { try $0.put(["code": "A", "name": "Cy"], in: "t") }
        #expect(failure { try open().write { try $0.put(["name": "Di"], in: "t") } }?.code == .invalidArgument)
        #expect(try names(open()) == ["Cy"])
    }

    @Test func otherTriggersSeeOnlyTheAppsOwnWrites() throws {
        try sql("CREATE TABLE log(id)")
        let database = try encrypted(
            "id INTEGER PRIMARY KEY, name TEXT NOT NULL DEFAULT 'none', x); CREATE VIEW v AS SELECT x FROM t; CREATE TRIGGER edits AFTER UPDATE ON t BEGIN INSERT INTO log VALUES (new.id); END; CREATE INDEX plain ON t(name"
        )
        try database.write { transaction in
            for number in 0..<40 { try transaction.put(["name": "B\(100 + number)"], in: "t") }
            try transaction.put([:], in: "t")
            try transaction.put(["id": 2, "name": 42], in: "t")
        }
        #expect(try sql("SELECT * FROM log") == ["2"])
        #expect(try names(database).first == "42")
        #expect(try names(database).last == "none")
    }

    @Test func uniquenessHoldsAcrossKeyVersionsAndAFailedPutChangesNothing() throws {
        let database = try encrypted(unique: true)
        try vault.rotate()
        try database.write { transaction in
            #expect(failure { try transaction.put(["name": "ANN"], in: "t") }?.code == .constraintViolated)
            try transaction.put(["id": 2, "name": "ANN"], in: "t")
            for _ in 0..<2 { try transaction.put(["name": nil], in: "t") }
        }
        #expect(try names(database) == [nil, nil, "ANN", "Bo", "Cy"])
        try database.apply(.reindex(name()))
        try database.write { try $0.put(["name": "bo"], in: "t") }
        #expect(failure { try database.apply(.reindex(name(unique: true))) }?.code == .constraintViolated)
    }

    @Test func policiesApplyToAPut() throws {
        _ = try encrypted()
        var limits = Limits()
        limits.fieldBytes = 5
        let small = try Vault.open(at: fixture.url, using: fixture.key, limits: limits)
        let database = try small.fieldDatabase(at: fixture.scratch["db"])
        let put = { (id: Int, policy: SaveFailurePolicy) in
            try database.write { try $0.put(["id": id, "name": "too long"], in: "t", onFailure: policy) }
        }
        #expect(failure { try put(1, .throwError) }?.code == .limitExceeded)
        try put(2, .keepStoredValue { _, _ in })
        try put(3, .storeNil { _, _ in })
        small.lock()
        #expect(
            failure {
                try database.write { try $0.put(["id": 1, "name": "x"], in: "t", onFailure: .storeNil { _, _ in }) }
            }?.code == .keyUnavailable)
        #expect(try names(open()) == [nil, "Ann", "Bo"])
    }

    @Test func ranksAreRebuiltWhenTheCollationChanges() throws {
        let database = try encrypted()
        for mend in [
            { try database.apply(.rotate) }, { try database.write { try $0.put(["id": 1, "name": "Bo"], in: "t") } },
        ] {
            let rank = try database.write { transaction in
                let field = try #require(try transaction.layout().fields.first)
                try transaction.update(field) { $0.ranks = "another system's" }
                return field.entry.name(of: .rank)
            }
            try sql("UPDATE t SET \(rank) = 9 - id")
            #expect(try names(database) == ["Ann", "Bo", "Cy"])
            try mend()
            #expect(try sql("SELECT id FROM t ORDER BY \(rank)") == ["2", "1", "3"])
        }
    }
}
