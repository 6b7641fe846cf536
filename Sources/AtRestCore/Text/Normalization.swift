import Foundation

/// Unicode's normal forms, in time that grows with the text.
///
/// Foundation's takes the square of that: it moves the rest of a string for each change, and sorts marks by swapping.
/// So it is given long text in pieces, and long runs of marks in order.
package enum Normalization {
    case nfc, nfd
    /// Foundation's can leave marks out of order, so follow it with another form.
    case nfkd

    private typealias Scalars = String.UnicodeScalarView

    private static let pieceLength: Int = 256

    /// As Foundation's, this drops U+FEFF at the start.
    package func apply(to text: String) -> String {
        guard text.utf8.count > 4 * Self.pieceLength else { return applyAtOnce(to: text) }
        // Not a view of scalars, whose `+=` copies all that it has.
        var result: [Unicode.Scalar] = []
        var piece: [Unicode.Scalar] = []
        for scalar in text.unicodeScalars {
            if piece.count >= Self.pieceLength, Self.canSplit(after: piece, before: scalar) {
                result += apply(toPiece: piece, isFirst: result.isEmpty)
                piece = []
            }
            piece.append(scalar)
        }
        result += apply(toPiece: piece, isFirst: result.isEmpty)
        return String(Scalars(result))
    }

    private func applyAtOnce(to text: String) -> String {
        switch self {
        case .nfc: text.precomposedStringWithCanonicalMapping
        case .nfd: text.decomposedStringWithCanonicalMapping
        case .nfkd: text.decomposedStringWithCompatibilityMapping
        }
    }

    /// For scalars from the middle of a text, where U+FEFF stays.
    private func apply(toInner scalars: some Sequence<Unicode.Scalar>) -> Substring.UnicodeScalarView {
        applyAtOnce(to: " " + String(Scalars(scalars))).unicodeScalars.dropFirst()
    }

    private func apply(toPiece piece: [Unicode.Scalar], isFirst: Bool) -> Substring.UnicodeScalarView {
        let prepared = piece.count > 2 * Self.pieceLength ? decomposedAndOrdered(piece) : piece
        return isFirst ? applyAtOnce(to: String(Scalars(prepared))).unicodeScalars[...] : apply(toInner: prepared)
    }

    private func decomposedAndOrdered(_ piece: [Unicode.Scalar]) -> [Unicode.Scalar] {
        let decomposition: Normalization = self == .nfkd ? .nfkd : .nfd
        var result: [Unicode.Scalar] = []
        var marks: [Unicode.CanonicalCombiningClass: [Unicode.Scalar]] = [:]
        func endRunOfMarks() {
            for markClass in marks.keys.sorted() { result += marks[markClass] ?? [] }
            marks = [:]
        }
        for start in stride(from: 0, to: piece.count, by: Self.pieceLength) {
            for scalar in decomposition.apply(toInner: piece[start...].prefix(Self.pieceLength)) {
                if scalar.isStarter {
                    endRunOfMarks()
                    result.append(scalar)
                } else {
                    marks[scalar.properties.canonicalCombiningClass, default: []].append(scalar)
                }
            }
        }
        endRunOfMarks()
        return result
    }

    /// Whether `next` can neither change places with what comes before it, nor join it.
    private static func canSplit(after piece: [Unicode.Scalar], before next: Unicode.Scalar) -> Bool {
        guard next.isStarter, nfkd.apply(toInner: [next]).first?.isStarter == true else { return false }
        // No letter that a starter joins is made of more.
        let end = piece.suffix(3)
        return nfc.apply(toInner: end + [next]).count == nfc.apply(toInner: end).count
            + nfc.apply(toInner: [next]).count
    }
}

extension Unicode.Scalar {
    fileprivate var isStarter: Bool { properties.canonicalCombiningClass == .notReordered }
}
