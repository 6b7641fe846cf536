import AtRestCore
import Foundation

/// Finds the codec for a file from a key and options, and explains it when there is none.
final class CodecChooser: Sendable {
    /// Returns the bytes at an offset, or fewer at the end.
    typealias Reader = (_ offset: Int64, _ count: Int) throws -> ByteBuffer

    private let format: DatabaseFormat?
    /// What the database turned out to be. Files that it spawns, as by `VACUUM INTO`, take after it.
    private let recognized = Locked<DatabaseFormat?>(nil)
    private let isKeyKnownToBeRight: Bool
    private let native: NativeKeys
    private let sqlCipher: SQLCipherKeys?

    init(key: DatabaseKey, options: DatabaseOptions) throws {
        format = options.format
        isKeyKnownToBeRight = options.owner != nil
        native = NativeKeys(key, options: options)
        sqlCipher = SQLCipherKeys(key)
        if case .raw(let bytes) = key.kind, ![32, 48, 80].contains(bytes.count) {
            throw AtRestError(
                .invalidArgument, "the key has \(bytes.count) bytes, and a database takes 32 (64 hex digits)",
                hint: "SQLCipher's format also takes 96 or 160 digits")
        }
        if case .passphraseBytes(let bytes) = key.kind, bytes.count == 0 {
            throw AtRestError(.invalidArgument, "the passphrase is empty")
        }
        guard let settings = format?.sqlCipherSettings else { return }
        try settings.validate()
        guard let sqlCipher else { throw AtRestError(.invalidArgument, "SQLCipher's format has no versioned keys") }
        _ = try sqlCipher.givenSalt(settings)
    }

    private var newSettings: SQLCipherSettings? { (format ?? recognized.withValue { $0 })?.sqlCipherSettings }

    /// What SQLite must be told before it writes a new database. The native format leaves it the page size.
    var newLayout: (pageSize: Int?, reserve: Int) {
        newSettings.map { ($0.pageSize, $0.reserve) } ?? (nil, NativeCodec.reserve)
    }

    func validateForNewDatabase() throws {
        if newSettings == nil { try native.validate() }
    }

    func newCodec(pageSize: Int) throws -> any PageCodec {
        if let settings = newSettings, let sqlCipher {
            return try sqlCipher.codec(settings, salt: sqlCipher.givenSalt(settings) ?? Crypto.randomData(count: 16))
        }
        guard pageSize >= 1024, SQLiteHeader.pageSizes.contains(pageSize) else {
            throw AtRestError(.unsupported, "an encrypted database needs pages of at least 1024 bytes")
        }
        return NativeCodec(database: try native.newDatabase(pageSize: pageSize), keys: native)
    }

    /// The codec under which page 1 or page 2 is ours. Page 2 shows that the key is right when page 1 is torn.
    func existingCodec(reading read: Reader) throws -> (any PageCodec)? {
        let codec = try search(reading: read)
        recognized.withValue { $0 = $0 ?? codec?.format }
        return codec
    }

    private func search(reading read: Reader) throws -> (any PageCodec)? {
        let descriptors = try Self.descriptors(reading: read)
        guard descriptors.isEmpty else {
            guard format?.sqlCipherSettings == nil else { return nil }
            return try descriptors.first { try native.pageKey(for: $0) != nil }
                .map { NativeCodec(database: $0, keys: native) }
        }
        let start = try read(0, SQLiteHeader.size)
        guard let sqlCipher, format != .native, start.count >= 16, !start.isAllZero else { return nil }
        for settings in format?.sqlCipherSettings.map({ [$0] }) ?? [.version4, .version3] {
            // A random salt is never SQLite's magic, so stretching the passphrase would be in vain.
            if settings.plaintextHeaderSize == 0, Data(start.prefix(16)) == SQLiteHeader.magic { continue }
            let salt = try sqlCipher.givenSalt(settings) ?? Data(start.prefix(16))
            let page = ByteBuffer(count: settings.pageSize)
            for spelling in 0..<sqlCipher.spellingCount {
                let codec = try sqlCipher.codec(settings, salt: salt, spelling: spelling)
                for number in settings.usesHMAC ? [1, 2] : [1] as [UInt32] {
                    let image = try read(Int64(number - 1) * Int64(page.count), page.count)
                    if image.count == page.count, try codec.open(image, number: number, into: page) { return codec }
                }
            }
        }
        return nil
    }

