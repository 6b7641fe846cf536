import AtRestLegacy
import Foundation

/// Does each line of standard input to one vault, for `Tests/Command/test_mixed_work.py`, and answers in JSON.
final class MixedWork {
    private let root: URL
    private let key: [Protector]
    private let old: LegacyFormat
    private var handles: (vault: Vault, databases: [String: EncryptedDatabase], fields: FieldDatabase)?

    init(in root: URL, keyPath: String) throws {
        self.root = root
        key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        old = try .cbc(key: SecretBytes(Data(0..<32)), iv: Data(0..<16)).checking(.utf8)
    }

    func run() throws {
        while let words = readLine()?.split(separator: " ").map(String.init) {
            var answer: [String: Any] = [:]
            do {
                answer["state"] = try perform(words[0], Array(words.dropFirst()))
            } catch let error as AtRestError {
                answer = ["error": error.code.description, "message": error.message]
            }
            FileHandle.standardOutput.write(try JSONSerialization.data(withJSONObject: answer) + [0x0A])
        }
    }

    private subscript(name: String) -> URL { root.appendingPathComponent(name) }

    /// A word such as `17x900` stands for that word, repeated to 900 bytes more than itself.
    private func content(_ word: String) -> Data {
        let size = word.utf8.count + 1 + (word.split(separator: "x").last.flatMap { Int($0) } ?? 0)
        return Data(String(repeating: word + " ", count: size / (word.utf8.count + 1) + 1).utf8).prefix(size)
    }

    /// The words of a file that has grown are joined with `+`.
    private func word(for data: Data) -> String {
        let first = String(decoding: data.prefix { $0 != 0x20 }, as: UTF8.self)
        guard data.starts(with: content(first)) else { return "altered" }
        let rest = data.dropFirst(content(first).count)
        return rest.isEmpty ? first : first + "+" + word(for: rest)
    }

    private func open() throws -> (vault: Vault, databases: [String: EncryptedDatabase], fields: FieldDatabase) {
        let vault = try Vault.openOrCreate(at: self["vault"], using: key)
        let databases = try ["DELETE", "WAL"].map { mode in
            let database = try vault.database(named: mode)
            try database.withoutTransaction {
                try $0.execute("PRAGMA journal_mode = \(mode); PRAGMA cache_size = 5; PRAGMA wal_autocheckpoint = 30")
                try $0.execute("CREATE TABLE IF NOT EXISTS t(name PRIMARY KEY, body)")
            }
            return (mode, database)
        }
        let fields = try vault.fieldDatabase(at: self["fields.db"], creating: true)
        try fields.write {
            try $0.withSQL { try $0.execute("CREATE TABLE IF NOT EXISTS t(name TEXT PRIMARY KEY, body)") }
        }
        return (vault, Dictionary(uniqueKeysWithValues: databases), fields)
    }

