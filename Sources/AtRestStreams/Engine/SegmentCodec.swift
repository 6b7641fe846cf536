import AtRestCore

/// Consecutive segments, plain or sealed. All are full, except perhaps the last of the stream.
struct SegmentBatch {
    let firstIndex: Int64
    let bytes: ByteBuffer
    /// Whether nothing follows these bytes.
    let endsStream: Bool
}

/// Seals and opens the segments of one file, on one thread at a time.
final class SegmentCodec {
    enum Role { case middle, last }

    private let layout: SegmentLayout
    private let cipher: Crypto.Cipher
    private let nonce: ByteBuffer
    private let counterRange: Range<Int>
    private let noAssociatedData: ByteBuffer = .empty

    init(_ scheme: SegmentScheme) throws {
        layout = scheme.layout
        cipher = try Crypto.Cipher(scheme.algorithm, key: scheme.key)
        counterRange = scheme.noncePrefix.count..<AEADAlgorithm.nonceSize - 1
        nonce = ByteBuffer(copying: scheme.noncePrefix + [UInt8](repeating: 0, count: counterRange.count + 1))
    }

    func seal(_ batch: SegmentBatch, into output: ByteBuffer) throws -> ByteBuffer {
        var index = batch.firstIndex
        var rest = batch.bytes
        var written = 0
        repeat {
            let plaintext = rest.prefix(layout.plaintextSize(from: index))
            rest = rest.dropFirst(plaintext.count)
            let sealed = output[written..<written + plaintext.count + SegmentLayout.tagSize]
            try setNonce(index, rest.isEmpty && batch.endsStream ? .last : .middle)
            try cipher.seal(plaintext, nonce: nonce, authenticating: noAssociatedData, into: sealed)
            written += sealed.count
            index += 1
        } while !rest.isEmpty
        return output.prefix(written)
    }

    func open(_ batch: SegmentBatch, into output: ByteBuffer) throws -> Pipeline.Product {
        var index = batch.firstIndex
        var rest = batch.bytes
        var written = 0
        repeat {
            let sealed = rest.prefix(layout.sealedSize(from: index))
            rest = rest.dropFirst(sealed.count)
            let expected: Role = rest.isEmpty && batch.endsStream ? .last : .middle
            let found = try openSegment(sealed, index: index, expecting: expected, into: output.dropFirst(written))
            if found != nil { written += sealed.count - SegmentLayout.tagSize }
            guard found == expected else {
                let failure = damage(at: index, size: sealed.count, expected: expected, found: found)
                return Pipeline.Product(bytes: output.prefix(written), failure: failure)
            }
            index += 1
        } while !rest.isEmpty
        return Pipeline.Product(bytes: output.prefix(written))
    }

    /// Returns the role in which the segment is authentic, if any. Trying the other role tells
    /// a cut or an addition from other damage, and shows that the key is right.
    func openSegment(_ sealed: ByteBuffer, index: Int64, expecting expected: Role, into output: ByteBuffer) throws
        -> Role?
    {
        let count = sealed.count - SegmentLayout.tagSize
        guard count > 0 || (count == 0 && (index == 0 || layout.allowsEmptyLast)) else { return nil }
        func opens(as role: Role) throws -> Bool {
            try setNonce(index, role)
            return try cipher.open(sealed, nonce: nonce, authenticating: noAssociatedData, into: output[0..<count])
        }
        if try opens(as: expected) { return expected }
        let other: Role = expected == .last ? .middle : .last
        guard count == layout.plaintextSize(from: index), try opens(as: other) else { return nil }
        return other
    }

    private func setNonce(_ index: Int64, _ role: Role) throws {
        guard index < layout.segmentLimit else {
            throw AtRestError(
                .limitExceeded,
                "the data needs more than \(layout.segmentLimit) segments, the most that its format has",
                hint: "use a key with larger segments")
        }
        var counter = index
        for position in counterRange.reversed() {
            nonce[position] = UInt8(truncatingIfNeeded: counter)
            counter >>= 8
        }
        nonce[counterRange.upperBound] = role == .last ? 1 : 0
    }

    private func damage(at index: Int64, size: Int, expected: Role, found: Role?) -> AtRestError {
        let place = "segment \(index), at plaintext offset \(layout.plaintextOffset(of: index)),"
        let cause =
            switch (found, expected) {
            case (.middle, _): "is cut short: \(place) is not the last one, but nothing follows it"
            case (.last, _): "is damaged: \(place) is the last one, but more bytes follow it"
            case (nil, _) where size < SegmentLayout.tagSize: "is cut short: \(place) is incomplete"
            case (nil, .last): "is damaged or cut short: \(place) is not authentic"
            case (nil, .middle): "is damaged: \(place) is not authentic"
            }
        let isCut = found == .middle || (found == nil && size < SegmentLayout.tagSize)
        return AtRestError.damage(isCut ? .truncated : .altered, "the encrypted data \(cause)")
    }
}