    /// Why `existingCodec` found nothing.
    func refusal(of name: String, size: Int64, reading read: Reader) throws -> AtRestError {
        if isKeyKnownToBeRight {
            return AtRestError.damage(.replaced, "\(name) is damaged, or has been swapped for another file")
        }
        if let descriptor = try Self.descriptors(reading: read).first {
            return AtRestError(.wrongKey, "the key is wrong for \(name)", hint: hint(forNative: descriptor))
        }
        let start = try read(0, FileType.sampleSize)
        if SQLiteHeader(start) != nil, format?.sqlCipherSettings?.plaintextHeaderSize ?? 0 < SQLiteHeader.size {
            return AtRestError(
                .notEncrypted, "\(name) is a plain SQLite database, not an encrypted one",
                hint: "encrypt it first, with DatabaseFile.convert")
        }
        let type = FileType(recognizing: Data(start), fileSize: size)
        if ![.unknown, .sqlite, .encryptedDatabase, .rnCryptor].contains(type) {
            return AtRestError(.damaged, "\(name) is not a database: its content is \(type)")
        }
        let hasClearHeader = Data(start.prefix(16)) == SQLiteHeader.magic
        let isNative = try hasClearHeader && Self.hasDescriptorRemains(reading: read)
        let isCutInFirstPage = hasClearHeader && start.count > 17 && size < Int(start[16]) << 8 | Int(start[17]) << 16
        if isNative || isCutInFirstPage || !size.isMultiple(of: 512) && size < 65536 || start.prefix(512).isAllZero {
            return AtRestError(.damaged, "\(name) is damaged or cut short in page 1, or is not a database")
        }
        let needsHeaderSetting = hasClearHeader && format?.sqlCipherSettings?.plaintextHeaderSize ?? 0 == 0
        let settingsHint =
            needsHeaderSetting
            ? "a SQLCipher database that starts like this needs cipher_plaintext_header_size and its salt"
            : "SQLCipher does not record its settings, so any that are not the defaults have to be given"
        return AtRestError(
            .wrongKey, "the key or the SQLCipher settings are wrong for \(name), or its page 1 is damaged",
            hint: [settingsHint, sqlCipher?.likelyMistake].compactMap { $0 }.joined(separator: "; "))
    }

    private func hint(forNative descriptor: NativeDescriptor) -> String? {
        guard format?.sqlCipherSettings == nil else { return "it is in the native format, not SQLCipher's" }
        guard descriptor.keyKind != native.kind else { return nil }
        switch descriptor.keyKind {
        case .raw: return "it is encrypted with a raw key"
        case .passphrase: return "it is encrypted with a passphrase"
        case .versioned: return "it is encrypted with versioned keys, such as a vault's"
        }
    }

    static func descriptors(reading read: Reader) throws -> [NativeDescriptor] {
        var found: [NativeDescriptor] = []
        var badBlock: AtRestError?
        for offset in NativeDescriptor.searchOffsets {
            do {
                if let descriptor = try NativeDescriptor(read(offset, NativeDescriptor.size)) {
                    found.append(descriptor)
                }
            } catch let error as AtRestError where error.reason == .unreadable {
                badBlock = error
            }
        }
        if found.isEmpty, let badBlock { throw badBlock }
        return found
    }

    /// One changed byte spoils a descriptor's magic or its checksum, and leaves most of the magic either way.
    private static func hasDescriptorRemains(reading read: Reader) throws -> Bool {
        try NativeDescriptor.searchOffsets.contains { NativeDescriptor.resemblesMagic(try read($0, 8)) }
    }
}
