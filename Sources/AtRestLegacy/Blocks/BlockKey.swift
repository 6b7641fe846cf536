import Foundation

/// One way to read AES blocks.
struct BlockKey: Sendable, Equatable {
    static let blockSize: Int = 16
    private static let batchSize: Int = 256 << 10

    let key: SecretBytes
    /// Nil for ECB.
    let iv: Data?
    let isPadded: Bool
    /// What sets it apart from the other ways that are tried, for a message.
    let label: String

    init(key: SecretBytes, iv: Data?, isPadded: Bool = true, label: String = "") throws {
        guard [16, 24, 32].contains(key.count) else {
            throw AtRestError(.invalidArgument, "an AES key has 16, 24 or 32 bytes, and this one has \(key.count)")
        }
        if let iv { try Self.check(iv: iv) }
        self.key = key
        self.iv = iv
        self.isPadded = isPadded
        self.label = label
    }

    static func check(iv: Data) throws {
        guard iv.count != blockSize else { return }
        throw AtRestError(.invalidArgument, "an IV has 16 bytes, and this one has \(iv.count)")
    }

    /// What stands in front of the first block.
    var start: Data { iv ?? Data(count: Self.blockSize) }

    func check(size: Int64, of name: String) throws {
        guard size % Int64(Self.blockSize) != 0 || (size == 0 && isPadded) else { return }
        let cause = size == 0 ? "it has no ciphertext" : "its \(size) bytes of ciphertext are no multiple of 16"
        throw AtRestError(.damaged, "\(name) is truncated: \(cause)")
    }

    func decrypt(_ blocks: ByteBuffer, after preceding: ByteBuffer, with cipher: Crypto.CBC, into target: ByteBuffer)
        throws
    {
        guard !blocks.isEmpty else { return }
        try cipher.decrypt(blocks, iv: preceding, into: target)
        guard iv == nil else { return }
        // ECB is CBC with the chaining taken out again, so the backends need no mode that nothing should write.
        for index in 0..<blocks.count {
            target[index] ^= index < Self.blockSize ? preceding[index] : blocks[index - Self.blockSize]
        }
    }

    /// The length of the padding at the end, or nil when that is not PKCS #7. No byte's value steers a branch.
    func padding(of plaintext: ByteBuffer) -> Int? {
        guard isPadded else { return 0 }
        let count = Int(plaintext[plaintext.count - 1])
        var fault = (count - 1) >> 4
        for place in 1...Self.blockSize {
            fault |= (Int(plaintext[plaintext.count - place]) ^ count) & ~((count - place) >> 8)
        }
        return fault == 0 ? count : nil
    }

    /// Blocks decrypt in parallel, since each needs only the ciphertext in front of it.
    /// `finish` gets the size of the ciphertext and the last batch's plaintext, and returns what to keep of that.
    func decrypting(
        size: Int64?, after preceding: Data, finish: @escaping (Int64, ByteBuffer) throws -> ByteBuffer = { $1 }
    ) -> Pipeline.Stage {
        let capacity = Self.capacity(for: size)
        return Pipeline.Stage(capacity: capacity, batchSize: { _ in capacity }, preceding: preceding) {
            let cipher = try Crypto.CBC(key: key)
            return { batch, target in
                let plaintext = target.prefix(batch.bytes.count / Self.blockSize * Self.blockSize)
                try decrypt(batch.bytes.prefix(plaintext.count), after: batch.preceding, with: cipher, into: plaintext)
                let size = Int64(batch.number) * Int64(capacity) + Int64(batch.bytes.count)
                return Pipeline.Product(bytes: batch.isLast ? try finish(size, plaintext) : plaintext)
            }
        }
    }

    /// In CBC. It does not finish the output.
    func encrypt(_ input: any ByteStream, to output: (ByteBuffer) throws -> Void, job: Job) throws {
        guard let iv else { throw AtRestError(.invalidArgument, "ECB is only read, and never written") }
        let cipher = try Crypto.CBC(key: key)
        let preceding = ByteBuffer(copying: iv)
        let source = ByteBuffer(count: Self.batchSize)
        let target = ByteBuffer(count: Self.batchSize)
        while true {
            let count = try input.fill(source)
            let isLast = count < source.count
            let spare = Self.blockSize - count % Self.blockSize
            let size = isLast && isPadded ? count + spare : count
            guard size.isMultiple(of: Self.blockSize) else {
                throw AtRestError(.invalidArgument, "without padding, the length must be a multiple of 16")
            }
            for index in count..<size { source[index] = UInt8(spare) }
            try cipher.encrypt(source.prefix(size), iv: preceding, into: target.prefix(size))
            try output(target.prefix(size))
            try job.advance(by: count)
            if isLast { return }
            preceding.fill(from: target.dropFirst(size - Self.blockSize))
        }
    }

    private static func capacity(for size: Int64?) -> Int {
        Int(min(size ?? .max, Int64(batchSize - blockSize))) / blockSize * blockSize + blockSize
    }
}
