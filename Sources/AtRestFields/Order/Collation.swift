import AtRestCore
import Foundation

/// The order of a field's values: numbers, then text, then data, as in SQLite. For one thread at a time.
final class Collation {
    struct Key {
        /// They order as the values do, unless both have `text`.
        fileprivate let bytes: [UInt8]
        fileprivate let text: String?
    }

    /// What tells collations apart: tailored letters, punctuation, scripts, and letters from each release of Unicode.
    private static let probes: [String] = """
        a A á à â ä å ą æ aa ae b c č ç ch cs d đ dz e é ë ę f g ğ h i I ı İ j k l ł ll m n ñ ny o ö ø ő œ oe p q r ř s š ş ß \
        ss t þ u ü ű ue v w x y ý z ž ż côte coté 1 2 10 ½ a-b a_b a.b a'b ab ! $ € ’ α ά ω а е ё и і й ґ я א ב ا ب پ क ก เก \
        あ ぁ ア ｱ か が カー かあ 一 中 山 川 田 阿 가 나 😀 \u{A7C1} \u{11F04} \u{1E4D0} \u{105C0} \u{10D70} \u{11DB0} \u{31350}
        """.split(separator: " ").map(String.init)
    private static let signatures = Locked<[String: String]>([:])

    private let locale: Locale?
    private let folders: [TextFolder] = [TextFolder(.ignoring(accents: true, kana: true)), TextFolder(.standard)]

    init(_ order: FieldOrder?) {
        locale = order?.locale.map(Locale.init(identifier:))
    }

    /// Foundation takes any text for a locale, and would quietly sort as none does.
    static func check(locale identifier: String) throws {
        let language = identifier.prefix { !"_-@.".contains($0) }.lowercased()
        guard Locale.availableIdentifiers.contains(language) || Locale.LanguageCode(language).isISOLanguage else {
            throw AtRestError(
                .invalidArgument, "\(quoted(identifier)) is not a locale",
                hint: "a locale looks like de, sv_SE or zh-Hant")
        }
    }

    /// Changes when the system sorts differently, which no API says, so it is a digest of how it sorts some samples.
    static func signature(of order: FieldOrder) throws -> String {
        guard let identifier = order.locale else { return "standard \(TextFolding.version)" }
        return try signatures.withValue { known in
            if let signature = known[identifier] { return signature }
            let locale = Locale(identifier: identifier)
            let sorted = probes.sorted { $0.compare($1, options: .literal, locale: locale) == .orderedAscending }
            let signature =
                try identifier + " " + Crypto.sha256(Data(sorted.joined(separator: " ").utf8)).prefix(8).hexDigits
            known[identifier] = signature
            return signature
        }
    }

    func key(for value: Plain) -> Key {
        guard let text = value.sortKey ?? (value.kind == .text ? value.bytes : nil) else {
            return Key(
                bytes: value.isNumber ? [1] + Self.bytes(ofNumber: value) : [3] + [UInt8](value.bytes), text: nil)
        }
        var bytes: [UInt8] = [2]
        bytes.reserveCapacity(3 * text.count + 3)
        for folder in folders {
            bytes.append(folder.fold(text))
            bytes.append(0)
        }
        bytes.append(text)
        return Key(bytes: bytes, text: locale.map { _ in String(decoding: text).inNFC })
    }

    func compare(_ left: Key, _ right: Key) -> ComparisonResult {
        // Unless it is literal, Foundation compares by pieces, which gives no consistent order: 김 and 기민 each follow the other.
        if let first = left.text, let second = right.text {
            let result = first.compare(second, options: .literal, locale: locale)
            if result != .orderedSame { return result }
        }
        return Self.compareBytes(left, right)
    }

    /// Equal values go by their rows.
    func sort(_ entries: inout [(key: Key, row: RowID)]) {
        func sort(by compare: (Key, Key) -> ComparisonResult) {
            entries.sort { left, right in
                let result = compare(left.key, right.key)
                return result == .orderedSame ? left.row < right.row : result == .orderedAscending
            }
        }
        sort(by: Self.compareBytes)
        // The system's comparison is slow, and needs far fewer calls for what is nearly in order.
        if locale != nil { sort(by: compare) }
    }

    private static func compareBytes(_ left: Key, _ right: Key) -> ComparisonResult {
        if left.bytes.lexicographicallyPrecedes(right.bytes) { return .orderedAscending }
        return left.bytes == right.bytes ? .orderedSame : .orderedDescending
    }

    /// The nearest double, and then what an integer exceeds it by. NaN comes first.
    private static func bytes(ofNumber value: Plain) -> [UInt8] {
        let number = Double(sqlValue: value.sqlValue) ?? 0
        guard !number.isNaN else { return [] }
        var excess: Int64 = 0
        if case .integer(let exact) = value.sqlValue { excess = exact &- (Int64(exactly: number) ?? .min) }
        let bits = number == 0 ? 0 : number.bitPattern
        // As bytes, negative doubles would sort backwards, and after the positive ones.
        let ordered = bits >> 63 == 1 ? ~bits : bits | 1 << 63
        var bytes = ByteBuffer.withBigEndian(ordered) { [UInt8]($0) }
        ByteBuffer.withBigEndian(UInt64(excess + 1024)) { bytes.append($0) }
        return bytes
    }
}
