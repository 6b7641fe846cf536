import Foundation
import Testing

@testable import AtRest

@Suite struct VaultRefusalTests {
    struct ForgetfulStore: SecretStore {
        var kind = "forgetful"

        func secret(named name: String) -> SecretBytes? { nil }
        func addSecret(_ secret: SecretBytes, named name: String) {}
        func setSecret(_ secret: SecretBytes, named name: String) {}
        func names(withPrefix prefix: String) -> [String] { [] }
        func deleteSecret(named name: String) {}
    }

    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    @Test func noVaultIsMadeThatCouldNotBeOpened() throws {
        expectRefusal(.invalidArgument, naming: "needs a protector") { try Vault.create(at: fixture.url, using: []) }
        expectRefusal(.keyUnavailable, naming: "did not give back") {
            try Vault.create(at: fixture.url, using: [.secretStore(ForgetfulStore())])
        }
        expectRefusal(.invalidArgument, naming: "of the kind") {
            try fixture.create(.secretStore(ForgetfulStore(kind: "passphrase")))
        }
        #expect(try fixture.scratch.names() == [])
    }

    @Test func aRecoveryKeyThatWouldOpenNothingIsRefused() throws {
        let store = MemoryStore()
        let real = Protector.recoveryKey(try .generate())
        func launch(_ recovery: Protector) throws {
            _ = try Vault.openOrCreate(at: fixture.url, using: [.secretStore(store), recovery])
        }
        for _ in 0..<2 { try launch(real) }
        expectRefusal(.invalidArgument, naming: "exists already") { try launch(.recoveryKey(.generate())) }
        store.items.withValue { $0 = [:] }
        #expect(failure { try launch(.recoveryKey(.generate())) }?.code == .keyMissing)
        try launch(real)
    }

    @Test func aFolderThatOnlyLooksLikeAVaultIsNotDestroyed() throws {
        let parts = ["files", "cache", "databases", "inbox"]
        for part in parts { try Folders.make(fixture.scratch["vault/" + part].path) }
        let hash = String(repeating: "a", count: 32)
        for name in parts.map({ $0 + "/precious.db" }) + [
            "files/\(hash).jpg", "inbox/\(hash).eml", "databases/a-journal",
        ] {
            let precious = try fixture.scratch.write("vault/" + name, .ramp(9000))
            expectRefusal(.notFound, naming: "no vault") { try Vault.destroy(at: fixture.url, deletingKeysFrom: []) }
            try FileManager.default.removeItem(at: precious)
        }
    }

    @Test func aRefusedCallChangesNothing() throws {
        let vault = try fixture.create(quickPassphrase("one"), quickPassphrase("two"))
        try vault.files.write(.ramp(9), named: "f")
        let list = try fixture.scratch.write("list", PropertyListEncoder().encode([1]))
        let before = try fixture.tree()
        expectRefusal(.alreadyExists, naming: "already protects") { try vault.addProtector(fixture.key[0]) }
        expectRefusal(.notFound, naming: "no protector") {
            try vault.replaceProtector(id: "x", with: quickPassphrase("3"))
        }
        expectRefusal(.invalidArgument, naming: "2 passphrases") {
            try vault.changePassphrase(to: Passphrase("3"), workFactor: 2)
        }
        expectRefusal(.invalidArgument, naming: "inside the vault") {
            try vault.backup(to: fixture.scratch["vault/copy"])
        }
        expectRefusal(.invalidArgument, naming: "own folder") {
            try vault.files.exportFolder(to: fixture.scratch["vault/out"])
        }
        expectRefusal(.invalidArgument, naming: "not a dictionary") {
            try vault.preferences.importPropertyList(at: list, removingOriginals: true)
        }
        expectRefusal(.invalidArgument, naming: "cannot be encoded") {
            try vault.preferences.set(Unencodable(), for: VaultPreferenceKey("x"))
        }
        #expect(try fixture.tree() == before)
    }

    @Test func aKeyringIsNeverWrittenTooLargeToRead() throws {
        _ = try fixture.create()
        var limits = Limits()
        limits.keyFileBytes = try fixture.scratch.read("vault/keyring.age").count + 10
        let vault = try Vault.open(at: fixture.url, using: fixture.key, limits: limits)
        expectRefusal(.limitExceeded, naming: "the keyring would be") { try vault.rotate() }
        try Vault.open(at: fixture.url, using: fixture.key, limits: limits).preferences.set("abc", for: token)
    }

    @Test func anOpenVaultDoesNotWriteIntoAnotherThatTookItsPlace() throws {
        let vault = try fixture.create()
        try FileManager.default.moveItem(at: fixture.url, to: fixture.scratch["moved"])
        _ = try fixture.create()
        let before = try fixture.tree()
        expectRefusal(.notFound, naming: "another one is in its place") { try vault.rotate() }
        #expect(failure { try vault.files.write(.ramp(9), named: "f") } != nil)
        #expect(failure { try vault.preferences.set("abc", for: token) } != nil)
        #expect(try fixture.tree() == before)
    }

    @Test func aReaderDoesNotComeBackWithAnotherFilesContent() throws {
        let vault = try fixture.create()
        try vault.files.write(.ramp(9), named: "f")
        let reader = try vault.files.reader(named: "f")
        try vault.files.write(.ramp(9, start: 1), named: "f")
        vault.lock()
        try vault.unlock(using: fixture.key)
        expectRefusal(.notFound, naming: "was replaced") { try reader.read(at: 0, count: 9) }
    }
}
