import AtRestCore

/// The framing of a write-ahead log: a header, then frames that each have a header and a page.
enum WALLayout {
    static let headerSize: Int = 32
    static let frameHeaderSize: Int = 24

    /// Whether it has the magic number, and the right checksum.
    static func isHeader(_ header: ByteBuffer) -> Bool {
        var checksum = Checksum(storedIn: ByteBuffer(copying: [UInt8](repeating: 0, count: 8)))
        checksum.add(header.prefix(24), asBigEndian: header[3] & 1 == 1)
        return header.bigEndian32(at: 0) | 1 == 0x377F_0683 && checksum == Checksum(storedIn: header.dropFirst(24))
    }

    /// The running checksum, which the log's header and each frame's header end with.
    struct Checksum: Equatable {
        private var first: UInt32
        private var second: UInt32

        init(storedIn bytes: ByteBuffer) {
            first = bytes.bigEndian32(at: 0)
            second = bytes.bigEndian32(at: 4)
        }

        func store(in bytes: ByteBuffer) {
            bytes.setBigEndian32(first, at: 0)
            bytes.setBigEndian32(second, at: 4)
        }

        mutating func add(_ bytes: ByteBuffer, asBigEndian: Bool) {
            var first = first
            var second = second
            func step(_ pair: UInt64) {
                first &+= UInt32(truncatingIfNeeded: pair) &+ second
                second &+= UInt32(truncatingIfNeeded: pair >> 32) &+ first
            }
            if asBigEndian {
                bytes.forEachLittleEndian64 { step($0.byteSwapped >> 32 | $0.byteSwapped << 32) }
            } else {
                bytes.forEachLittleEndian64(step)
            }
            self.first = first
            self.second = second
        }
    }
}
