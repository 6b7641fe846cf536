import AtRest
import Foundation
import Testing

@Suite struct DatabaseSamples {
    let sandbox: Sandbox
    let key: SecretBytes
    let name: Field<String>
    var vault: Vault { sandbox.vault }
    var url: URL { sandbox["app.db"] }

    init() throws {
        sandbox = try Sandbox()
        key = try .random()
        name = try sandbox.vault.field(String.self, "User.name", search: [.exact, .prefix], order: .standard)
    }

    func makePlainDatabase() throws {
        try vault.fieldDatabase(at: url, creating: true).write {
            try $0.withSQL {
                try $0.execute(
                    "CREATE TABLE user(id INTEGER PRIMARY KEY, name, city); INSERT INTO user VALUES (1, 'Bo', '')")
            }
        }
    }

    @Test func wholeDatabases() throws {
        let text = "a note"
        let file = try DatabaseFile(at: url, key: .raw(key))
        let database = try file.openOrCreate()

        try database.write { transaction in
            try transaction.execute("CREATE TABLE IF NOT EXISTS note(id INTEGER PRIMARY KEY, body TEXT)")
            try transaction.execute("INSERT INTO note(body) VALUES (?)", [text])
        }

        struct Note: Decodable {
            let id: Int
            let body: String
        }
        let notes = try database.read { try $0.all(Note.self, "SELECT * FROM note") }
        #expect(notes.map(\.body) == [text])
        #expect(notes[0].id == 1)
    }

    @Test func options() throws {
        var options = DatabaseOptions()
        options.usesWAL = true
        options.enforcesForeignKeys = true
        options.jsonDates = .iso8601
        let database = try vault.database(named: "notes", options: options)
        #expect(try database.withoutTransaction { try $0.first(String.self, "PRAGMA journal_mode") } == "wal")
    }

    @Test func converting() throws {
        try makePlainDatabase()
        let file = try DatabaseFile(at: url, key: .raw(key))
        let backupURL = sandbox["backup"]
        let newKey = try SecretBytes.random()
        try DatabaseFile.plain(at: url).convert(to: DatabaseFile(at: url, key: .raw(key)))
        let report = try file.verify()
        try file.convert(to: DatabaseFile(at: backupURL, key: .raw(key)))
        try file.convert(to: DatabaseFile(at: url, key: .raw(newKey)))
        #expect(report.isIntact)
        for (url, key) in [(url, newKey), (backupURL, key)] {
            #expect(
                try DatabaseFile(at: url, key: .raw(key)).open().read {
                    try $0.all(String.self, "SELECT name FROM user")
                } == ["Bo"])
        }
    }

    @Test func aField() throws {
        let user = (uuid: UUID(), ())
        let name = try vault.field(String.self, "User.name", search: [.exact, .prefix], order: .standard)

        let sealed = try name.seal("Annika", row: user.uuid)
        let text = try name.open(sealed.ciphertext, row: user.uuid)
        #expect(text == "Annika")
    }

    @Test func searching() throws {
        typealias User = (uuid: UUID, nameCiphertext: Data?, token: Int32?)
        let users: [User] = try ["Bo", "Annika"].map {
            let uuid = UUID()
            let sealed = try name.seal($0, row: uuid)
            return (uuid, sealed.ciphertext, sealed.prefixToken)
        }
        func allUsers() -> [User] { users }
        func usersWithPrefixTokens(_ tokens: [Int32]) -> [User] {
            users.filter { $0.token.map(tokens.contains) == true }
        }
        let query = try name.query(prefix: "ann")
        let candidates = query.prefixTokens.map(usersWithPrefixTokens) ?? allUsers()
        let found = try query.filter(candidates) { ($0.nameCiphertext, $0.uuid) }
        #expect(found.map(\.uuid) == [users[1].uuid])
    }

    @Test func aTable() throws {
        try makePlainDatabase()
        let database = try vault.fieldDatabase(at: url)
        try database.migrate([
            .encrypt(table: "user", column: "name", as: try vault.field(String.self, "User.name")),
            .reindex(name),
        ])

        try database.write { try $0.put(["id": 7, "name": "Annika", "city": "Umeå"], in: "user") }
        let found = try database.read { try $0.find(in: "user", where: "name", .prefix, "ann") }
        let page = try database.read { try $0.list(in: "user", orderBy: "name", limit: 20) }
        try database.write { try $0.withSQL { try $0.execute("DELETE FROM user WHERE id = ?", [7]) } }
        #expect(try found.map { try $0.value("city") } == ["Umeå"])
        #expect(try page.map { try $0.value("name") } == ["Annika", "Bo"])
    }
}
