/// A name on Linux is any bytes, and one that is not UTF-8 must still be listed, moved and removed. So each of its bytes
/// past ASCII stands as one of the last private-use scalars.
extension String {
    private static let escapeBase: UInt32 = 0x10_FF00

    package init(systemPath bytes: [UInt8]) {
        self.init(decoding: bytes, as: UTF8.self)
        guard !utf8.elementsEqual(bytes) || hasBytesThatAreNotText else { return }
        self = String(
            UnicodeScalarView(bytes.compactMap { Unicode.Scalar(UInt32($0) + ($0 < 0x80 ? 0 : Self.escapeBase)) }))
    }

    package var hasBytesThatAreNotText: Bool {
        withBuffer { $0.firstIndex(of: 0xF4) != nil } && unicodeScalars.contains { $0.escapedByte != nil }
    }

    package var asSystemPath: [CChar] {
        guard hasBytesThatAreNotText else { return Array(utf8CString) }
        var bytes: [UInt8] = []
        for scalar in unicodeScalars {
            if let byte = scalar.escapedByte { bytes.append(byte) } else { bytes += scalar.utf8 }
        }
        return bytes.map(CChar.init(truncatingIfNeeded:)) + [0]
    }
}

extension Unicode.Scalar {
    var escapedByte: UInt8? { value >= 0x10_FF80 ? UInt8(truncatingIfNeeded: value) : nil }
}
