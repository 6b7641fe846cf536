import AtRest
import Foundation
import Testing

@Suite(.timeLimit(.minutes(10))) struct SetSoonTests {
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func saved() throws -> String? { try fixture.open().preferences.value(for: token) }

    @Test func manyValuesAreSeenAtOnceAndSavedAsOne() async throws {
        let before = try #require(try vault.changeCount())
        let hold = try Hold { [vault] pause in
            try vault.preferences.update(VaultPreferenceKey<Int>("other")) { _ in try pause() }
        }
        for number in 1...1000 { try vault.preferences.setSoon("\(number)", for: token) }
        #expect(try vault.preferences.value(for: token) == "1000")
        #expect(try vault.preferences.names() == [token.name])
        try hold.release()
        while try saved() != "1000" { try await Task.sleep(for: .milliseconds(20)) }
        #expect(try #require(try vault.changeCount()) <= before + 3)
    }

    @Test(arguments: ["flush", "suspend", "lock"]) func theseMakeItDurable(_ call: String) throws {
        try vault.preferences.setSoon("abc", for: token)
        switch call {
        case "flush": try vault.preferences.flush()
        case "suspend": #expect(vault.suspend())
        default: vault.lock()
        }
        #expect(try saved() == "abc")
        #expect((failure { try vault.preferences.setSoon("later", for: token) } == nil) == (call == "flush"))
    }

    @Test func aLaterDurableChangeIsNotOverwritten() throws {
        try vault.preferences.setSoon("soon", for: token)
        try vault.preferences.update(token) { $0?.append("er") }
        try vault.preferences.flush()
        #expect(try saved() == "sooner")
        try vault.preferences.setSoon(nil, for: token)
        #expect(try vault.preferences.names() == [])
        try vault.preferences.flush()
        #expect(try saved() == nil)
    }

    @Test func aFailureReachesTheAppAndCostsNoOtherValue() async throws {
        let heard = Locked<AtRestError?>(nil)
        let bad = VaultPreferenceKey<Unencodable>("bad")
        try vault.preferences.setSoon(Unencodable(), for: bad) { error in heard.withValue { $0 = error } }
        try vault.preferences.setSoon("abc", for: token)
        #expect(failure { try vault.preferences.flush() }?.code == .invalidArgument)
        #expect(try saved() == "abc")
        #expect(failure { try vault.preferences.flush() } == nil)
        while heard.withValue({ $0 == nil }) { try await Task.sleep(for: .milliseconds(20)) }
        #expect(heard.withValue { $0?.code } == .invalidArgument)
    }

    @Test func anObserverSeesIt() async throws {
        var values = vault.preferences.values(for: token).makeAsyncIterator()
        #expect(try await values.next() == .some(nil))
        try vault.preferences.setSoon("abc", for: token)
        #expect(try await values.next() == "abc")
    }
}
