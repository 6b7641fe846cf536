import AtRestLegacy
import Foundation

enum MigrationBenchmark {
    static func run(folder: String, vaultPath: String, keyPath: String) throws {
        let vault = try Vault.open(
            at: URL(fileURLWithPath: vaultPath),
            using: AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity))
        let format = try LegacyFormat.cbc(
            key: SecretBytes(Data(repeating: 0x11, count: 32)), iv: Data(repeating: 0x22, count: 16))
        let report = try LegacyMigration(into: vault, removingOriginals: true).migrateFolder(
            at: URL(fileURLWithPath: folder)
        ) { _ in
            format.checking(.signature())
        }
        if let failure = report.failures.first?.value { throw failure }
    }
}
