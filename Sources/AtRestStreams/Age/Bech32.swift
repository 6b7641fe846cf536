import Foundation

/// BIP 173's encoding, without its length limit, as age writes keys.
enum Bech32 {
    private static let alphabet: [UInt8] = Array("qpzry9x8gf2tvdw0s3jn54khce6mua7l".utf8)
    private static let generators: [UInt32] = [0x3B6A_57B2, 0x2650_8E6D, 0x1EA1_19FA, 0x3D42_33DD, 0x2A14_62B3]

    /// `prefix` and the result are in lower case.
    static func encode(_ data: Data, prefix: String) -> String {
        var symbols = regroup(data, from: 8, to: 5)
        let sum = checksum(prefix, symbols + [0, 0, 0, 0, 0, 0]) ^ 1
        symbols += (0..<6).map { UInt8(sum >> (25 - 5 * $0) & 31) }
        return prefix + "1" + String(decoding: symbols.map { alphabet[Int($0)] }, as: UTF8.self)
    }

    /// Takes any letter case. Returns nil unless `text` is exactly what `encode` gives for some data.
    static func decode(_ text: String, prefix: String) -> Data? {
        guard text.utf8.allSatisfy({ $0 < 0x80 }) else { return nil }
        let lower = text.lowercased()
        let symbols = lower.utf8.dropFirst(prefix.utf8.count + 1).dropLast(6).compactMap(alphabet.firstIndex(of:))
        let data = Data(regroup(symbols.map { UInt8($0) }, from: 5, to: 8).prefix(symbols.count * 5 / 8))
        return encode(data, prefix: prefix) == lower ? data : nil
    }

    /// Cuts a run of bits into groups of another width, filling the last one with zeros.
    private static func regroup(_ values: some Sequence<UInt8>, from width: Int, to newWidth: Int) -> [UInt8] {
        var result: [UInt8] = []
        var bits = 0
        var count = 0
        let mask = 1 << newWidth - 1
        for value in values {
            bits = (bits << width | Int(value)) & 0xFFFF
            count += width
            while count >= newWidth {
                count -= newWidth
                result.append(UInt8(bits >> count & mask))
            }
        }
        if count > 0 { result.append(UInt8(bits << (newWidth - count) & mask)) }
        return result
    }

    private static func checksum(_ prefix: String, _ symbols: [UInt8]) -> UInt32 {
        let values: [[UInt8]] = [prefix.utf8.map { $0 >> 5 }, [0], prefix.utf8.map { $0 & 31 }, symbols]
        var sum: UInt32 = 1
        for value in values.joined() {
            let top = sum >> 25
            sum = (sum & 0x1FF_FFFF) << 5 ^ UInt32(value)
            for (bit, generator) in generators.enumerated() { sum ^= generator * (top >> bit & 1) }
        }
        return sum
    }
}
