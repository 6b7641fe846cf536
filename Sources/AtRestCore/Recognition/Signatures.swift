import Foundation

extension FileType {
    /// How many of a file's first bytes recognition can use.
    public static let sampleSize: Int = 65536

    /// Recognises content by its signature.
    ///
    /// - Parameters:
    ///   - sample: The file's first ``sampleSize`` bytes, or all of a shorter file.
    ///   - fileSize: The size of the whole file, if it is known.
    public init(recognizing sample: Data, fileSize: Int64?) {
        let start = Sample(bytes: Array(sample.prefix(Self.sampleSize)), fileSize: fileSize)
        self = start.fixedSignature ?? start.isoMediaType ?? start.textType ?? start.weakSignature ?? .unknown
    }
}

private struct Sample {
    let bytes: [UInt8]
    let fileSize: Int64?

    func has(_ pattern: some Sequence<UInt8>, at offset: Int = 0) -> Bool {
        bytes.dropFirst(offset).starts(with: pattern)
    }

    func has(_ text: String, at offset: Int = 0) -> Bool { has(text.utf8, at: offset) }

    var fixedSignature: FileType? {
        if has([0x89, 0x50, 0x4E, 0x47, 0x0D, 0x0A, 0x1A, 0x0A]) { return .png }
        if has([0xFF, 0xD8, 0xFF]) { return .jpeg }
        if has("GIF87a") || has("GIF89a") { return .gif }
        if has("RIFF"), has("WEBP", at: 8) { return .webp }
        if has("%PDF-") { return .pdf }
        if has("PK\u{3}\u{4}") || has("PK\u{5}\u{6}") || has("PK\u{7}\u{8}") { return .zip }
        if has([0x1F, 0x8B, 0x08]) { return .gzip }
        if has("ID3\u{2}") || has("ID3\u{3}") || has("ID3\u{4}") { return .mp3 }
        if has("SQLite format 3\0") { return sqliteType }
        if has("bplist00") { return .propertyList }
        if has("age-encryption.org/") { return .age }
        if has("Salted__") || has("U2FsdGVkX1") { return .openSSL }
        return nil
    }

    /// A native database starts as a plain one does, and has its own signature near the end of page 1.
    private var sqliteType: FileType {
        // SQLite keeps these bytes zero, so anything else there is ciphertext.
        guard bytes.count >= 92, bytes[72..<92].contains(where: { $0 != 0 }) else { return .sqlite }
        let pageSize = Int(bytes[16]) << 8 | Int(bytes[17]) << 16
        return has("AtRestDB", at: max(0, pageSize - 52)) ? .encryptedDatabase : .unknown
    }

    /// HEIC, MP4 and MOV share one container, and differ in the brands of its first box.
    var isoMediaType: FileType? {
        guard bytes.count >= 12 else { return nil }
        guard has("ftyp", at: 4), has([0, 0]) else {
            // Older QuickTime files have no brand. Text can have these letters there too.
            let startsWithAtom = ["moov", "mdat", "wide"].contains { has($0, at: 4) }
            return startsWithAtom && textType == nil ? .mov : nil
        }
        let end = Int(bytes[2]) << 8 | Int(bytes[3])
        func lists(_ brands: String...) -> Bool {
            stride(from: 8, to: end, by: 4).contains { offset in brands.contains { has($0, at: offset) } }
        }
        if lists("avif", "avis", "crx ") { return .unknown }
        if lists("heic", "heix", "heim", "heis", "hevc", "hevx", "mif1", "msf1") { return .heic }
        return has("qt  ", at: 8) ? .mov : .mp4
    }

    var textType: FileType? {
        let data = Data(bytes)
        let whole = fileSize == Int64(bytes.count) ? data : data.dropLast(data.unfinishedUTF8Count)
        let isControl: (UInt8) -> Bool = { $0 < 0x20 && !(9...13).contains($0) && $0 != 0x1B }
        guard !bytes.isEmpty, !bytes.contains(where: isControl), let text = String(data: whole, encoding: .utf8) else {
            return nil
        }
        let start = text.drop(while: \.isWhitespace)
        if start.hasPrefix("-----BEGIN AGE ENCRYPTED FILE-----") { return .age }
        let isPropertyList = start.hasPrefix("<") && start.prefix(512).contains("<plist")
        return isPropertyList ? .propertyList : .text
    }

    /// Signatures so short that random bytes often have them, so each needs a second sign.
    var weakSignature: FileType? {
        if let first = mp3FrameLength(at: 0), mp3FrameLength(at: first) != nil { return .mp3 }
        if let fileSize, bytes.count > 1, (2...3).contains(bytes[0]), bytes[1] <= 1,
            fileSize >= (bytes[1] == 1 ? 82 : 66), fileSize % 16 == 2
        {
            return .rnCryptor
        }
        return nil
    }

    /// The length of an MPEG layer III frame, if one starts at `offset`.
    private func mp3FrameLength(at offset: Int) -> Int? {
        guard offset + 3 <= bytes.count, bytes[offset] == 0xFF, bytes[offset + 1] & 0xE6 == 0xE2 else { return nil }
        let version = Int(bytes[offset + 1] >> 3 & 3)
        let bitrate = Int(bytes[offset + 2] >> 4)
        let rate = Int(bytes[offset + 2] >> 2 & 3)
        guard version != 1, (1...14).contains(bitrate), rate != 3 else { return nil }
        let kilobits =
            version == 3
            ? [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320]
            : [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160]
        let hertz = [44100, 48000, 32000][rate] / [4, 0, 2, 1][version]
        return (version == 3 ? 144_000 : 72_000) * kilobits[bitrate - 1] / hertz + Int(bytes[offset + 2] >> 1 & 1)
    }
}

extension Data {
    /// How many bytes at the end begin a UTF-8 character without finishing it.
    package var unfinishedUTF8Count: Int {
        for (index, byte) in suffix(3).reversed().enumerated() {
            let isContinuation = byte & 0xC0 == 0x80
            if isContinuation { continue }
            let needed = (~byte).leadingZeroBitCount
            let present = index + 1
            return needed > present ? present : 0
        }
        return 0
    }
}
