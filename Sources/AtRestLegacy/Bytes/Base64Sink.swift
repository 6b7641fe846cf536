import Foundation

/// Writes one line of base64.
final class Base64Sink: ByteSink {
    private let base: any ByteSink
    private var pending = Data()

    init(_ base: any ByteSink) {
        self.base = base
    }

    func write(_ buffer: ByteBuffer) throws {
        pending.append(buffer)
        let whole = pending.count / 3 * 3
        try pending.prefix(whole).base64EncodedData().withBuffer(base.write)
        pending = Data(pending.dropFirst(whole))
    }

    func finish() throws {
        try pending.base64EncodedData().withBuffer(base.write)
        try base.finish()
    }
}
