import AtRestAudit
import Foundation
import Testing

extension ReleaseFixture {
    private final class Sealer: ValueVisitor {
        var sealed: [String: StoredValue] = [:]

        func visit<Value>(_ field: Field<Value>, _ value: Value, row: any RowIdentifier) throws {
            let value = try field.seal(value, row: row)
            sealed[field.name] = StoredValue(ciphertext: value.ciphertext, token: value.exactToken)
        }
    }

    func write() throws {
        try FileManager.default.createDirectory(at: root, withIntermediateDirectories: false)
        try AgeIdentity.generate().insecureExport(to: .file(self["identity.txt"]))
        try TinkKeyset.generate().insecureExport(to: .file(self["keyset.json"]))
        try SecretBytes.random().insecureExportHex(to: .file(self["database.key"]))
        try writeFiles()
        try writeDatabases()
        let vault = try Vault.create(at: self["vault"], using: protectors())
        try fill(vault)
        try writeFields(in: vault)
        try secrets.set(SecretBytes(Self.short), named: "token")
        _ = failure {
            try Vault.open(
                at: vault.url,
                using: [.device(PretendHardware(), pin: Passphrase("0"), attempts: PINPolicy(countingIn: store))])
        }
        try JSONEncoder().encode(store.items.withValue { $0.mapValues { $0.insecureExport() } }).write(
            to: self["store.json"])
        let report = String(decoding: try Audit().run(at: self["identity.txt"]).json(), as: UTF8.self)
        try report.replacingOccurrences(of: root.path + "/", with: "").data.write(to: self["baseline.json"])
    }

    private func writeFiles() throws {
        let device = try deviceKeys.create(labeled: "mail", for: .agreement)
        let files = [
            "x25519.age": try Encryptor(recipients: [identity.recipient]),
            "p256tag.age": try Encryptor(recipients: [AgeRecipient(device.publicKey)], armored: true),
            "scrypt.age": try Encryptor(passphrase: passphrase, workFactor: 2),
            "stream.tink": Encryptor(keyset: try keyset, associatedData: "context".data),
        ]
        for (name, encryptor) in files { try encryptor.encrypt(.data(Self.short), to: .file(self[name])) }
    }

    /// Each is as a kill leaves it: with one commit, and in the middle of a second transaction.
    private func writeDatabases() throws {
        for (name, file) in try databases() {
            let database = try file.openOrCreate()
            let mode = name.hasSuffix("WAL") ? "WAL" : "DELETE"
            let paths = [name, name + (mode == "WAL" ? "-wal" : "-journal")].map { self[$0] }
            let contents = try database.withoutTransaction { sql in
                try sql.execute(
                    "PRAGMA journal_mode = \(mode); CREATE TABLE t(x); INSERT INTO t VALUES (?)", [Self.short])
                try sql.execute("PRAGMA cache_size = 1; BEGIN; UPDATE t SET x = zeroblob(16000); CREATE TABLE u(x)")
                defer { _ = try? sql.execute("ROLLBACK") }
                return try paths.map { try Data(contentsOf: $0) }
            }
            try database.close()
            for (path, content) in zip(paths, contents) { try content.write(to: path) }
        }
    }

    private func fill(_ vault: Vault) throws {
        try vault.files.write(["long": .data(Self.long.dropLast(100)), "empty": .data(Data())])
        try vault.files.append(Self.long.suffix(100), named: "long")
        try vault.files.adopt(
            .file(self["stream.tink"]), named: "adopted", keyset: keyset, associatedData: "context".data)
        try vault.cache.write(Self.short, named: "cached")
        try vault.database(named: "notes").write {
            try $0.execute("CREATE TABLE t(x); INSERT INTO t VALUES (?)", [Self.short])
        }
        try vault.secrets(in: store).set(SecretBytes(Self.short), named: "token")

        try vault.inbox.keepRecipient(in: store)
        let dropBox = try DropBox(at: vault.url, recipientIn: store)
        try dropBox.drop(.data(Self.short), named: "dropped", metadata: ["thread": "7"])
        for (name, content) in [("claimed", Self.short), ("sent", try Data(contentsOf: self["stream.tink"]))] {
            try content.write(to: self["download"])
            try dropBox.claimFile(at: self["download"], named: name, isEncrypted: name == "sent")
        }

        // So that some of it is under a key that is no longer the current one.
        try vault.rotate()
        try vault.files.write(Self.short, named: "写真/\u{E9}")
        try vault.preferences.set(Address(), for: VaultPreferenceKey<Address>("address"))
        try vault.preferences.set(Self.date, for: VaultPreferenceKey<Date>("date"))
        try vault.preferences.set(Self.short, for: VaultPreferenceKey<Data>("data"))
        try vault.preferences.setJSON(#"[1,null,"a"]"#.data, named: "json")
        try vault.preferences.importDefaults(["imported"], from: oldDefaults())
        try vault.preferences.set("changed since", for: VaultPreferenceKey<String>("imported"))
    }

    func oldDefaults() throws -> UserDefaults {
        let defaults = try #require(MemoryDefaults(suiteName: nil))
        defaults.values = ["imported": ["when": Self.date, "count": 3] as [String: Any]]
        return defaults
    }

    private func writeFields(in vault: Vault) throws {
        let database = try vault.fieldDatabase(at: self["fields.sqlite"], creating: true)
        try database.write { try $0.withSQL { try $0.execute("CREATE TABLE user(id INTEGER PRIMARY KEY, name, age)") } }
        try database.migrate(steps(in: vault))
        for (id, name) in Self.names.enumerated() {
            if id == 3 { try vault.rotate() }
            try database.write { try $0.put(["id": id, "name": name, "age": id == 1 ? nil : 40 - id], in: "user") }
        }
        let sealer = Sealer()
        try forEachValue(in: vault, sealer)
        try JSONEncoder().encode(sealer.sealed).write(to: self["values.json"])
    }
}
