/// Formats that hide their content from a search, and that the audit does not open.
enum Archives {
    private static let signatures: [(bytes: [UInt8], offset: Int, name: String)] = [
        ([0x50, 0x4B, 3, 4], 0, "a ZIP archive"),
        ([0x1F, 0x8B, 8], 0, "gzip data"),
        (Array("1AY&SY".utf8), 4, "bzip2 data"),
        ([0xFD] + "7zXZ".utf8, 0, "xz data"),
        ([0x5D, 0, 0, 0x80, 0], 0, "LZMA data"),
        ([0x28, 0xB5, 0x2F, 0xFD], 0, "Zstandard data"),
        ([0x04, 0x22, 0x4D, 0x18], 0, "LZ4 data"),
        (Array("bvx2".utf8), 0, "LZFSE data"),
        (Array("bvxn".utf8), 0, "LZFSE data"),
        (Array("bv41".utf8), 0, "LZ4 data"),
        (Array("AA01".utf8), 0, "an Apple archive"),
        (Array("pbze".utf8), 0, "an Apple archive"),
        (Array("7z".utf8) + [0xBC, 0xAF], 0, "a 7z archive"),
        (Array("Rar!".utf8) + [0x1A], 0, "a RAR archive"),
        (Array("ustar\0".utf8), 257, "a tar archive"),
        (Array("ustar  \0".utf8), 257, "a tar archive"),
    ]

    /// Its two bytes are too few to go by in a value, of which a file has many.
    static func isZlib(_ start: ByteBuffer) -> Bool {
        start.has([0x78, 0x9C]) || start.has([0x78, 0xDA]) || start.has([0x78, 0x01])
    }

    static func format(of start: ByteBuffer) -> String? {
        signatures.first { start.has($0.bytes, at: $0.offset) }?.name
    }
}
