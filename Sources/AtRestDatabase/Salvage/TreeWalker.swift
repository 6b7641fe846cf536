import AtRestCore

/// Reads the trees of a damaged database, and then the pages that no tree has led to. Each page is visited once.
final class TreeWalker {
    /// A place in a tree where a page is lost.
    struct Gap {
        static let root = Gap(depth: 0, rowIDs: .min ... .max)

        let depth: Int
        /// Those that the page and all below it could have held.
        let rowIDs: ClosedRange<Int64>
    }

    /// What a walk could not read.
    struct Losses {
        var gaps: [Gap] = []
        /// The rows that went on in a page that is lost, with their rowids if they have any.
        var brokenRows: [Int64?] = []
        /// All leaves of a tree are equally deep.
        var leafDepth: Int?

        var isEmpty: Bool { gaps.isEmpty && brokenRows.isEmpty }
        /// Those that may have had other pages below them.
        var innerGaps: [Gap] { gaps.filter { $0.depth != leafDepth } }
    }

    /// A page of rows that no tree has led to.
    struct Orphan {
        let number: Int64
        /// The highest page above it that is not lost.
        let root: Int64
    }

    /// SQLite's own trees have at most 20 levels.
    private static let mostLevels: Int = 32

    let image: DatabaseImage
    /// How many pages have been found lost.
    private(set) var lostPageCount: Int64 = 0
    /// Whether a page is lost that no tree has led to, so that it could have held anything.
    private(set) var hasUnexplainedLoss: Bool = false

    /// False when page 1, or a page of the list of free ones, is lost.
    private(set) var knowsFreePages: Bool = false

    private let job: Job
    private var isVisited: [Bool]

    /// The job's progress is in bytes of the database.
    init(_ image: DatabaseImage, job: Job) throws {
        self.image = image
        self.job = job
        isVisited = Array(repeating: false, count: Int(image.storedPageCount) + 1)
        lostPageCount = max(0, image.pageCount - image.storedPageCount)
        hasUnexplainedLoss = lostPageCount > 0
        if image.lockPage <= image.storedPageCount { isVisited[Int(image.lockPage)] = true }
        try visitPointerMaps()
        try visitFreePages()
    }

    /// Calls `body` with each whole row, in order.
    func walk(from root: Int64, _ body: (StoredRow) throws -> Void) throws -> Losses {
        var losses = Losses()
        var brokenRows: [Int64?] = []
        try walk(root, as: .root, hasRowIDs: nil, losses: &losses) { cell, number in
            if let row = try row(in: cell, onPage: number) { try body(row) } else { brokenRows.append(cell.rowID) }
        }
        losses.brokenRows = brokenRows
        return losses
    }

    /// Only notes which pages are the tree's.
    func passOver(treeAt root: Int64) throws -> Losses {
        var losses = Losses()
        try walk(root, as: .root, hasRowIDs: nil, losses: &losses) { _, _ in }
        return losses
    }

    /// The pages that are left, after every known tree has been walked.
    func findOrphans() throws -> [Orphan] {
        var parents: [Int64: Int64] = [:]
        var numbers: [Int64] = []
        for number in unvisitedPages {
            guard let content = try visit(number) else {
                hasUnexplainedLoss = true
                continue
            }
            guard let page = BTreePage(content) else { continue }
            if page.hasRows { numbers.append(number) }
            for child in page.children {
                parents[child] = number
                guard child > image.storedPageCount, image.header == nil else { continue }
                lostPageCount += 1
                hasUnexplainedLoss = true
            }
        }
        return numbers.map { number in
            let ancestors = Array(sequence(first: number) { parents[$0] }.prefix(Self.mostLevels))
            return Orphan(number: number, root: ancestors.last ?? number)
        }
    }

    /// The rows of one page by itself. Those that are not whole go into `losses`.
    func rows(onPage number: Int64, losses: inout Losses) throws -> [StoredRow] {
        guard let page = try content(of: number).flatMap(BTreePage.init), page.hasRows else { return [] }
        var rows: [StoredRow] = []
        for cell in page.cells {
            if let row = try row(in: cell, onPage: number) {
                rows.append(row)
            } else {
                losses.brokenRows.append(cell.rowID)
            }
        }
        return rows
    }

    /// Takes out of the walk the leaves for whose first row `isWanted` is true, and returns their rows.
    func takeLeaves(where isWanted: (StoredRow) -> Bool) throws -> [StoredRow] {
        var taken: [StoredRow] = []
        for number in unvisitedPages {
            try job.checkCancellation()
            guard let page = try content(of: number).flatMap(BTreePage.init), page.hasRowIDs, page.hasRows,
                let cell = page.cells.first, let first = try row(in: cell, onPage: number, visiting: false),
                isWanted(first)
            else { continue }
            var losses = Losses()
            _ = try visit(number)
            taken += try rows(onPage: number, losses: &losses)
        }
        return taken
    }

