import AtRest
import AtRestCSQLite
import Foundation

struct VaultBenchmark {
    let path: String
    let keyPath: String

    /// Prints the seconds that one such operation takes.
    func run(_ operation: String) throws {
        let url = URL(fileURLWithPath: path)
        let key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        let vault = try Vault.open(at: url, using: key)
        switch operation {
        case "open":
            try time(200) { _ = try Vault.open(at: url, using: key) }
        case "read":
            let names = try vault.files.list().map(\.name)
            try time(3000) { _ = try vault.files.read(named: names.randomElement() ?? "") }
        case "preference":
            let token = VaultPreferenceKey<String>("session.token")
            try vault.preferences.set("abc", for: token)
            try time(300_000) {
                guard try vault.preferences.value(for: token) == "abc" else { throw AtRestError(.io, "a wrong value") }
            }
        default:
            try plainPointQuery()
        }
    }

    /// Opening lightly upgrades nothing, and flushes nothing.
    func writeOnce(_ kind: String) throws {
        let key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        let vault = try Vault.openLightly(at: URL(fileURLWithPath: path), using: key)
        if kind == "file" {
            try vault.files.write(Data(count: 30_000), named: "new")
        } else {
            try vault.preferences.set("abc", for: VaultPreferenceKey<String>("session.token"))
        }
    }

    private func plainPointQuery() throws {
        var connection: OpaquePointer?
        var statement: OpaquePointer?
        sqlite3_open(path + ".plain", &connection)
        let setup =
            "CREATE TABLE IF NOT EXISTS p(name TEXT PRIMARY KEY, value); REPLACE INTO p VALUES ('session.token', 'abc')"
        sqlite3_exec(connection, "PRAGMA journal_mode = WAL; " + setup, nil, nil, nil)
        sqlite3_prepare_v2(connection, "SELECT value FROM p WHERE name = 'session.token'", -1, &statement, nil)
        try time(300_000) {
            guard sqlite3_step(statement) == SQLITE_ROW, sqlite3_column_bytes(statement, 0) == 3,
                sqlite3_reset(statement) == SQLITE_OK
            else { throw AtRestError(.io, "the plain query failed") }
        }
        sqlite3_finalize(statement)
        sqlite3_close(connection)
    }

    private func time(_ count: Int, _ work: () throws -> Void) rethrows {
        print(try seconds { for _ in 0..<count { try work() } } / Double(count))
    }
}
