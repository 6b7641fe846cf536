#if APPLE
@testable import AtRestApple
import Foundation
import SwiftUI
import Testing

@MainActor @Suite(.timeLimit(.minutes(2))) struct SwiftUITests {
    let fixture: VaultFixture
    let vault: Vault
    let count = VaultPreferenceKey<Int>("count").withDefault(7)
    let token = VaultPreferenceKey<String>("token")

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func eventually(_ condition: () throws -> Bool, sourceLocation: SourceLocation = #_sourceLocation) async throws {
        let deadline = Date(timeIntervalSinceNow: 30)
        while try !condition() {
            try #require(Date() < deadline, sourceLocation: sourceLocation)
            try await Task.sleep(nanoseconds: 2_000_000)
        }
    }

    func observeCount() -> PreferenceObserver<Int> { PreferenceObserver(PreferenceSource(count, in: vault)) {} }

    @Test func followsChangesFromHereAndElsewhere() async throws {
        let observer = observeCount()
        #expect(observer.state.text == "loading")
        #expect(observer.binding == nil)
        try await eventually { observer.state.text == "7" }
        try vault.preferences.set(8, for: count)
        try await eventually { observer.state.text == "8" }
        try fixture.open().preferences.set(9, for: count)
        try await eventually { observer.state.text == "9" }
    }

    @Test func aLockedVaultIsNeverTheDefault() async throws {
        try vault.preferences.set(1, for: count)
        vault.lock()
        var changes = 0
        let observer = PreferenceObserver(PreferenceSource(count, in: vault)) { changes += 1 }
        try await eventually { observer.state.text == "locked" }
        try await Task.sleep(nanoseconds: 600_000_000)
        #expect(observer.binding == nil)
        try await vault.unlock(using: fixture.key)
        try await eventually { observer.state.text == "1" }
        // No state came between those two, and the retries redrew nothing.
        #expect(changes == 2)
        vault.lock()
        try await eventually { observer.state.text == "locked" }
    }

    @Test func recoversFromSuspension() async throws {
        let observer = observeCount()
        try await eventually { observer.state.text == "7" }
        vault.suspend()
        try await eventually { observer.state.text == "suspended" }
        vault.resume()
        try await eventually { observer.state.text == "7" }
    }

    @Test func aValueOfAnotherTypeIsUnreadableUntilItIsSet() async throws {
        try vault.preferences.set("text", for: VaultPreferenceKey<String>("count"))
        let observer = observeCount()
        try await eventually { observer.state.text == "invalidArgument" }
        observer.set(2)
        try await eventually { observer.state.text == "2" }
    }

    @Test func aBindingShowsEachChangeAtOnceAndStoresTheLast() async throws {
        let observer = observeCount()
        try await eventually { observer.binding != nil }
        let binding = try #require(observer.binding)
        for step in 1...100 {
            binding.wrappedValue = step
            try await Task.sleep(nanoseconds: 200_000)
            #expect(binding.wrappedValue == step)
        }
        try await eventually { try vault.preferences.value(for: count) == 100 }
        #expect(observer.writeError == nil)
    }

    @Test func nilRemovesAValue() async throws {
        try vault.preferences.set("abc", for: token)
        let observer = PreferenceObserver(PreferenceSource(token, in: vault)) {}
        try await eventually { observer.binding?.wrappedValue == "abc" }
        let binding = try #require(observer.binding)
        binding.wrappedValue = nil
        #expect(binding.wrappedValue == nil)
        try await eventually { try vault.preferences.names().isEmpty }
    }

    @Test func aFailedWriteIsReportedAndTakenBack() async throws {
        try vault.preferences.set("abc", for: token)
        let observer = PreferenceObserver(PreferenceSource(token, in: vault)) {}
        try await eventually { observer.binding != nil }
        observer.set(String(repeating: "x", count: Limits().preferenceBytes + 1))
        try await eventually { observer.writeError != nil && observer.value == "abc" }
        #expect(observer.writeError?.code == .limitExceeded)
        observer.set("def")
        #expect(observer.writeError == nil)
        try await eventually { try vault.preferences.value(for: token) == "def" }
    }

    @Test func aWriteToALockedVaultIsNotKeptForLater() async throws {
        let observer = observeCount()
        try await eventually { observer.binding != nil }
        let binding = try #require(observer.binding)
        vault.lock()
        binding.wrappedValue = 1
        try await eventually { observer.state.text == "locked" }
        #expect(observer.writeError?.code == .keyUnavailable)
        try await vault.unlock(using: fixture.key)
        try await eventually { observer.state.text == "7" }
    }

    @Test func aChangeOutlivesItsViewAndTheObserverDoesNot() async throws {
        var observer: PreferenceObserver<Int>? = observeCount()
        let isGone = { [weak observer] in observer == nil }
        observer?.set(3)
        observer = nil
        try await eventually(isGone)
        #expect(try vault.preferences.value(for: count) == 3)
    }

    #if STAND_INS
    @MainActor struct Screen {
        @VaultPreference var count: PreferenceState<Int>
        @VaultPreference var token: PreferenceState<String?>

        init(_ vault: Vault, name: String = "count") {
            _count = VaultPreference(VaultPreferenceKey<Int>(name).withDefault(7), in: vault)
            _token = VaultPreference(VaultPreferenceKey<String>("token"), in: vault)
        }
    }

    @Test func theWrapperRedrawsItsView() async throws {
        let host = StandInHost()
        let screen = host.show(Screen(vault))
        try await eventually { screen.count.text == "7" && screen.token.text == "nil" }
        #expect(host.invalidations == 2)
        screen.$count.binding?.wrappedValue = 8
        #expect(host.invalidations == 3)
        #expect(host.show(Screen(vault)).count.text == "8")
        try await eventually { try vault.preferences.value(for: count) == 8 }
        vault.lock()
        screen.$token.set("abc")
        try await eventually { screen.count.text == "locked" && screen.token.text == "locked" }
        #expect(screen.$count.binding == nil)
        #expect(screen.$token.writeError?.code == .keyUnavailable)
    }

    @Test func anotherVaultOrKeyNeverShowsTheOldValue() async throws {
        try vault.preferences.set(1, for: count)
        let host = StandInHost()
        for next in [Screen(try Vault.temporary()), Screen(vault, name: "other")] {
            let first = host.show(Screen(vault))
            try await eventually { first.count.text == "1" }
            #expect(host.show(next).count.text == "loading")
            try await eventually { next.count.text == "7" }
        }
    }

    @Test func theWrapperTakesItsArgumentsInTheAttribute() async throws {
        @VaultPreference(count, in: vault) var launches: PreferenceState<Int>
        _ = StandInHost().show(($launches, 0))
        try await eventually { launches.text == "7" }
    }
    #endif
}

extension PreferenceState {
    fileprivate var text: String {
        switch self {
        case .loading: "loading"
        case .available(let value): String(describing: value)
        case .locked: "locked"
        case .unreadable(let error): error.code.description
        }
    }
}
#endif
