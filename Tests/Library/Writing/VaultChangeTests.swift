import AtRest
import Foundation
import Testing

@Suite struct VaultChangeTests {
    let fixture: VaultFixture
    let vault: Vault
    var change = VaultChange()

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        try vault.files.write("draft".data, named: "draft")
        try vault.cache.write("small".data, named: "thumbnail")
        change.write("first".data, named: "sent")
        change.write("sent".data, named: "sent")
        change.delete(named: "draft")
        change.delete(named: "thumbnail")
        try change.set("abc", for: token)
    }

    @Test func allOfItIsOneCommit() async throws {
        let before = try #require(try vault.changeCount())
        try await vault.commit(change)
        #expect(try vault.changeCount() == before + 1)
        #expect(try vault.files.list().map(\.name) == ["sent"])
        #expect(try await vault.files.read(named: "sent") == "sent".data)
        #expect(try vault.preferences.value(for: token) == "abc")
        #expect(try fixture.storedFiles().count == 1)
    }

    @Test(arguments: ["deletion", "input", "name"]) func oneFailureUndoesAll(_ failing: String) throws {
        var change = change
        switch failing {
        case "deletion": change.delete(named: "missing")
        case "input": change.write(.file(fixture.scratch["missing"]), named: "z")
        default: try change.set(1, for: VaultPreferenceKey<Int>(""))
        }
        #expect(failure { try vault.commit(change) }?.mayHaveTakenEffect == false)
        #expect(try vault.files.list().map(\.name) == ["draft", "thumbnail"])
        #expect(try vault.preferences.value(for: token) == nil)
        #expect(try vault.verify().leftovers == [])
    }
}
