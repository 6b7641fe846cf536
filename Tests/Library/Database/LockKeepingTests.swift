import AtRestAudit
import Foundation
import Testing

@testable import AtRestCore

/// Closing any descriptor on a file drops the process's locks on it. A second process sees whether they are still held.
@Suite struct LockKeepingTests {
    enum Owner: CaseIterable { case vault, sqlCipher, plainSQLite }

    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func descriptorCount(on url: URL) throws -> Int {
        let file = try #require(try Files.status(of: url.path))
        return (0..<4096).count { (try? POSIXFileSystem().status($0))?.isSameFile(as: file) == true }
    }

    @Test(.needsProcesses, arguments: Owner.allCases, ["DELETE", "WAL"])
    func readingALiveDatabaseLeavesItsLocks(owner: Owner, mode: String) throws {
        let url = fixture.scratch["vault/databases/d.db"]
        let connection =
            switch owner {
            case .vault: try BareConnection(vault.databaseFile(named: "d"))
            case .plainSQLite: try BareConnection(url.path)
            case .sqlCipher: try BareConnection(newSQLCipherFile(at: url))
            }
        try connection.run("PRAGMA journal_mode = \(mode); \(fill(5)) BEGIN IMMEDIATE; \(fill(5))")
        let held = mode == "WAL" ? ["d.db", "d.db-shm"] : ["d.db"]
        try #require(try fixture.lockedNames() == held)

        let other = try Vault.temporary()
        for name in held {
            let file = fixture.scratch["vault/databases/" + name]
            _ = try FileInspection(fileAt: file)
            try other.files.importFile(at: file, named: name)
            try Encryptor(recipients: [fixture.identity.recipient]).encrypt(
                .file(file), to: .file(fixture.scratch["out"]))
            #expect(failure { try other.preferences.importPropertyList(at: file) } != nil)
            #expect(try other.files.info(named: name)?.size == Files.status(of: file.path)?.size)
        }
        try other.files.importFolder(at: fixture.url)
        _ = try Audit().run(at: fixture.url)
        #if APPLE
        try vault.setFileProtection(.complete)
        #endif
        #expect(try fixture.lockedNames() == held)
        try connection.run("COMMIT")
    }

    func newSQLCipherFile(at url: URL) throws -> DatabaseFile {
        let file = try DatabaseFile(at: url, key: testKey, options: DatabaseOptions(format: .sqlCipher()))
        try file.openOrCreate().close()
        return file
    }

    @Test func descriptorsNeitherPileUpNorOutliveTheDatabase() throws {
        let database = try fixture.scratch.database().openOrCreate()
        for _ in 0..<50 { #expect(try FileInspection(fileAt: fixture.scratch["db"]).type == .encryptedDatabase) }
        #expect(try descriptorCount(on: fixture.scratch["db"]) == 2)
        try database.close()
        #expect(try descriptorCount(on: fixture.scratch["db"]) == 0)
    }
}
