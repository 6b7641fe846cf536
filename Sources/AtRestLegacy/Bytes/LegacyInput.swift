import Foundation

/// One opening of something that an app has stored.
final class LegacyInput {
    let name: String
    let limits: Limits
    let job: Job
    let opened: OpenInput
    /// From the start, and out of base64 if it is in that.
    let stream: LookaheadStream
    /// The same bytes, if they can be sought where they are.
    let seekable: (any RandomAccessBytes)?
    /// Estimated for base64, and nil for a pipe.
    let size: Int64?

    init(_ input: ByteInput, decodingIf isText: (ByteBuffer) -> Bool, limits: Limits, job: Job) throws {
        name = input.name
        self.limits = limits
        self.job = job
        opened = try input.open(job: job)
        let raw = LookaheadStream(opened.stream)
        let isBase64 = try isText(raw.peek(Base64Stream.sampleSize))
        stream = isBase64 ? LookaheadStream(try Base64Stream(raw, named: name)) : raw
        seekable = isBase64 ? nil : opened.randomAccess
        size = opened.randomAccess.map { isBase64 ? $0.length / 4 * 3 : $0.length }
    }

    /// All of the ciphertext, which is copied first if it cannot be sought. Call it once.
    func whole() throws -> any RandomAccessBytes { try seekable ?? Spool.copy(stream, job: job) }

    /// `property` names the limit in `Limits`.
    func inMemory(limit: Int, as kind: String, raise property: String) throws -> ByteBuffer {
        let limit = min(max(limit, 0), Int.max - 1)
        if (seekable?.length ?? 0) <= limit {
            let content = try stream.peek(limit + 1)
            if content.count <= limit { return content }
        }
        throw AtRestError.overLimit("\(name) is over the limit of \(limit) bytes for \(kind)", raise: property)
    }

    func truncated(_ cause: String) -> AtRestError { AtRestError(.damaged, "\(name) is truncated: \(cause)") }
}
