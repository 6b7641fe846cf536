import AtRestCore

/// One table or index of a damaged database, while its rows are being brought over.
final class SalvagedTree {
    enum Fate {
        case copied(TableWriter)
        /// Its table could not be made again, so its rows go to the lost and found.
        case homeless
        /// An index, or SQLite's statistics.
        case derived
    }

    let entry: FoundSchema.Entry
    let fate: Fate
    var losses = TreeWalker.Losses()
    /// The rowids of each page that was found below a gap.
    private var adopted: [ClosedRange<Int64>] = []

    init(_ entry: FoundSchema.Entry, fate: Fate) {
        self.entry = entry
        self.fate = fate
    }

    var writer: TableWriter? { if case .copied(let writer) = fate { writer } else { nil } }
    var isDerived: Bool { if case .derived = fate { true } else { false } }

    /// Whether a page with these rows could have been below one of its gaps.
    func mayOwn(_ rows: [StoredRow]) -> Bool {
        let span = Self.span(of: rows)
        let hasPlace = losses.innerGaps.contains { gap in span.map { $0.clamped(to: gap.rowIDs) == $0 } ?? true }
        guard hasPlace else { return false }
        switch fate {
        case .copied(let writer): return rows.allSatisfy(writer.fits)
        case .homeless: return true
        case .derived: return (span != nil) == (entry.type == "table")
        }
    }

    func noteAdoption(of rows: [StoredRow], losses more: TreeWalker.Losses) {
        if let span = Self.span(of: rows) { adopted.append(span) }
        losses.brokenRows += more.brokenRows
    }

    /// `isEveryPagePlaced` says that no page is unaccounted for. A gap with pages below it then held no rows itself.
    func report(isEveryPagePlaced: Bool) -> DatabaseSalvageReport.Table? {
        guard !isDerived else { return nil }
        guard let writer, writer.hasRowIDs else {
            let isComplete = writer != nil && losses.isEmpty
            return .init(name: entry.name, rowCount: writer?.rowCount ?? 0, isComplete: isComplete, lostRowIDs: [])
        }
        var lost = losses.brokenRows.compactMap { rowID in rowID.map { $0...$0 } }
        for gap in losses.gaps {
            let found = adopted.filter(gap.rowIDs.overlaps)
            if found.isEmpty || !isEveryPagePlaced { lost += Self.subtract(found, from: gap.rowIDs) }
        }
        lost.sort { $0.lowerBound < $1.lowerBound }
        return .init(name: entry.name, rowCount: writer.rowCount, isComplete: lost.isEmpty, lostRowIDs: lost)
    }

    private static func span(of rows: [StoredRow]) -> ClosedRange<Int64>? {
        let rowIDs = rows.compactMap(\.rowID)
        guard let lowest = rowIDs.min(), let highest = rowIDs.max() else { return nil }
        return lowest...highest
    }

    private static func subtract(_ parts: [ClosedRange<Int64>], from whole: ClosedRange<Int64>) -> [ClosedRange<Int64>]
    {
        var rest: [ClosedRange<Int64>] = []
        var next = whole.lowerBound
        for part in parts.sorted(by: { $0.lowerBound < $1.lowerBound }) {
            if part.lowerBound > next { rest.append(next...part.lowerBound - 1) }
            guard part.upperBound < whole.upperBound else { return rest }
            next = max(next, part.upperBound + 1)
        }
        return rest + [next...whole.upperBound]
    }
}
