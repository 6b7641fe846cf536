/// Reads a SQLite database's rows, then those that it has left behind, and hands over the bytes that are in neither.
final class DatabaseReader {
    struct Row {
        enum State {
            case live
            /// Deleted or replaced, and still in the file.
            case stale
            /// Also stale, and its table is only one of those that it could be from.
            case guessed
            /// No row, but the bytes on both sides of a link between two free pages.
            case seam
        }

        let table: String?
        let id: Int64?
        let members: [Value.Member]
        let image: PageImages.Image
        let state: State

        var isStale: Bool { state != .live }
    }

    private struct Tree {
        /// Nil for an index, whose current entries only repeat its table.
        let table: String?
        let columns: [String]
    }

    /// A larger row's pages are searched as bytes.
    private static let largestPayload: Int = 16 << 20
    private static let schema = Tree(
        table: "sqlite_master", columns: ["type", "name", "tbl_name", "rootpage", "sql"])

    private(set) var isCorrupt: Bool = false
    private var isCoreData: Bool = false
    private let images: PageImages
    private let row: (Row, _ isCoreData: Bool) throws -> Void
    private let bytes: (_ file: Int, Range<Int64>) throws -> Void
    private var encoding: UInt32 = 1
    private var trees: [Tree] = []
    /// With those that have been dropped, by their number of columns.
    private var tables: [Int: [Tree]] = [:]
    /// The tree of each current page that has been read, counted from 1, or -1 for a part of a long value.
    private var owners: [Int32]
    private var ownersPastEnd: [UInt32: Int32] = [:]

    init(
        _ images: PageImages, row: @escaping (Row, _ isCoreData: Bool) throws -> Void,
        bytes: @escaping (_ file: Int, Range<Int64>) throws -> Void
    ) {
        self.images = images
        self.bytes = bytes
        owners = Array(repeating: 0, count: images.pageCount + 1)
        self.row = row
    }

    func read() throws {
        if let first = images.current(1) { encoding = try images.read(first).bigEndian32(at: 56) }
        var roots: [(UInt32, Tree)] = []
        try walk(1, as: Self.schema) { entry in
            // Only for what the SQL itself may hold.
            try row(
                Row(
                    table: entry.table, id: entry.id, members: entry.members.suffix(1), image: entry.image, state: .live
                ), false)
            if let root = learn(from: entry.members.map(\.value)) { roots.append(root) }
        }
        isCoreData = roots.contains { $0.1.table == "Z_PRIMARYKEY" }
        // Before any stale row, so that a dropped table's are not taken for another's.
        try images.forEach { image in
            guard image.number == 1 || self[owner: image.number] == 1, case let content = try images.read(image),
                let page = BTreePage(content)
            else { return }
            for record in page.unused.flatMap({ Carver(columnCounts: [5], encoding: encoding).records(in: content[$0]) }
            ) { learn(from: record.values) }
            for cell in page.cells { learn(from: BTreePage.values(in: cell.local, encoding: encoding) ?? []) }
        }
        for (root, tree) in roots { try walk(root, as: tree) { try row($0, isCoreData) } }
        try readRest()
    }

    /// Returns the tree that an entry of the schema stands for.
    @discardableResult
    private func learn(from values: [Value]) -> (root: UInt32, Tree)? {
        guard values.count == 5, let name = values[1].bytes.map(String.init(decoding:)) else { return nil }
        let isTable = values[0].bytes?.has("table") == true || values[4].bytes?.has("CREATE TABLE") == true
        let tree = Tree(
            table: isTable ? name : nil, columns: isTable ? TableColumns.names(in: values[4].bytes ?? .empty) : [])
        if isTable, !name.hasPrefix("sqlite_"), case let known = tables[tree.columns.count] ?? [], known.count < 32,
            !known.contains(where: { $0.columns == tree.columns })
        {
            tables[tree.columns.count] = known + [tree]
        }
        guard case .integer(let root) = values[3], root > 0 else { return nil }
        return (UInt32(clamping: root), tree)
    }

    private subscript(owner number: UInt32) -> Int32 {
        get { number < owners.count ? owners[Int(number)] : ownersPastEnd[number] ?? 0 }
        set { if number < owners.count { owners[Int(number)] = newValue } else { ownersPastEnd[number] = newValue } }
    }

    /// Nil for a page that is not there or has been read, as in a cycle.
    private func unread(_ number: UInt32) -> PageImages.Image? {
        guard let image = images.current(number), self[owner: number] == 0 else {
            isCorrupt = true
            return nil
        }
        return image
    }

    private func walk(_ root: UInt32, as tree: Tree, row: (Row) throws -> Void) throws {
        trees.append(tree)
        var waiting = [root]
        while let number = waiting.popLast() {
            guard let image = unread(number) else { continue }
            let content = try images.read(image)
            guard let page = BTreePage(content) else {
                isCorrupt = true
                continue
            }
            self[owner: number] = Int32(clamping: trees.count)
            waiting += (page.cells.compactMap(\.child) + (page.rightChild.map { [$0] } ?? [])).reversed()
            for cell in page.cells where cell.payloadSize > 0 {
                let payload = try payload(of: cell)
                guard tree.table != nil else { continue }
                guard let values = BTreePage.values(in: payload, encoding: encoding) else {
                    isCorrupt = true
                    try bytes(image.file, image.offset..<image.offset + Int64(content.count))
                    break
                }
                try row(
                    Row(
                        table: tree.table, id: cell.rowID, members: members(values, of: tree), image: image,
                        state: .live))
            }
        }
    }