    private func perform(_ verb: String, _ words: [String]) throws -> [String: String]? {
        if verb == "reopen" { handles = nil }
        let (vault, databases, fields) = try handles ?? open()
        handles = (vault, databases, fields)
        let pairs = stride(from: 1, to: words.count, by: 2).map { (name: words[$0 - 1], word: words[$0]) }
        func field() throws -> Field<String> { try vault.field(String.self, "body", search: .exact, order: .standard) }
        func passphrase() throws -> Protector { .passphrase(try Passphrase(words[0]), workFactor: 1) }

        switch verb {
        case "reopen": break
        case "write": try vault.files.write(content(words[1]), named: words[0])
        case "cache": try vault.cache.write(content(words[1]), named: words[0])
        case "pieces": try vault.files.withWriter(named: words[0]) { try $0.write(content(words[1])) }
        case "many": try vault.files.write(Dictionary(uniqueKeysWithValues: pairs.map { ($0, .data(content($1))) }))
        case "append": try vault.files.append(content(words[1]), named: words[0])
        case "both":
            var change = VaultChange()
            change.write(content(words[1]), named: words[0])
            try change.set(content(words[1]), for: VaultPreferenceKey<Data>(words[0]))
            try vault.commit(change)
        case "soon":
            try vault.preferences.setSoon(content(words[1]), for: VaultPreferenceKey<Data>(words[0]))
            try vault.preferences.flush()
        case "delete": try vault.files.delete(named: words)
        case "move": try vault.files.move(named: words[0], to: words[1], replacing: true)
        case "evict": try vault.evictCache(toFit: 0)
        case "set": try vault.preferences.set(content(words[1]), for: VaultPreferenceKey<Data>(words[0]))
        case "unset": try vault.preferences.delete(named: words)
        case "DELETE", "WAL":
            try databases[verb]?.write {
                try $0.execute("PRAGMA user_version = 1")
                for (name, word) in pairs { try $0.execute("REPLACE INTO t VALUES (?, ?)", [name, content(word)]) }
            }
        case "vacuum": try databases[words[0]]?.withoutTransaction { try $0.execute("VACUUM") }
        case "rotate": try vault.rotate()
        case "protect": try vault.addProtector(passphrase())
        case "change": try vault.changePassphrase(to: Passphrase(words[0]), workFactor: 1)
        case "unprotect": try vault.removeProtector(id: vault.protectors()[1].id)
        case "drop":
            try DropBox(at: vault.url, recipient: vault.inbox.recipient()).drop(
                .data(content(words[1])), named: words[0])
        case "claim":
            try content(words[1]).write(to: self["download"])
            try DropBox(at: vault.url, recipient: vault.inbox.recipient()).claimFile(
                at: self["download"], named: words[0])
        case "drain":
            let report = try vault.inbox.drain()
            if let problem = report.postponed.first { throw AtRestError(.io, problem.message) }
        case "put":
            try fields.write { for (name, word) in pairs { try $0.put(["name": name, "body": word], in: "t") } }
        case "encrypt": try fields.apply(.encrypt(table: "t", column: "body", as: field()))
        case "decrypt": try fields.apply(.decrypt(field()))
        case "reseal": try fields.apply(.rotate)
        case "old": try old.insecureEncrypt(content(words[1])).write(to: self[words[0]])
        case "migrate":
            try LegacyMigration(into: vault, removingOriginals: true).migrateFile(
                at: self[words[0]], format: old, named: words[0])
        case "backup": try vault.backup(to: self["backup"])
        case "lock": vault.lock()
        case "unlock": try vault.unlock(using: key)
        case "look":
            let rows = try fields.read { try $0.list(in: "t") }.map {
                ("field " + (try $0.value(at: 0)), try $0.value(at: 1, as: String.self))
            }
            return try look(at: vault, databases, passphrases: words).merging(rows) { $1 }
        case "restore":
            let copy = try Vault.open(at: self["backup"], using: key)
            let copies = try databases.keys.map { ($0, try copy.databaseFile(named: $0, creating: false).open()) }
            return try look(at: copy, Dictionary(uniqueKeysWithValues: copies), passphrases: words)
        default: exit(2)
        }
        return nil
    }

    private func look(at vault: Vault, _ databases: [String: EncryptedDatabase], passphrases: [String]) throws
        -> [String: String]
    {
        var state: [String: String] = [:]
        for file in try vault.files.list() {
            state["file " + file.name] = word(for: try vault.files.read(named: file.name))
        }
        for name in try vault.preferences.names() {
            state["preference " + name] = try vault.preferences.value(for: VaultPreferenceKey<Data>(name)).map(word)
        }
        for (mode, database) in databases {
            for row in try database.read({ try $0.rows("SELECT * FROM t") }) {
                state[mode + " " + (try row.value(at: 0))] = word(for: try row.value(at: 1))
            }
        }
        if try vault.protectors().count > 1 {
            state["passphrase"] = passphrases.filter {
                (try? Vault.open(at: vault.url, using: [.passphrase(try Passphrase($0))])) != nil
            }.joined()
        }
        for problem in try vault.verify().problems { state["problem " + problem.item] = problem.message }
        return state
    }
}
