/// Random bytes for nonces, drawn in bulk because a call to the generator costs half as much as sealing a page.
package final class RandomPool {
    private let pool = ByteBuffer(count: 3072)
    private var unused: ByteBuffer = .empty

    package init() {}

    package func fill(_ buffer: ByteBuffer) throws {
        guard buffer.count <= pool.count else { return try Crypto.fillWithRandomBytes(buffer) }
        if unused.count < buffer.count {
            try Crypto.fillWithRandomBytes(pool)
            unused = pool.borrowed
        }
        let count = buffer.fill(from: unused)
        unused = unused.dropFirst(count)
    }
}
