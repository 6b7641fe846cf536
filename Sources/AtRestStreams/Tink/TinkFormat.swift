import AtRestCore
import Foundation

/// Tink's AES-GCM-HKDF streaming AEAD: from keys to a header and a segment scheme, and back.
enum TinkFormat {
    private static let headerSizes: [Int] = [24, 40]

    static func begin(key: TinkKey, associatedData: Data) throws -> (Data, SegmentScheme) {
        let header = try [UInt8(key.headerSize)] + Crypto.randomData(count: key.headerSize - 1)
        return (Data(header), try key.scheme(header: Data(header), associatedData: associatedData))
    }

    /// Leaves `input` at the first segment. A file does not name its key, so each is tried on that segment.
    static func open(_ input: LookaheadStream, keys: [TinkKey], associatedData: Data, hint: String?) throws
        -> SegmentScheme
    {
        let header = try readHeader(input)
        for key in keys where key.headerSize == header.count {
            let scheme = try key.scheme(header: header, associatedData: associatedData)
            let fullSize = scheme.layout.sealedSize(from: 0)
            let ahead = try input.peek(fullSize + 1)
            let role = try SegmentCodec(scheme).openSegment(
                ahead.prefix(fullSize), index: 0, expecting: ahead.count > fullSize ? .middle : .last,
                into: ByteBuffer(count: ahead.count))
            if role != nil { return scheme }
        }
        throw wrongKey(hint: hint)
    }

    /// For a salvage, which cannot count on the first segment. Nil unless a key opens one of those near the start.
    static func findScheme(at input: LookaheadStream, header: Data, keys: [TinkKey], associatedData: Data) throws
        -> SegmentScheme?
    {
        for key in keys where key.headerSize == header.count {
            let scheme = try key.scheme(header: header, associatedData: associatedData)
            let codec = try SegmentCodec(scheme)
            var ahead = try input.peek(max(2 * scheme.layout.sealedCapacity, 4 << 20))
            let plaintext = ByteBuffer(count: min(ahead.count, scheme.layout.sealedCapacity))
            var index: Int64 = 0
            while !ahead.isEmpty {
                let sealed = ahead.prefix(scheme.layout.sealedSize(from: index))
                if try codec.openSegment(sealed, index: index, expecting: .last, into: plaintext) != nil {
                    return scheme
                }
                ahead = ahead.dropFirst(sealed.count)
                index += 1
            }
        }
        return nil
    }

    static func wrongKey(hint: String?) -> AtRestError {
        let usualHint = "the associated data (the context) must be exactly what it was encrypted with"
        return AtRestError(
            .wrongKey, "the key or the associated data is wrong, or the data is damaged in its first segment",
            hint: hint.map { "\(usualHint); or \($0)" } ?? usualHint)
    }

    static func readHeader(_ input: LookaheadStream) throws -> Data {
        let start = Data(try input.peek(64))
        guard let size = start.first.map(Int.init) else {
            throw AtRestError.damage(.truncated, "the encrypted data is empty")
        }
        guard headerSizes.contains(size) else {
            let isAge = FileType(recognizing: start, fileSize: nil) == .age
            throw AtRestError(
                .damaged, "the data does not start with a Tink header, so it is damaged or in another format",
                hint: isAge ? "it is an age file, which needs an identity or a passphrase" : nil)
        }
        guard start.count >= size + SegmentLayout.tagSize else {
            throw AtRestError.damage(.truncated, "the encrypted data is cut short: even an empty Tink file is longer")
        }
        input.skip(size)
        return start.prefix(size)
    }
}
