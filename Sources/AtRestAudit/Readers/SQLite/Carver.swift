/// Finds deleted rows in bytes that no cell pointer leads to any more.
struct Carver {
    struct Record {
        let range: Range<Int>
        let rowID: Int64?
        let values: [Value]
        /// Its sizes add up exactly, so nothing of its bytes was misread.
        let isExact: Bool
    }

    /// Those of the tables that it may be from.
    let columnCounts: Set<Int>
    let encoding: UInt32

    func records(in bytes: ByteBuffer) -> [Record] {
        var records = [Record]()
        var offset = 0
        while offset + 8 <= bytes.count {
            let rest = bytes.borrowed.dropFirst(offset)
            guard rest.littleEndian(UInt32.self, at: 0) != 0,
                let record = wholeCell(bytes, at: offset) ?? freedCell(bytes, at: offset)
            else {
                offset += 1
                continue
            }
            records.append(record)
            offset = record.range.upperBound
        }
        return records
    }

    /// As they stay when a whole page is emptied.
    private func wholeCell(_ bytes: ByteBuffer, at start: Int) -> Record? {
        var cursor = start
        guard let size = bytes.varint(at: &cursor), size >= 6, size <= bytes.count - cursor,
            let rowID = bytes.varint(at: &cursor), rowID > 0
        else { return nil }
        let payload = cursor
        guard let header = bytes.varint(at: &cursor), header < size,
            let types = types(in: bytes, from: &cursor, until: { $1 >= payload + Int(header) }),
            cursor == payload + Int(header), columnCounts.contains(types.count),
            let (values, end) = values(of: types, in: bytes, from: cursor),
            end == payload + Int(size)
        else { return nil }
        return Record(range: start..<end, rowID: rowID, values: values, isExact: true)
    }

    /// Freeing one cell writes a link and a size over its first four bytes, which may include the first column's type.
    private func freedCell(_ bytes: ByteBuffer, at start: Int) -> Record? {
        let size = bytes.bigEndian16(at: start + 2)
        guard size >= 8, start + size <= bytes.count else { return nil }
        // Zeros and then a whole cell look like such a header.
        guard (1...3).allSatisfy({ wholeCell(bytes, at: start + $0) == nil }) else { return nil }
        let block = bytes.prefix(start + size)
        var best: Record?
        for count in columnCounts.sorted() {
            for lost in 0...1 where count > lost {
                var cursor = start + 4
                guard let types = types(in: block, from: &cursor, until: { found, _ in found == count - lost }) else {
                    continue
                }
                let spare = block.count - cursor - types.reduce(0) { $0 + BTreePage.length(ofType: $1) }
                guard spare >= 0 else { continue }
                let firsts = lost == 0 ? [[]] : Self.lostTypes(spare: spare)
                for first in firsts {
                    guard let (values, end) = values(of: first + types, in: block, from: cursor) else { continue }
                    let record = Record(range: start..<end, rowID: nil, values: values, isExact: spare == 0)
                    if end == block.count { return record }
                    // Neighbours that were freed too have joined the block.
                    best = best ?? record
                }
            }
        }
        return best
    }

    /// The lost column is text or a number that takes up the `spare` bytes, or an INTEGER PRIMARY KEY, which takes none.
    private static func lostTypes(spare: Int) -> [[Int64]] {
        guard (1...57).contains(spare) else { return [[0]] }
        let text = Int64(13 + 2 * spare)
        let number = spare <= 4 ? Int64(spare) : 7
        return [[0], [text], [number]]
    }

    private func types(
        in bytes: ByteBuffer, from cursor: inout Int, until isDone: (_ count: Int, _ cursor: Int) -> Bool
    ) -> [Int64]? {
        var types = [Int64]()
        var total = 0
        while !isDone(types.count, cursor) {
            guard types.count < 200, let type = bytes.varint(at: &cursor), type >= 0, type < 1 << 18, type != 10,
                type != 11
            else { return nil }
            total += BTreePage.length(ofType: type)
            guard total <= bytes.count - cursor else { return nil }
            types.append(type)
        }
        return types
    }

    /// Nil unless it has text, and all its text reads as such.
    private func values(of types: [Int64], in bytes: ByteBuffer, from start: Int) -> ([Value], end: Int)? {
        var values = [Value]()
        var cursor = start
        var textBytes = 0
        for type in types {
            let length = BTreePage.length(ofType: type)
            guard cursor + length <= bytes.count else { return nil }
            let value = BTreePage.value(ofType: type, in: bytes[cursor..<cursor + length], encoding: encoding)
            values.append(value)
            cursor += length
            guard case .text(let text) = value else { continue }
            guard text.asText != nil, text.consists(of: .printable + .pastASCII) else { return nil }
            textBytes += text.count
        }
        return textBytes >= 4 ? (values, cursor) : nil
    }
}
