/// Reads a SQLite database's rows, then the rows that it has left in old pages, and then hands over the bytes between them.
final class DatabaseReader {
    struct Row {
        let table: String?
        let id: Int64?
        let members: [Value.Member]
        let image: PageImages.Image
        /// Deleted or replaced, and still in the file.
        let isStale: Bool
    }

    private struct Tree {
        /// Nil for an index, whose current entries only repeat its table.
        let table: String?
        let columns: [String]
    }

    /// A larger row's pages are searched as bytes.
    private static let largestPayload: Int = 16 << 20

    private(set) var isCorrupt: Bool = false
    private(set) var isCoreData: Bool = false
    private let images: PageImages
    private var encoding: UInt32 = 1
    private var trees: [Tree] = []
    /// The tree of each current page that has been read, counted from 1.
    private var owners: [Int32]
    private var ownersPastEnd: [UInt32: Int32] = [:]

    init(_ images: PageImages) {
        (self.images, owners) = (images, Array(repeating: 0, count: images.pageCount + 1))
    }

    func read(row: (Row) throws -> Void, bytes: (_ file: Int, Range<Int64>) throws -> Void) throws {
        if let first = images.current(1) { encoding = try images.read(first).bigEndian32(at: 56) }
        var roots: [(UInt32, Tree)] = []
        try walk(
            1, as: Tree(table: "sqlite_master", columns: ["type", "name", "tbl_name", "rootpage", "sql"]), bytes: bytes
        ) { entry in
            let values = entry.members.map(\.value)
            // Only for what the SQL itself may hold.
            try row(
                Row(
                    table: entry.table, id: entry.id, members: entry.members.suffix(1), image: entry.image,
                    isStale: false))
            guard values.count == 5, case .integer(let root) = values[3], root > 0,
                let name = values[1].bytes.map(String.init(decoding:))
            else { return }
            let isTable = values[0].bytes?.has("table") == true
            roots.append(
                (
                    UInt32(clamping: root),
                    Tree(
                        table: isTable ? name : nil,
                        columns: isTable ? TableColumns.names(in: values[4].bytes ?? .empty) : [])
                ))
        }
        isCoreData = roots.contains { $0.1.table == "Z_PRIMARYKEY" }
        for (root, tree) in roots { try walk(root, as: tree, bytes: bytes, row: row) }
        try readRest(row: row, bytes: bytes)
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

    private func walk(
        _ root: UInt32, as tree: Tree, bytes: (Int, Range<Int64>) throws -> Void, row: (Row) throws -> Void
    ) throws {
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
                        isStale: false))
            }
            try handOver(page.unused, of: image, content: content, to: bytes)
        }
    }

    private func payload(of cell: BTreePage.Cell) throws -> ByteBuffer {
        guard cell.overflow != 0, cell.payloadSize <= Self.largestPayload else { return cell.local }
        var (whole, next) = ([UInt8](cell.local), cell.overflow)
        while whole.count < cell.payloadSize, let image = unread(next) {
            let content = try images.read(image)
            self[owner: next] = Int32(clamping: trees.count)
            whole.append(content.dropFirst(4).prefix(cell.payloadSize - whole.count))
            next = content.bigEndian32(at: 0)
        }
        return ByteBuffer(copying: whole)
    }

    /// Free pages, and images that later ones have replaced. Pages that are not of a tree are joined into runs.
    private func readRest(row: (Row) throws -> Void, bytes: (Int, Range<Int64>) throws -> Void) throws {
        var reached = [Int64](repeating: 0, count: images.files.count)
        func flush(_ file: Int, to end: Int64) throws {
            // Less is only the framing between two pages.
            if end - reached[file] > 32 { try bytes(file, reached[file]..<end) }
        }
        try images.forEach { image in
            let owner = Int(self[owner: image.number])
            if owner == 0
                || images.current(image.number).map({ ($0.file, $0.offset) != (image.file, image.offset) }) == true
            {
                let content = try images.read(image)
                guard let page = BTreePage(content) else { return }
                let records = page.cells.filter { $0.payloadSize > 0 }.map {
                    ($0.rowID, BTreePage.values(in: $0.local, encoding: encoding))
                }
                guard records.allSatisfy({ $0.1 != nil }) else { return }
                for case (let id, let values?) in records {
                    let tree = id == nil ? nil : likelyTable(of: values, owner: owner)
                    try row(
                        Row(table: tree?.table, id: id, members: members(values, of: tree), image: image, isStale: true)
                    )
                }
                try handOver(page.unused, of: image, content: content, to: bytes)
            }
            try flush(image.file, to: image.offset)
            reached[image.file] = image.offset + Int64(images.pageSize)
        }
        for (file, source) in images.files.enumerated() { try flush(file, to: source.length) }
    }

    /// The page's present owner, or else the only table that has so many columns.
    private func likelyTable(of values: [Value], owner: Int) -> Tree? {
        if owner > 0, trees[owner - 1].columns.count == values.count { return trees[owner - 1] }
        let fitting = trees.dropFirst().filter {
            $0.columns.count == values.count && $0.table?.hasPrefix("sqlite_") == false
        }
        return fitting.count == 1 ? fitting.first : nil
    }

    private func members(_ values: [Value], of tree: Tree?) -> [Value.Member] {
        values.enumerated().map { index, value in
            Value.Member(
                name: tree.flatMap { index < $0.columns.count ? $0.columns[index] : nil } ?? String(index + 1),
                value: value)
        }
    }

    private func handOver(
        _ ranges: [Range<Int>], of image: PageImages.Image, content: ByteBuffer,
        to bytes: (Int, Range<Int64>) throws -> Void
    ) throws {
        for range in ranges where !content[range].isAllZero {
            try bytes(image.file, image.offset + Int64(range.lowerBound)..<image.offset + Int64(range.upperBound))
        }
    }
}
