import AtRestCore
import Foundation

/// One page of a table or an index (sqlite.org/fileformat2.html), for work that SQLite itself will not do.
package struct BTreePage {
    package struct Cell {
        package let child: UInt32?
        package let rowID: Int64?
        package let payloadSize: Int
        /// The part of the payload that is in this page.
        package let local: ByteBuffer
        package let overflow: UInt32
        /// In an inner page of a tree by rowid: the highest rowid that `child` may hold.
        var key: Int64?
    }

    /// Whether its tree is keyed by rowid. An index is not, nor a table without rowids.
    let hasRowIDs: Bool
    package let cells: [Cell]
    package let rightChild: UInt32?
    /// What is neither the header nor a cell, and so may hold deleted rows.
    package let unused: [Range<Int>]

    /// Nil when it is not a well-formed page of a table or an index. `page` is without its reserved bytes.
    package init?(_ page: ByteBuffer) {
        let start = Data(page.prefix(16)) == SQLiteHeader.magic ? SQLiteHeader.size : 0
        guard page.count >= 480, [2, 5, 10, 13].contains(page[start]) else { return nil }
        let isLeaf = page[start] & 8 != 0
        let isTable = page[start] & 1 != 0
        let pointers = start + (isLeaf ? 8 : 12)
        let count = page.bigEndian16(at: start + 3)
        guard pointers + 2 * count <= page.count else { return nil }
        var cells = [Cell]()
        var used = [Range<Int>]()
        for index in 0..<count {
            let offset = page.bigEndian16(at: pointers + 2 * index)
            guard offset >= pointers + 2 * count, offset + 4 <= page.count,
                let (cell, end) = Self.cell(at: offset, in: page, isLeaf: isLeaf, isTable: isTable)
            else { return nil }
            cells.append(cell)
            used.append(offset..<end)
        }
        var unused = [Range<Int>]()
        var reached = pointers + 2 * count
        for range in used.sorted(by: { $0.lowerBound < $1.lowerBound }) + [page.count..<page.count] {
            guard range.lowerBound >= reached else { return nil }
            if range.lowerBound - reached >= 4 { unused.append(reached..<range.lowerBound) }
            reached = range.upperBound
        }
        hasRowIDs = isTable
        self.cells = cells
        self.unused = unused
        rightChild = isLeaf ? nil : page.bigEndian32(at: start + 8)
    }

    package static func length(ofType type: Int64) -> Int {
        switch type {
        case ...4: Int(type)
        case 5: 6
        case 6, 7: 8
        case 8...11: 0
        default: Int(type - 12) / 2
        }
    }

    /// A record's integer of one to eight bytes.
    package static func integer(in bytes: ByteBuffer) -> Int64 {
        var number = Int64(Int8(bitPattern: bytes[0]))
        for index in 1..<bytes.count { number = number << 8 | Int64(bytes[index]) }
        return number
    }

    private static func cell(at offset: Int, in page: ByteBuffer, isLeaf: Bool, isTable: Bool) -> (Cell, end: Int)? {
        var cursor = offset + (isLeaf ? 0 : 4)
        let child = isLeaf ? nil : page.bigEndian32(at: offset)
        guard let first = page.varint(at: &cursor) else { return nil }
        guard isLeaf || !isTable else {
            return (Cell(child: child, rowID: nil, payloadSize: 0, local: .empty, overflow: 0, key: first), cursor)
        }
        let rowID = isTable ? page.varint(at: &cursor) : nil
        guard first >= 0, first < 1 << 31, rowID != nil || !isTable else { return nil }
        let size = Int(first)
        let local = localSize(ofPayload: size, pageSize: page.count, isTable: isTable)
        let end = cursor + local + (local < size ? 4 : 0)
        guard end <= page.count else { return nil }
        let overflow = local < size ? page.bigEndian32(at: end - 4) : 0
        let cell = Cell(
            child: child, rowID: rowID, payloadSize: size, local: page[cursor..<cursor + local], overflow: overflow)
        return (cell, end)
    }

    /// How much of a payload is in its cell, by the file format's formula. The rest is in overflow pages.
    private static func localSize(ofPayload size: Int, pageSize: Int, isTable: Bool) -> Int {
        let most = isTable ? pageSize - 35 : (pageSize - 12) * 64 / 255 - 23
        if size <= most { return size }
        let least = (pageSize - 12) * 32 / 255 - 23
        let even = least + (size - least) % (pageSize - 4)
        return even <= most ? even : least
    }
}

extension ByteBuffer {
    package func bigEndian16(at offset: Int) -> Int { Int(littleEndian(UInt16.self, at: offset).byteSwapped) }

    package func fromUTF16(isBigEndian: Bool) -> ByteBuffer {
        let units = stride(from: 0, to: count - 1, by: 2).map { littleEndian(UInt16.self, at: $0) }
        return ByteBuffer(
            copying: Array(String(decoding: isBigEndian ? units.map(\.byteSwapped) : units, as: UTF16.self).utf8))
    }

    package func varint(at cursor: inout Int) -> Int64? {
        var value: Int64 = 0
        for place in 0..<9 {
            if cursor >= count { return nil }
            let byte = self[cursor]
            cursor += 1
            value = place == 8 ? value << 8 | Int64(byte) : value << 7 | Int64(byte & 0x7F)
            if place == 8 || byte < 0x80 { return value }
        }
        return nil
    }
}
