import AtRest
import Foundation
import Testing

@Suite(.timeLimit(.minutes(2))) struct PreferenceTests {
    let fixture: VaultFixture
    let preferences: VaultPreferences
    let count = VaultPreferenceKey<Int>("count").withDefault(7)

    init() throws {
        fixture = try VaultFixture()
        preferences = try fixture.create().preferences
    }

    @Test func everyTypeComesBack() throws {
        struct Account: Codable, Equatable {
            let id: UUID
            let seen: [Date?]
        }
        func check<Value: Codable & Sendable & Equatable>(_ value: Value) throws {
            try preferences.set(value, for: VaultPreferenceKey<Value>("k"))
            #expect(try fixture.open().preferences.value(for: VaultPreferenceKey<Value>("k")) == value)
        }
        for text in ["", "語\0\n", "$null", "bplist"] { try check(text) }
        try check(true)
        try check(Int64.min)
        try check(UInt64.max)
        try check([Double.infinity, 0.1])
        try check(Date(timeIntervalSinceReferenceDate: 0.123456789))
        try check(["a": Data([0, 255])])
        try check(Account(id: UUID(), seen: [nil, Date()]))
        try preferences.setPropertyList(
            ["on": true, "n": 1, "d": Data([1]), "t": Date(timeIntervalSince1970: 0)] as [String: Any], named: "mixed")
        #expect(
            try preferences.json(named: "mixed") == #"{"d":"AQ==","n":1,"on":true,"t":"1970-01-01T00:00:00Z"}"#.data)
    }

    @Test func aValueThatCannotBeReadIsNeverTheDefault() throws {
        #expect(try preferences.value(for: count) == 7)
        try preferences.set("hunter", for: VaultPreferenceKey("count"))
        for error in [
            failure { try preferences.value(for: count) }, failure { try preferences.update(count) { $0 += 1 } },
        ] {
            #expect(error?.code == .invalidArgument)
            #expect(error?.description.contains("hunter") == false)
        }
        try preferences.set(nil, for: count)
        #expect(try preferences.value(for: count) == 7)
        try fixture.scratch.write("vault/store.db", Data())
        #expect(failure { try preferences.value(for: count) }?.code == .damaged)
        #expect(failure { try preferences.set(1, for: count) }?.code == .damaged)
        #expect(try fixture.scratch.read("vault/store.db") == Data())
    }

    @Test func updatesAreAtomicAndOthersChangesAreSeenAtOnce() throws {
        let others = try (0..<4).map { _ in try fixture.open().preferences }
        #expect(try preferences.value(for: count) == 7)
        try Job().forEach(upTo: 64) { [count] in try others[$0 % 4].update(count) { $0 += 1 } }
        #expect(try preferences.value(for: count) == 71)
        #expect(
            failure { try preferences.set(Data(count: 16 << 20), for: VaultPreferenceKey("big")) }?.code
                == .limitExceeded)
    }

    @Test func observing() async throws {
        var values = preferences.values(for: token).makeAsyncIterator()
        #expect(try await values.next() == .some(nil))
        try preferences.set(1, for: count)
        try preferences.set("here", for: token)
        #expect(try await values.next() == "here")
        try fixture.open().preferences.set("elsewhere", for: token)
        #expect(try await values.next() == "elsewhere")
        let waiting = Task { for try await _ in preferences.values(for: count) {} }
        waiting.cancel()
        try await waiting.value
    }

    @Test func movingInFromUserDefaults() throws {
        let defaults = try #require(MemoryDefaults(suiteName: "atrest-test"))
        defaults.values = ["session.token": "abc", "count": 3, "other": true]
        try fixture.copy("vault", to: "copy")
        let full = FaultyFileSystem { call, _ in if call == "sqlite sync" { throw POSIXError(.EIO) } }
        #expect(
            failure {
                try full.run {
                    try fixture.open("copy").preferences.importDefaults(
                        [token.name], from: defaults, removingOriginals: true)
                }
            }
                != nil)
        #expect(defaults.values.count == 3)

        try preferences.set(9, for: count)
        let result = try preferences.importDefaults(
            [token.name, "count", "none"], from: defaults, removingOriginals: true)
        #expect(result.imported == [token.name])
        #expect(result.conflicts == ["count"])
        #expect(result.missing == ["none"])
        #expect(Set(defaults.values.keys) == ["count", "other"])
        #expect(try preferences.value(for: token) == "abc")
        // As if the removal had been lost, and the user had logged out since.
        defaults.values[token.name] = "abc"
        try preferences.set(nil, for: token)
        try preferences.importDefaults([token.name], from: defaults, removingOriginals: true)
        #expect(defaults.values[token.name] == nil)
        #expect(try preferences.value(for: token) == nil)
    }

    @Test func anImportNeverReplacesAnEarlierOne() throws {
        let defaults = try #require(MemoryDefaults(suiteName: "atrest-test"))
        defaults.values = [token.name: "chosen"]
        defaults.registered = [token.name: "default"]
        for _ in 0..<2 {
            #expect(
                try preferences.importDefaults([token.name], from: defaults, removingOriginals: true).imported == [
                    token.name
                ])
        }
        defaults.values[token.name] = "from elsewhere"
        #expect(
            try preferences.importDefaults([token.name], from: defaults, removingOriginals: true).conflicts == [
                token.name
            ])
        #expect(try preferences.value(for: token) == "chosen")
        #expect(defaults.values.count == 1)
    }

    @Test func aTinyListThatExpandsWithoutBoundIsRefused() throws {
        func list(_ objects: [[UInt8]]) throws -> URL {
            let offsets = objects.indices.map { UInt8(8 + objects[..<$0].joined().count) }
            let numbers: [Int] = [objects.count, 0, 8 + objects.joined().count]
            let trailer: [UInt8] = [0, 0, 0, 0, 0, 0, 1, 1] + numbers.flatMap { Data(count: 7) + Data([UInt8($0)]) }
            let parts: [[UInt8]] = [Array("bplist00".utf8)] + objects + [offsets, trailer]
            return try fixture.scratch.write("list", Data(parts.joined()))
        }
        let doubling: [[UInt8]] = (1...60).map { [0xA2, $0, $0] } + [[0x09]]
        #expect(failure { try preferences.importPropertyList(at: list(doubling)) }?.code == .limitExceeded)
        #expect(failure { try preferences.importPropertyList(at: list([[0xA1, 0]])) }?.code == .damaged)
        let good = try PropertyListSerialization.data(
            fromPropertyList: ["k": ["a", 1.5, Data([1])] as [Any]], format: .binary, options: 0)
        for variant in good.damagedCopies {
            let code = failure { try PropertyList.parse(variant, named: "it", limits: Limits()) }?.code
            #expect([nil, .damaged, .limitExceeded].contains(code))
        }
    }
}
