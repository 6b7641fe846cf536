import AtRestCore

/// What is left of a database's schema.
struct FoundSchema {
    struct Entry {
        /// `table`, `index`, `view` or `trigger`.
        let type: String
        let name: String
        /// Zero for what has no pages.
        let root: Int64
        /// Nil for an index that its table's definition brings.
        let sql: String?

        var isVirtualTable: Bool { type == "table" && root == 0 }
    }

    /// In the order in which they were made.
    private(set) var entries: [Entry] = []
    /// Whether no entry can be missing.
    let isWhole: Bool
    let encoding: TextEncoding

    /// Call it before any other tree is walked.
    init(reading walker: TreeWalker) throws {
        var rows: [StoredRow] = []
        let losses = try walker.walk(from: 1) { rows.append($0) }
        isWhole = losses.isEmpty
        let encodings = walker.image.header.map { [$0.encoding] } ?? TextEncoding.allCases
        func encoding(of row: StoredRow) -> TextEncoding? { encodings.first { Entry(row, in: $0) != nil } }
        if !losses.innerGaps.isEmpty { rows += try walker.takeLeaves { encoding(of: $0) != nil } }
        self.encoding = rows.lazy.compactMap(encoding(of:)).first ?? encodings[0]

        var seen: Set<[String]> = []
        for row in rows.sorted(by: { $0.rowID ?? 0 < $1.rowID ?? 0 }) {
            guard let entry = Entry(row, in: self.encoding), seen.insert([entry.type, entry.name]).inserted else {
                continue
            }
            entries.append(entry)
        }
    }
}

extension FoundSchema.Entry {
    /// Nil for a row that is not one of `sqlite_master`.
    fileprivate init?(_ row: StoredRow, in encoding: TextEncoding) {
        guard row.values.count == 5 else { return nil }
        let values = row.values.map { $0.sqlValue(in: encoding) }
        guard case .text(let type) = values[0], ["table", "index", "view", "trigger"].contains(type),
            case .text(let name) = values[1], case .text = values[2]
        else { return nil }
        let sql = String(sqlValue: values[4])
        guard sql?.uppercased().hasPrefix("CREATE ") ?? (type == "index") else { return nil }
        self.init(type: type, name: name, root: Int64(sqlValue: values[3]) ?? 0, sql: sql)
    }
}
