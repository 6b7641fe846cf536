import Foundation

/// A source that refuses to give other bytes the second time. What one pass has authenticated, the next can then trust,
/// though someone writes the file in between.
final class PinnedBytes: RandomAccessBytes {
    private static let chunkSize: Int = 128 << 10
    private static let tagSize: Int = AEADAlgorithm.tagSize

    private let source: any RandomAccessBytes
    private let name: String
    /// For GMAC, which is several times as quick as a hash.
    private let key: SecretBytes
    /// Of each chunk that has been read. The first pass is in order.
    private let tags = Locked(Data())

    var length: Int64 { source.length }

    init(_ source: any RandomAccessBytes, named name: String) throws {
        self.source = source
        self.name = name
        key = try .random()
    }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        let cipher = try Crypto.Cipher(.aesGCM, key: key)
        let size = Int64(Self.chunkSize)
        var done = 0
        while done < buffer.count {
            let (number, skipped) = (offset + Int64(done)).quotientAndRemainder(dividingBy: size)
            let chunk = try source.bytes(at: number * size, count: Self.chunkSize, job: job)
            let nonce = Data(count: AEADAlgorithm.nonceSize) { $0.setBigEndian64(UInt64(number), at: 0) }
            let tag = try Data(count: Self.tagSize) { tag in
                try nonce.withBuffer { try cipher.seal(.empty, nonce: $0, authenticating: chunk, into: tag) }
            }
            let isSame = tags.withValue { tags in
                let start = Int(number) * Self.tagSize
                if tags.count == start { tags += tag }
                let firstTag = tags.dropFirst(start).prefix(Self.tagSize)
                return SecretBytes(firstTag) == SecretBytes(tag)
            }
            guard isSame else { throw AtRestError(.damaged, "\(name) has changed since it was authenticated") }
            done += buffer.dropFirst(done).fill(from: chunk.dropFirst(Int(skipped)))
        }
    }
}
