import AtRestCore
import Foundation

/// What folding means: NFKC and full case folding, as of Unicode 14. A test pins the result for every scalar, since
/// stored tokens depend on it.
extension TextFolding {
    /// Indexes record it, and are rebuilt if it ever changes.
    static let version: Int = 1

    /// Letters with a stroke, which Unicode does not take apart.
    private static let unstroked: [Unicode.Scalar: Unicode.Scalar] = [
        "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ŧ": "t", "ı": "i",
    ]

    /// Later scalars never reach the system's tables, which differ between releases, and so pass unchanged.
    func apply(to text: String) -> String {
        var result = ""
        var run = String.UnicodeScalarView()
        for scalar in text.unicodeScalars {
            guard !scalar.isInUnicode14 else {
                run.append(scalar)
                continue
            }
            result += fold(String(run))
            result += String(scalar)
            run = String.UnicodeScalarView()
        }
        return result + fold(String(run))
    }

    /// Whether it can join or change places with what comes before it, so that it cannot be folded by itself.
    static func combines(_ scalar: Unicode.Scalar) -> Bool {
        guard scalar.isInUnicode14, let first = decomposed(String(scalar)).first else { return false }
        return first.isMark || (0x1160...0x11FF).contains(first.value)
    }

    /// Foundation drops U+FEFF at the start of a string, so there is always something in front.
    private static func decomposed(_ text: String) -> Substring.UnicodeScalarView {
        // Its compatibility form can leave marks out of order.
        Normalization.nfd.apply(to: Normalization.nfkd.apply(to: " " + text)).unicodeScalars.dropFirst()
    }

    private func fold(_ text: String) -> String {
        let cased = String.UnicodeScalarView(Self.decomposed(text).flatMap(\.caseFolded))
        var kept = " ".unicodeScalars
        kept += Self.decomposed(String(cased)).compactMap(simplified)
        // Foundation's own compatibility composition is wrong for half-width kana.
        return String(Normalization.nfc.apply(to: String(kept)).unicodeScalars.dropFirst())
    }

    private func simplified(_ scalar: Unicode.Scalar) -> Unicode.Scalar? {
        if ignoresPunctuation {
            if scalar.isInvisibleMark { return nil }
            if let plain = scalar.plainPunctuation { return plain }
        }
        return switch scalar.value {
        case 0x30A1...0x30F6, 0x30FD...0x30FE: ignoresKana ? Unicode.Scalar(scalar.value - 0x60) : scalar
        // Latin, Greek and Cyrillic accents, and the vowel points of Hebrew and Arabic. Other marks are parts of letters.
        case 0x300...0x36F, 0x1AB0...0x1AFF, 0x1DC0...0x1DFF, 0x591...0x5BD, 0x5BF, 0x5C1...0x5C2, 0x5C7, 0x64B...0x652:
            ignoresAccents ? nil : scalar
        default: ignoresAccents ? Self.unstroked[scalar] ?? scalar : scalar
        }
    }
}

extension Unicode.Scalar {
    fileprivate var isInUnicode14: Bool { value < 0x370 || properties.age.map { $0.major <= 14 } == true }

    var isMark: Bool { [.nonspacingMark, .spacingMark, .enclosingMark].contains(properties.generalCategory) }

    /// What a plain keyboard has in place of a typographic apostrophe, quote or dash.
    fileprivate var plainPunctuation: Unicode.Scalar? {
        switch value {
        case 0x2BB, 0x2BC, 0x5F3, 0x2018...0x201B, 0x2032, 0x2039, 0x203A: "'"
        case 0xAB, 0xBB, 0x5F4, 0x201C...0x201F: "\""
        case 0x2010...0x2015, 0x2212: "-"
        default: nil
        }
    }

    /// The soft hyphen, joiners, marks of direction, the byte-order mark and variation selectors, which come with a paste.
    fileprivate var isInvisibleMark: Bool {
        switch value {
        case 0xAD, 0x34F, 0x61C, 0x200B...0x200F, 0x202A...0x202E, 0x2060...0x2064, 0x2066...0x2069, 0xFE00...0xFE0F,
            0xFEFF,
            0xE0100...0xE01EF:
            true
        default: false
        }
    }

    /// The standard library has no case folding, and Foundation's differs from Unicode's.
    fileprivate var caseFolded: [Unicode.Scalar] {
        guard properties.changesWhenCaseFolded else { return [self] }
        let upper = properties.lowercaseMapping.unicodeScalars.flatMap(\.properties.uppercaseMapping.unicodeScalars)
        // Cherokee alone folds to its capitals.
        let isCherokee = (0x13A0...0x13FF).contains(value) || (0xAB70...0xABBF).contains(value)
        return isCherokee ? upper : upper.flatMap(\.properties.lowercaseMapping.unicodeScalars)
    }
}
