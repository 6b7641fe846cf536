import AtRestCore
import Foundation

/// Finds places among ranks by binary search, and makes room where there is none.
struct Ranker {
    private typealias Gap = (below: Int64?, above: Int64?)

    private static let bits: Int = 62
    static let allRanks: ClosedRange<Int64> = 0...(1 << bits) - 1
    /// Room for 32 inserts at one spot, and for half a billion at either end.
    private static let step: Int64 = 1 << 32
    /// A window of 2^n ranks is spread out if it holds at most `fullness`^n rows (Bender and others, 2002). Larger ones
    /// must be emptier, which keeps the rewrites for each insert logarithmic.
    private static let fullness: Double = 1.38
    private static let mostListed: Int = 1024

    let collation: Collation
    private let field: FieldCore
    private let store: any RankStore

    init(_ field: FieldCore, store: any RankStore, collation: Collation? = nil) {
        self.field = field
        self.store = store
        self.collation = collation ?? Collation(field.spec.order)
    }

    static func initialRank(_ position: Int, of count: Int) -> Int64 {
        allRanks.upperBound / 2 + Int64(position - count / 2) * min(step, allRanks.upperBound / Int64(count + 2))
    }

    func place(_ ciphertext: Data, row: RowID) throws -> Int64 {
        let key = try field.open(ciphertext, row: row) { plain, _ in collation.key(for: plain) }
        let last = field.lastPlace.withValue { $0 }
        let gap = try search(tryingFirst: last.isInRun ? last.rank : nil) { other, otherRow in
            let result = collation.compare(other, key)
            return result == .orderedSame ? otherRow < row : result == .orderedAscending
        }
        let rank = try rank(in: gap)
        field.lastPlace.withValue { $0 = (rank, gap.below == last.rank || gap.above == last.rank) }
        return rank
    }

    private func rank(in gap: Gap) throws -> Int64 {
        let below = gap.below ?? -1
        let above = gap.above ?? Self.allRanks.upperBound + 1
        let half = (above - below) / 2
        guard half > 0 else { return try makeRoom(after: below) }
        return switch gap {
        case (.some, nil): below + min(half, Self.step)
        case (nil, .some): above - min(half, Self.step)
        default: below + half
        }
    }

    func range(from lowest: Collation.Key?, through highest: Collation.Key?) throws -> ClosedRange<Int64>? {
        var first: Int64? = Self.allRanks.lowerBound
        var last: Int64? = Self.allRanks.upperBound
        if let lowest { first = try search { key, _ in collation.compare(key, lowest) == .orderedAscending }.above }
        if let highest { last = try search { key, _ in collation.compare(key, highest) != .orderedDescending }.below }
        guard let first, let last, first <= last else { return nil }
        return first...last
    }

    /// The last rank that `isBefore`, and the first that is not.
    private func search(tryingFirst hint: Int64? = nil, isBefore: (Collation.Key, RowID) -> Bool) throws -> Gap {
        var gap: Gap = (nil, nil)
        func probe(_ rank: Int64) throws -> Bool {
            let (ciphertext, row) = try store.value(atRank: rank)
            let key = try field.open(ciphertext, row: row.rowID) { plain, _ in collation.key(for: plain) }
            let isBefore = isBefore(key, row.rowID)
            if isBefore { gap.below = rank } else { gap.above = rank }
            return isBefore
        }
        guard var low = try ranks(Self.allRanks, limit: 1).first,
            var high = try ranks(Self.allRanks, descending: true, limit: 1).first
        else { return gap }
        // Sorted input crowds one spot, where halving does worst, but each value then lies beside the one before.
        if let hint, hint <= high, let rank = try ranks(hint...high, limit: 1).first {
            let isAfter = try probe(rank)
            if isAfter { low = rank + 1 } else { high = rank - 1 }
            guard low <= high, let next = try ranks(low...high, descending: !isAfter, limit: 1).first,
                try probe(next) == isAfter
            else { return gap }
            if isAfter { low = next + 1 } else { high = next - 1 }
        }
        // Halving the range of ranks needs no count of the rows, but wastes decryptions where they lie unevenly.
        // So once few seem to be left, they are listed, and the list is halved.
        while low <= high {
            let middle = low + (high - low) / 2
            let near = try ranks(middle...high, limit: 8)
            guard let first = near.first, let last = near.last else {
                guard let below = try ranks(low...middle, descending: true, limit: 1).first else { break }
                high = min(below, middle - 1)
                continue
            }
            let seemsFew = (high - low) / (last - middle + 1) < 32
            if seemsFew {
                var rest = try ranks(low...high, limit: Self.mostListed)[...]
                if rest.count < Self.mostListed {
                    while !rest.isEmpty {
                        let index = rest.startIndex + rest.count / 2
                        rest = try probe(rest[index]) ? rest[(index + 1)...] : rest[..<index]
                    }
                    break
                }
            }
            if try probe(first) { low = first + 1 } else { high = middle - 1 }
        }
        return gap
    }

    /// Spreads out the smallest window that is empty enough, and returns the place that it leaves free.
    private func makeRoom(after below: Int64) throws -> Int64 {
        for bits in 4...Self.bits {
            let start = (max(below, 0) >> bits) << bits
            let size = Int64(1) << bits
            let most = bits == Self.bits ? Int(Int32.max) : Int(pow(Self.fullness, Double(bits)))
            let found = try ranks(start...start + size - 1, limit: most)
            guard found.count < most else { continue }
            let old = Set(found).sorted()
            let free = old.prefix { $0 <= below }.count
            let spacing = size / Int64(old.count + 2)
            let moves = old.enumerated().map { index, rank in
                let slot = index < free ? index + 1 : index + 2
                return (old: rank, new: start + spacing * Int64(slot))
            }
            let down = moves.filter { $0.new < $0.old }
            let up = moves.filter { $0.new > $0.old }
            // In this order, no two rows ever have the same rank.
            for move in down + up.reversed() {
                try store.changeRank(move.old, to: move.new)
            }
            return start + spacing * Int64(free + 1)
        }
        throw AtRestError(.limitExceeded, "the field \(quoted(field.spec.name)) has no ranks left")
    }

    /// A store that answers out of range must not make a search go round for ever.
    private func ranks(_ range: ClosedRange<Int64>, descending: Bool = false, limit: Int) throws -> [Int64] {
        try store.ranks(in: range, descending: descending, limit: limit).filter(range.contains)
    }
}
