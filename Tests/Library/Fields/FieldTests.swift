import AtRest
import Foundation
import Testing

@Suite struct FieldTests {
    struct Address: Codable, Equatable {
        var street = "Storgatan"
        var height = 1.5
    }

    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func roundTrip<Value: Codable & Equatable>(_ values: Value...) throws {
        for padding in [1, 16] {
            let field = try vault.field(Value.self, "f", search: .exact, options: FieldOptions(padding: padding))
            let sealed = try values.map { try field.seal($0, row: 7) }
            #expect(try sealed.map { try field.open($0.ciphertext, row: 7) } == values)
            for (index, value) in values.enumerated() {
                let query = try field.query(equalTo: value)
                #expect(try query.filter(sealed.indices) { (sealed[$0].ciphertext, 7) } == [index])
                #expect(query.exactTokens == sealed[index].exactToken.map { [$0] })
            }
        }
    }

    @Test func everyType() throws {
        try roundTrip("", "a\0", "太郎", String(repeating: "x", count: 100_000))
        try roundTrip(Int.min, 0, .max)
        try roundTrip(UInt64.max, 1 << 63, 3)
        try roundTrip(0.1, -Double.infinity, 3)
        try roundTrip(Float(0.1))
        try roundTrip(true, false)
        try roundTrip(
            Decimal(string: "0.1"), Decimal(string: "123456789012345678901234.5"), Decimal(string: "1e30"), -5)
        try roundTrip(URL(string: "https://example.com/a?b"))
        try roundTrip(Date(timeIntervalSinceReferenceDate: 800_000_000.123456789), .distantPast)
        try roundTrip(UUID(), UUID())
        try roundTrip(Data(), Data([0x80, 0]), Data([0]))
        try roundTrip(Address(), Address(street: ""))
        try roundTrip(String?.none, "", "null")
        try roundTrip(Address?.none, Address())
        let sealed = try vault.field(String.self, "f").seal("secret", row: 1).ciphertext
        let error = failure { try vault.field(Int.self, "f").open(sealed, row: 1) }
        #expect(error?.code == .invalidArgument)
        #expect(error?.description.contains("secret") == false)
    }

    @Test func changedAndMovedValuesAreDamagedAndOtherVaultsWrong() throws {
        let field = try vault.field(String.self, "User.name")
        let row = UUID()
        try vault.rotate()
        let sealed = try #require(try field.seal("Ann", row: row).ciphertext)
        for copy in sealed.damagedCopies {
            #expect(
                [.damaged, copy.first == 0xF9 ? .damaged : .unsupported].contains(
                    failure { try field.open(copy, row: row) }?.code))
        }
        let unbound = try vault.field(String.self, "User.name", options: FieldOptions(bindsRow: false))
        let attempts: [() throws -> String] = [
            { try field.open(sealed, row: UUID()) },
            { try vault.field(String.self, "User.city").open(sealed, row: row) },
            { try field.open(Data(repeating: 0x41, count: 60), row: row) }, { try field.open(nil, row: row) },
            { try field.open(unbound.seal("Eve").ciphertext, row: row) },
            { try field.open(field.seal("x", row: RowID(["a", "b"])).ciphertext, row: RowID(["a\0\u{3}b"])) },
        ]
        for attempt in attempts { #expect(failure(of: attempt)?.code == .damaged) }
        #expect(failure { try field.seal("x") }?.code == .invalidArgument)
        let other = try Vault.temporary()
        for _ in 0..<2 {
            #expect(failure { try other.field(String.self, "User.name").open(sealed, row: row) }?.code == .wrongKey)
            try other.rotate()
        }
    }

