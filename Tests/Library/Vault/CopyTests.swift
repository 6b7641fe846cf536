import AtRest
import Foundation
import Testing

/// Copies of a vault share its id, and so the names of its items in a secret store.
@Suite struct CopyTests {
    let fixture: VaultFixture
    let store = MemoryStore()
    let original: Vault
    var copyURL: URL { fixture.scratch["copy"] }

    init() throws {
        fixture = try VaultFixture()
        original = try fixture.create(.secretStore(store))
        try original.secrets(in: store).set(SecretBytes("abc".data), named: "token")
        try original.backup(to: fixture.scratch["copy"])
    }

    @Test func destroyingTheOriginalLeavesTheCopysKeyAndSecrets() throws {
        try fixture.open("copy").addProtector(.secretStore(store))
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [store])
        let copy = try Vault.open(at: copyURL, using: [.secretStore(store)])
        #expect(try copy.secrets(in: store).secret(named: "token") == SecretBytes("abc".data))
        try Vault.destroy(at: copyURL, deletingKeysFrom: [store])
        #expect(store.items.withValue { $0.isEmpty })
    }

    @Test func destroyingACopyWithItsOwnKeyLeavesTheOriginals() throws {
        let copy = try fixture.open("copy")
        try copy.replaceProtector(id: copy.protectors()[1].id, with: .secretStore(store))
        try Vault.destroy(at: copyURL, deletingKeysFrom: [store])
        #expect(failure { try Vault.open(at: fixture.url, using: [.secretStore(store)]) } == nil)
        #expect(store.items.withValue { $0.count } == 2)
    }

    @Test(arguments: ["vault", "moved"])
    func aLogoutAlsoTakesTheKeysThatTheVaultHasRetired(place: String) throws {
        for _ in 0..<2 { try original.replaceProtector(id: original.protectors()[1].id, with: .secretStore(store)) }
        try fixture.copy("vault", to: "moved")
        try Vault.destroy(at: fixture.scratch[place], deletingKeysFrom: [store])
        #expect(store.items.withValue { $0.isEmpty })
    }
}
