import AtRestCore
import Foundation

/// A temporary database, sort or statement journal, under a random key that dies with it.
///
/// SQLite reads and writes these at any offset, so they are kept in sealed blocks, of which one is open at a time.
final class ScratchFile: VFSFile {
    private static let blockSize: Int = 4096
    private static let sealedSize: Int = blockSize + AEADAlgorithm.tagSize

    /// A sort may use its files from helper threads.
    private let lock = NSLock()
    private let cipher: Crypto.Cipher
    private let random = RandomPool()
    private let block = ByteBuffer(count: blockSize)
    private let stored = ByteBuffer(count: sealedSize + AEADAlgorithm.nonceSize)
    private let place = ByteBuffer(count: 8)
    private var openIndex: Int64?
    private var isDirty: Bool = false
    private var storedBlocks: Int64 = 0
    private var length: Int64 = 0

    init(encrypting raw: RawFile) throws {
        cipher = try Crypto.Cipher(.aesGCM, key: .random())
        super.init(raw)
    }

    override func read(into buffer: ByteBuffer, at offset: Int64) throws {
        try lock.withLock {
            let available = buffer.prefix(Int(max(0, min(length - offset, Int64(buffer.count)))))
            try forEachPart(of: available, at: offset, overwriting: false) { part, inBlock in part.fill(from: inBlock) }
            guard available.count < buffer.count else { return }
            buffer.dropFirst(available.count).wipe()
            throw ShortRead()
        }
    }

    override func write(_ buffer: ByteBuffer, at offset: Int64) throws {
        try lock.withLock {
            try forEachPart(of: buffer, at: offset, overwriting: true) { part, inBlock in
                inBlock.fill(from: part)
                isDirty = true
            }
            length = max(length, offset + Int64(buffer.count))
        }
    }

    override func truncate(to size: Int64) throws {
        try lock.withLock {
            guard size < length else {
                length = size
                return
            }
            // What is cut off must read as zeros if the file grows again.
            let (index, start) = size.quotientAndRemainder(dividingBy: Int64(Self.blockSize))
            if openIndex ?? 0 > index {
                openIndex = nil
                isDirty = false
            }
            try open(index, keepingContent: start > 0)
            block.dropFirst(Int(start)).wipe()
            isDirty = true
            length = size
            storedBlocks = min(storedBlocks, index)
            try raw.truncate(to: storedBlocks * Int64(stored.count))
        }
    }

    override func size() -> Int64 { lock.withLock { length } }

    /// Nothing here is meant to survive a crash.
    override func sync(flags: Int32) {}

    private func forEachPart(
        of buffer: ByteBuffer, at offset: Int64, overwriting: Bool, _ body: (ByteBuffer, _ inBlock: ByteBuffer) -> Void
    ) throws {
        var done = 0
        while done < buffer.count {
            let (index, start) = (offset + Int64(done)).quotientAndRemainder(dividingBy: Int64(Self.blockSize))
            let part = buffer.dropFirst(done).prefix(Self.blockSize - Int(start))
            try open(index, keepingContent: !overwriting || part.count < Self.blockSize)
            body(part, block.dropFirst(Int(start)))
            done += part.count
        }
    }

    private func open(_ index: Int64, keepingContent: Bool) throws {
        guard index != openIndex else { return }
        if isDirty, let openIndex {
            while storedBlocks < openIndex {
                try store(ByteBuffer(copying: Data(count: block.count)), as: storedBlocks)
            }
            try store(block, as: openIndex)
        }
        openIndex = nil
        isDirty = false
        if keepingContent, index < storedBlocks {
            guard try raw.read(into: stored, at: index * Int64(stored.count)) == stored.count,
                try cipher.open(
                    stored.prefix(Self.sealedSize), nonce: nonce, authenticating: bytes(of: index), into: block)
            else { throw AtRestError(.damaged, "one of SQLite's temporary files has been changed") }
        } else if keepingContent {
            block.wipe()
        }
        openIndex = index
    }

    private func store(_ content: ByteBuffer, as index: Int64) throws {
        try random.fill(nonce)
        try cipher.seal(content, nonce: nonce, authenticating: bytes(of: index), into: stored.prefix(Self.sealedSize))
        try raw.write(stored, at: index * Int64(stored.count))
        storedBlocks = max(storedBlocks, index + 1)
    }

    private var nonce: ByteBuffer { stored.dropFirst(Self.sealedSize) }

    private func bytes(of index: Int64) -> ByteBuffer {
        place.setBigEndian32(UInt32(truncatingIfNeeded: index >> 32), at: 0)
        place.setBigEndian32(UInt32(truncatingIfNeeded: index), at: 4)
        return place
    }
}