    @Test func paddingHidesLength() throws {
        let field = try vault.field(String.self, "f", options: FieldOptions(padding: 32))
        #expect(
            try Set((0...30).map { try field.seal(String(repeating: "a", count: $0), row: 1).ciphertext?.count }) == [
                70
            ])
    }

    @Test func aRotationElsewhereIsSeenAtOnceAndALockWipesTheKeys() throws {
        let field = try vault.field(String.self, "f", search: [.exact, .prefix], options: FieldOptions(stretching: 10))
        let old = try field.seal("Annika", row: 1)
        try fixture.open().rotate()
        let new = try field.reseal(old.ciphertext, row: 1)
        #expect(try field.query(equalTo: "ANNIKA").exactTokens == [new.exactToken, old.exactToken].compactMap { $0 })
        #expect(new.exactToken != old.exactToken)
        #expect(try field.query(prefix: "anni").prefixTokens == [new.prefixToken, old.prefixToken].compactMap { $0 })
        #expect(try field.query(prefix: "an").prefixTokens == nil)
        #expect(try vault.field(String.self, "g", search: .exact).seal("Annika", row: 1).exactToken != new.exactToken)
        vault.lock()
        #expect(failure { try field.open(old.ciphertext, row: 1) }?.code == .keyUnavailable)
        #expect(failure { try field.seal("", row: 1) }?.code == .keyUnavailable)
        try vault.unlock(using: fixture.key)
        #expect(try field.open(old.ciphertext, row: 1) == "Annika")
    }

    @Test(arguments: [
        ("Straße", FieldMatch.exact, "STRASSE", true), ("ｶﾞｲﾄﾞ", .exact, "ガイド", true),
        ("Jose\u{301}", .exact, "josé", true),
        ("José", .prefix, "jose", false), ("ΟΔΟΣ", .contains, "ος", true), ("Mary-Ann Lee", .word, "ann l", true),
        ("Joanna", .word, "ann", false), ("hannah ann", .word, "ann", true), ("山田太郎", .word, "太", true),
        ("김철수", .word, "철", true),
        ("한글", .prefix, "\u{1112}\u{1161}\u{11AB}", true), ("50%_off", .contains, "%_", true),
        ("abc", .contains, "%", false),
        ("", .prefix, "", true), ("a", .exact, "", false), ("タロウ", .exact, "たろう", false),
    ])
    func matching(stored: String, match: FieldMatch, query: String, isFound: Bool) throws {
        let field = try vault.field(String.self, "f")
        #expect(try field.query(match, query).matches(field.seal(stored, row: 1).ciphertext, row: 1) == isFound)
    }

    @Test func failurePolicies() throws {
        let field = try vault.field(Address?.self, "f")
        let heard = Locked(0)
        let report: SaveFailurePolicy.Reporter = { _, _ in heard.withValue { $0 += 1 } }
        func outcomes(hasStoredValue: Bool) -> [String] {
            [SaveFailurePolicy.throwError, .keepStoredValue(reporting: report), .storeNil(reporting: report)].map {
                policy in
                do {
                    let sealed = try policy.apply(toField: "f", hasStoredValue: hasStoredValue) {
                        try field.seal(Address(height: .nan), row: 1)
                    }
                    return sealed == nil ? "kept" : "nil"
                } catch { return "threw" }
            }
        }
        #expect(outcomes(hasStoredValue: true) == ["threw", "kept", "nil"])
        #expect(heard.withValue { $0 } == 2)
        vault.lock()
        for policy in [SaveFailurePolicy.throwError, .keepStoredValue(reporting: report), .storeNil(reporting: report)]
        {
            for hasStoredValue in [false, true] {
                let outcome = Result {
                    try policy.apply(toField: "f", hasStoredValue: hasStoredValue) { try field.seal(Address(), row: 1) }
                }
                if case .success(let sealed) = outcome {
                    #expect(sealed == nil)
                    #expect(hasStoredValue)
                }
            }
        }
        #expect(heard.withValue { $0 } == 3)
    }

    /// A store of an app's own, in memory.
    final class Ranks: RankStore {
        var rows: [Int64: (Data, Int)] = [:]
        var decryptions = 0
        var moves = 0

        func ranks(in range: ClosedRange<Int64>, descending: Bool, limit: Int) -> [Int64] {
            Array(rows.keys.filter(range.contains).sorted(by: descending ? (>) : (<)).prefix(limit))
        }
        func value(atRank rank: Int64) throws -> (ciphertext: Data, row: any RowIdentifier) {
            decryptions += 1
            let (ciphertext, row) = try #require(rows[rank])
            return (ciphertext, row)
        }
        func changeRank(_ rank: Int64, to newRank: Int64) {
            #expect(rows[newRank] == nil)
            moves += 1
            rows[newRank] = rows.removeValue(forKey: rank)
        }
        var order: [Int] { rows.sorted { $0.key < $1.key }.map(\.value.1) }
    }

    func ranked<Value: Codable>(_ values: [Value], sortKeys: [String]? = nil, order: FieldOrder = .standard) throws -> (
        Field<Value>, Ranks
    ) {
        let field = try vault.field(Value.self, "f", order: order)
        let store = Ranks()
        let sealed = try values.indices.map { try field.seal(values[$0], row: $0, sortKey: sortKeys?[$0]).ciphertext }
        for (row, ciphertext) in sealed.enumerated() {
            let rank = try #require(try field.rank(for: ciphertext, row: row, in: store))
            #expect(store.rows.updateValue((try #require(ciphertext), row), forKey: rank) == nil)
        }
        let anew = try field.ranks(forAll: sealed.enumerated().map { ($1, $0) })
        #expect(values.indices.sorted { anew[$0] ?? 0 < anew[$1] ?? 0 } == store.order)
        return (field, store)
    }

    @Test func insertsAtOneSpotMoveFewRanks() throws {
        let values = [0, 1000] + Array(1...200) + (500...700).reversed() + Array(repeating: 300, count: 50)
        let (field, store) = try ranked(values)
        #expect(store.order == values.indices.sorted { (values[$0], $0) < (values[$1], $1) })
        #expect(store.moves > 0)
        #expect(store.moves < 15 * values.count)
        #expect(store.decryptions < 4 * values.count)
        let count = { (range: ClosedRange<Int64>?) in
            range.map { store.ranks(in: $0, descending: false, limit: .max).count }
        }
        #expect(try count(field.ranks(from: 200, through: 300, in: store)) == 51)
        #expect(try count(field.ranks(from: 701, in: store)) == 1)
        #expect(try field.ranks(from: 301, through: 499, in: store) == nil)
        #expect(try field.ranks(through: -1, in: store) == nil)
    }

    @Test(arguments: [("ko", "김기민a"), ("sv", "aåAz"), ("cs", "chč-"), ("vi", "aăấá")])
    func aLocalesOrderIsConsistent(locale: String, letters: String) throws {
        var generator = SeededGenerator(state: 1)
        let words = (0..<150).map { String((0...$0 % 3).compactMap { _ in letters.randomElement(using: &generator) }) }
        let sorted = try ranked(words, order: .locale(locale)).1.order.map { words[$0] }
        #expect(zip(sorted, sorted.dropFirst()).count { $0 != $1 } == Set(words).count - 1)
    }

    @Test func aSourcesOwnErrorNeverStoresNil() {
        struct Closed: Error {}
        #expect(throws: Closed.self) {
            try SaveFailurePolicy.storeNil { _, _ in }.apply(toField: "f", hasStoredValue: true) { throw Closed() }
        }
    }

    @Test func orders() throws {
        let words = ["Öl", "zebra", "Apple", "ozon", "apple", "Émile"]
        #expect(try ranked(words).1.order == [2, 4, 5, 0, 3, 1])
        #expect(try ranked(words, order: .locale("sv")).1.order == [4, 2, 5, 3, 1, 0])
        #expect(
            try ranked(["渡辺", "阿部", "佐藤"], sortKeys: ["ワタナベ", "あべ", "さとう"], order: .locale("ja")).1.order == [1, 2, 0])
        #expect(try ranked([Int.max, -3, .max - 1, 10, 2, .min]).1.order == [5, 1, 4, 3, 2, 0])
        #expect(try ranked([0.5, -.infinity, 0.0, .nan, -0.0, -2]).1.order == [3, 1, 5, 2, 4, 0])
        #expect(try ranked([Decimal(100), 9, -20]).1.order == [2, 1, 0])
        #expect(try ranked([Date(), .distantPast, .distantFuture]).1.order == [1, 0, 2])
        #expect(
            try Set(
                ["sv", "de"].map { try vault.field(String.self, "f", order: .locale($0)).rankSignature.suffix(16) }
            ).count == 2)
        #expect(failure { try vault.field(String.self, "f", order: .locale("swedish")) }?.code == .invalidArgument)
    }
}
