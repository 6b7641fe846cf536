import AtRest
import Foundation
import Testing

@Suite struct NormalizationTests {
    /// Letters that compose, marks of several classes, starters that join or hide marks, jamo, and U+FEFF.
    static let letters: [Unicode.Scalar] = [
        "a", "e", "é", "ệ", "ｶ", "ﬁ", "가", "\u{1100}", "\u{FEFF}", "\u{212B}", "😀",
    ]
    static let marks: [Unicode.Scalar] = ["\u{301}", "\u{323}", "\u{302}", "\u{5B0}", "\u{1D165}", "\u{FF9E}"]
    static let joiners: [Unicode.Scalar] = [
        "\u{1161}", "\u{11A8}", "\u{9C7}", "\u{9BE}", "\u{CC6}", "\u{CC2}", "\u{CD5}",
    ]

    /// Foundation leaves these out of order, which stored names rely on. A run of hundreds of marks is put in order.
    static let misordered: [Unicode.Scalar] = ["\u{344}", "\u{F73}"]

    @Test(arguments: 0..<24 as Range<UInt64>) func longTextComesOutAsFoundationHasIt(seed: UInt64) throws {
        var random = SeededGenerator(state: seed)
        let all = Self.letters + Self.marks + Self.joiners
        let alphabets =
            seed.isMultiple(of: 2) ? [all, Self.marks, Self.joiners] : [all + Self.misordered, Self.letters]
        var scalars = String.UnicodeScalarView()
        for _ in 0..<4 {
            let alphabet = try #require(alphabets.randomElement(using: &random))
            for _ in 0..<Int.random(in: 200..<900, using: &random) {
                scalars.append(try #require(alphabet.randomElement(using: &random)))
            }
        }
        let text = String(scalars)
        #expect(Normalization.nfc.apply(to: text).data == text.precomposedStringWithCanonicalMapping.data)
        #expect(Normalization.nfd.apply(to: text).data == text.decomposedStringWithCanonicalMapping.data)
        let compatible = text.decomposedStringWithCompatibilityMapping.decomposedStringWithCanonicalMapping
        #expect(Normalization.nfd.apply(to: Normalization.nfkd.apply(to: text)).data == compatible.data)
    }

    @Test func aNameIsMeasuredInNFC() throws {
        let files = try Vault.temporary().files
        // Seven bytes that become two.
        try files.write(Data(), named: String(repeating: "\u{1FBE}\u{308}\u{301}", count: 512))
        #expect(try files.list().map(\.name.utf8.count) == [1024])
        let marks = "a" + String(repeating: "\u{301}\u{323}", count: 100_000)
        #expect(failure { try files.write(Data(), named: marks) }?.code == .limitExceeded)
        #expect(try files.info(named: marks) == nil)
    }

    @Test func jsonKeepsItsKindsAndNumbers() {
        let text = """
            [true, 1, 0, 1.0, 1e2, -1.5, 9223372036854775807, -9223372036854775808, 9223372036854775808,
             0.30000000000000004, 0.1234567890123456789012, "1", null, {"a": [false]}]
            """
        let expected: [JSONValue] = [
            .bool(true), .integer(1), .integer(0), .integer(1), .integer(100), .number(-1.5), .integer(.max),
            .integer(.min), .number(9_223_372_036_854_775_808), .number(0.30000000000000004),
            .number(0.1234567890123456789012), .string("1"), .null, .object(["a": .array([.bool(false)])]),
        ]
        #expect(JSONValue(parsing: text.data) == .array(expected))
    }
}
