import AtRestLegacy
import Foundation

/// An app with every kind of old data, in the container that `Tests/Command/sample_app.py` lays out.
func migrateSampleApp(in container: URL, keyPath: String) throws {
    let vault = try Vault.openOrCreate(
        at: container.appendingPathComponent("vault"),
        using: AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity))
    let keyring = LegacyItems(service: "sample")
    guard let defaults = UserDefaults(suiteName: "sample"), let stored = try keyring.secret(of: "password") else {
        exit(2)
    }
    let password = try Passphrase(String(decoding: stored.insecureExport(), as: UTF8.self))
    let cbc = try LegacyFormat.cbc(key: SecretBytes(Data(0..<32)), iv: Data(0..<16))
    let migration = LegacyMigration(into: vault, removingOriginals: true)
    let documents = container.appendingPathComponent("Documents")
    func done(_ report: LegacyReport) throws {
        if let failure = report.failures.first?.value { throw failure }
        guard report.missing.isEmpty, report.superseded.isEmpty else { throw AtRestError(.notFound, "\(report)") }
        step()
    }
    func step() { FileHandle.standardOutput.write(Data("step\n".utf8)) }
    step()

    let formats = [
        "enc": cbc.checking(.signature()), "rnc": .rnCryptor(passphrase: password), "json": .unencrypted,
        "b64": try LegacyFormat.cryptoJS(passphrase: password).checking(.utf8),
    ]
    try done(migration.migrateFolder(at: documents) { formats[URL(fileURLWithPath: $0).pathExtension] })

    let database = try vault.fieldDatabase(at: container.appendingPathComponent("Library/app.sqlite"))
    let catalog = try database.read { try $0.withSQL { Array(try $0.rows("SELECT path, salt, iv FROM attachment")) } }
        .map { row in
            let format = try LegacyFormat.pbkdf2CBC(passphrase: password, salt: row.value(at: 1), iv: row.value(at: 2))
            return try LegacyFile(
                at: documents.appendingPathComponent(row.value(at: 0)), format: format.checking(.signature()),
                named: row.value(at: 0))
        }
    try done(migration.migrateFiles(catalog))

    try done(
        migration.migrateDefaults(
            ["account"], from: defaults, format: LegacyFormat.defaultsDictionary(passphrase: password).checking(.utf8),
            as: .text))
    try done(migration.migrateDefaults(["authToken"], from: defaults, format: .unencrypted, as: .text))
    try done(migration.migrateItems(["refresh"], from: keyring, as: .text))
    try done(migration.migrateItems(["pin"], from: keyring, format: cbc.checking(.utf8), as: .text))

    try database.migrate([
        .encrypt(
            table: "user", column: "name", as: vault.field(String.self, "user.name", search: .exact, order: .standard),
            from: .legacy(cbc.checking(.utf8), as: .text), clearing: ["name_hash", "name_order"]),
        .encrypt(table: "user", column: "password", as: vault.field(String.self, "user.password")),
    ])
}