    /// Past the count of pages there may be old ones, with rows that were deleted.
    private var unvisitedPages: [Int64] {
        stride(from: 1, through: min(image.pageCount, image.storedPageCount), by: 1).filter { !isVisited[Int($0)] }
    }

    private func walk(
        _ number: Int64, as place: Gap, hasRowIDs: Bool?, losses: inout Losses,
        _ body: (BTreePage.Cell, _ page: Int64) throws -> Void
    ) throws {
        guard place.depth < Self.mostLevels, let page = try visit(number).flatMap(BTreePage.init),
            page.hasRowIDs == hasRowIDs ?? page.hasRowIDs
        else { return losses.gaps.append(place) }

        var lowest = place.rowIDs.lowerBound
        func descend(to child: UInt32, upTo highest: Int64) throws {
            let below = Gap(depth: place.depth + 1, rowIDs: min(lowest, highest)...highest)
            try walk(Int64(child), as: below, hasRowIDs: page.hasRowIDs, losses: &losses, body)
            if highest < .max { lowest = highest + 1 }
        }
        for cell in page.cells {
            if let child = cell.child { try descend(to: child, upTo: cell.key ?? .max) }
            if page.hasRows { try body(cell, number) }
        }
        if let child = page.rightChild {
            try descend(to: child, upTo: place.rowIDs.upperBound)
        } else {
            losses.leafDepth = place.depth
        }
    }

    /// Nil when any of it is lost.
    private func row(in cell: BTreePage.Cell, onPage number: Int64, visiting: Bool = true) throws -> StoredRow? {
        guard cell.payloadSize > cell.local.count else {
            return StoredRow(record: cell.local, rowID: cell.rowID, onPage: number)
        }
        guard cell.payloadSize <= image.storedPageCount * Int64(image.usableSize) else { return nil }
        let record = ByteBuffer(count: cell.payloadSize)
        var filled = record.fill(from: cell.local)
        var next = Int64(cell.overflow)
        while filled < record.count {
            // The search for orphans may have passed it already.
            let isNew = visiting && isUnvisited(next)
            guard let overflow = try isNew ? visit(next) : content(of: next) else { return nil }
            filled += record.dropFirst(filled).fill(from: overflow.dropFirst(4))
            next = Int64(overflow.bigEndian32(at: 0))
        }
        return StoredRow(record: record, rowID: cell.rowID, onPage: number)
    }

    /// They may still hold rows that were deleted.
    private func visitFreePages() throws {
        var next = image.header?.firstFreelistTrunk ?? 0
        while let trunk = try visit(next) {
            next = Int64(trunk.bigEndian32(at: 0))
            for index in 0..<min(Int(trunk.bigEndian32(at: 4)), trunk.count / 4 - 2) {
                _ = try visit(Int64(trunk.bigEndian32(at: 8 + 4 * index)))
            }
        }
        knowsFreePages = image.header != nil && next == 0
    }

    /// With `auto_vacuum`, these lie at fixed distances. Where page 1 cannot say so, the first entry is for a root.
    private func visitPointerMaps() throws {
        guard try image.header.map({ $0.autoVacuum != 0 }) ?? (content(of: 2)?[0] == 1) else { return }
        for number in stride(from: 2, through: image.storedPageCount, by: image.usableSize / 5 + 1) {
            _ = try visit(number == image.lockPage ? number + 1 : number)
        }
    }

    private func isUnvisited(_ number: Int64) -> Bool {
        number >= 1 && number <= image.storedPageCount && !isVisited[Int(number)]
    }

    /// Nil for a page that is lost, or has been visited.
    private func visit(_ number: Int64) throws -> ByteBuffer? {
        guard isUnvisited(number) else { return nil }
        isVisited[Int(number)] = true
        try job.advance(by: image.codec.pageSize)
        let page = try content(of: number)
        if page == nil { lostPageCount += 1 }
        return page
    }

    private func content(of number: Int64) throws -> ByteBuffer? { try image.page(number)?.prefix(image.usableSize) }
}

extension BTreePage {
    /// A tree by rowid has its rows in its leaves only.
    fileprivate var hasRows: Bool { rightChild == nil || !hasRowIDs }

    fileprivate var children: [Int64] { (cells.map(\.child) + [rightChild]).compactMap { $0.map(Int64.init) } }
}
