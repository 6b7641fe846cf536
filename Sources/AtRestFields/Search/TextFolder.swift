import AtRestCore

/// Folds text quickly, by remembering what each scalar becomes. For one thread at a time.
final class TextFolder {
    /// An entry is up to seven bytes of UTF-8, and their count plus one in the top byte. Zero is not yet known.
    private static let needsContext: UInt64 = .max

    private let folding: TextFolding
    private var pages: [[UInt64]] = []
    private var output = ScratchBuffer()

    init(_ folding: TextFolding) {
        self.folding = folding
    }

    func wipe() { output.wipe() }

    /// The result is valid until the next call, and as long as `text` is.
    func fold(_ text: ByteBuffer) -> ByteBuffer {
        guard !folding.isVerbatim else { return text }
        // A scalar of two bytes becomes at most seven here.
        let folded = output.take(text.count * 7 / 2 + 8)
        var read = 0
        var written = 0
        while read < text.count {
            let byte = text[read]
            if byte < 0x80 {
                folded[written] = byte &- 0x41 < 26 ? byte | 0x20 : byte
                read += 1
                written += 1
                continue
            }
            guard let (scalar, size) = text.scalar(at: read) else { return foldWhole(text) }
            let entry = entry(for: scalar)
            guard entry != Self.needsContext else { return foldWhole(text) }
            folded.setBigEndian64(entry << 8, at: written)
            read += size
            written += Int(entry >> 56) - 1
        }
        return folded.prefix(written)
    }

    /// The slow way, for text that cannot be folded one scalar at a time.
    private func foldWhole(_ text: ByteBuffer) -> ByteBuffer {
        ByteBuffer(copying: Array(folding.apply(to: String(decoding: text)).utf8))
    }

    private func entry(for scalar: Unicode.Scalar) -> UInt64 {
        let page = Int(scalar.value >> 8)
        let index = Int(scalar.value & 0xFF)
        if page < pages.count, !pages[page].isEmpty, pages[page][index] != 0 { return pages[page][index] }
        if page >= pages.count { pages += Array(repeating: [], count: page + 1 - pages.count) }
        if pages[page].isEmpty { pages[page] = Array(repeating: 0, count: 256) }
        let entry = makeEntry(for: scalar)
        pages[page][index] = entry
        return entry
    }

    private func makeEntry(for scalar: Unicode.Scalar) -> UInt64 {
        let bytes = folding.apply(to: String(scalar)).utf8
        guard bytes.count <= 7, !TextFolding.combines(scalar) else { return Self.needsContext }
        var entry = UInt64(bytes.count + 1) << 56
        for (offset, byte) in bytes.enumerated() { entry |= UInt64(byte) << (48 - 8 * offset) }
        return entry
    }
}

extension ByteBuffer {
    /// The scalar that starts there, and its size. Nil where the bytes are not UTF-8.
    func scalar(at offset: Int) -> (scalar: Unicode.Scalar, size: Int)? {
        let lead = self[offset]
        guard lead >= 0x80 else { return (Unicode.Scalar(lead), 1) }
        let size = (~lead).leadingZeroBitCount
        guard size >= 2, size <= 4, offset + size <= count else { return nil }
        var value = UInt32(lead) & (0x7F &>> UInt32(size))
        for position in offset + 1..<offset + size {
            guard self[position] & 0xC0 == 0x80 else { return nil }
            value = value << 6 | UInt32(self[position] & 0x3F)
        }
        guard let scalar = Unicode.Scalar(value), UTF8.width(scalar) == size else { return nil }
        return (scalar, size)
    }
}