    private func payload(of cell: BTreePage.Cell) throws -> ByteBuffer {
        guard cell.overflow != 0, cell.payloadSize <= Self.largestPayload else { return cell.local }
        var whole = [UInt8](cell.local)
        var next = cell.overflow
        while whole.count < cell.payloadSize, let image = unread(next) {
            let content = try images.read(image)
            self[owner: next] = -1
            whole.append(content.dropFirst(4).prefix(cell.payloadSize - whole.count))
            next = content.bigEndian32(at: 0)
        }
        return ByteBuffer(copying: whole)
    }

    /// Free space, free pages, and images that later ones have replaced. It comes last, so that a secret is reported in its
    /// row and not as a stale copy. Pages that are not of a tree are handed over in runs.
    private func readRest() throws {
        var reached = [Int64](repeating: 0, count: images.files.count)
        func flush(_ file: Int, to end: Int64) throws {
            // Less is only the framing between two pages.
            if end - reached[file] > 32 { try bytes(file, reached[file]..<end) }
        }
        try images.forEach { image in
            let owner = Int(self[owner: image.number])
            let isLive =
                owner != 0
                && images.current(image.number).map { ($0.file, $0.offset) == (image.file, image.offset) } == true
            if !isLive || owner > 0 {
                let content = try images.read(image)
                let tree = owner > 0 ? trees[owner - 1] : nil
                let page = BTreePage(content)
                let records = (isLive ? [] : page?.cells ?? []).filter { $0.payloadSize > 0 }.map {
                    ($0.rowID, BTreePage.values(in: $0.local, encoding: encoding))
                }
                guard let page, records.allSatisfy({ $0.1 != nil }) else { return try readLoose(content, of: image) }
                for case (let id, let values?) in records {
                    try report(values, id: id, in: image, owner: id == nil ? nil : tree, isRow: id != nil)
                }
                for range in page.unused where !content[range].isAllZero {
                    try readUnused(range, of: content, in: image, owner: tree)
                }
            }
            try flush(image.file, to: image.offset)
            reached[image.file] = image.offset + Int64(images.pageSize)
        }
        for (file, source) in images.files.enumerated() { try flush(file, to: source.length) }
    }

    /// A page that lists the free ones still has its old rows further down, and a freed part of a long value its link.
    private func readLoose(_ content: ByteBuffer, of image: PageImages.Image) throws {
        guard !content.isAllZero else { return }
        if content.bigEndian32(at: 4) <= content.count / 4 {
            for record in Carver(columnCounts: Set(tables.keys), encoding: encoding).records(in: content)
            where record.isExact {
                try report(record.values, id: record.rowID, in: image, owner: nil)
            }
        }
        guard let next = images.current(content.bigEndian32(at: 0)), self[owner: next.number] == 0 else { return }
        let seam = ByteBuffer(
            copying: [UInt8](content.dropFirst(max(4, content.count - 1024)))
                + [UInt8](try images.read(next).dropFirst(4).prefix(1024)))
        try row(
            Row(table: nil, id: nil, members: [Value.Member(name: "", value: .data(seam))], image: image, state: .seam),
            isCoreData)
    }

    private func readUnused(_ range: Range<Int>, of content: ByteBuffer, in image: PageImages.Image, owner: Tree?)
        throws
    {
        let counts = owner.map { [$0.columns.count] } ?? Set(tables.keys)
        let base = image.offset + Int64(range.lowerBound)
        var done = 0
        for record in owner?.table == Self.schema.table
            ? [] : Carver(columnCounts: counts, encoding: encoding).records(in: content[range])
        {
            try report(record.values, id: record.rowID, in: image, owner: owner)
            guard record.isExact else { continue }
            if record.range.lowerBound - done >= 4 {
                try bytes(image.file, base + Int64(done)..<base + Int64(record.range.lowerBound))
            }
            done = record.range.upperBound
        }
        if range.count - done >= 4 { try bytes(image.file, base + Int64(done)..<base + Int64(range.count)) }
    }

    /// Under the page's present owner, or else under each table that has so many columns.
    private func report(_ values: [Value], id: Int64?, in image: PageImages.Image, owner: Tree?, isRow: Bool = true)
        throws
    {
        let isOwn = owner?.columns.count == values.count
        let fitting: [Tree?]? = isRow ? tables[values.count] : nil
        let candidates: [Tree?] = isOwn ? [owner] : fitting ?? [nil]
        for tree in candidates {
            let state: Row.State = isOwn ? .stale : .guessed
            try row(
                Row(
                    table: candidates.count == 1 ? tree?.table : nil, id: id, members: members(values, of: tree),
                    image: image, state: state), isCoreData)
        }
    }

    private func members(_ values: [Value], of tree: Tree?) -> [Value.Member] {
        values.enumerated().map { index, value in
            Value.Member(
                name: tree.flatMap { index < $0.columns.count ? $0.columns[index] : nil } ?? String(index + 1),
                value: value)
        }
    }
}
