import Foundation

/// All of a stream, kept so that it can be read twice. Only for ciphertext, since much of it goes to a temporary file.
struct Spool: RandomAccessBytes {
    private static let pieceSize: Int = 256 << 10

    private let file: OpenFile

    var length: Int64 { file.written }

    static func copy(_ stream: any ByteStream, job: Job) throws -> any RandomAccessBytes {
        let stream = LookaheadStream(stream)
        let start = try stream.peek(pieceSize)
        guard start.count == pieceSize else { return start }
        let path = try TemporaryName.fresh(
            beside: FilePaths.joining(FileManager.default.temporaryDirectory.path, "spool"))
        let file = try OpenFile(path, .create, named: "a temporary file")
        let buffer = ByteBuffer(count: pieceSize)
        try Files.remove(path)
        while true {
            let count = try stream.fill(buffer)
            if count == 0 { break }
            try job.checkCancellation()
            try file.write(buffer.prefix(count), job: job)
        }
        return Spool(file: file)
    }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        guard try file.read(into: buffer, at: offset) == buffer.count else {
            throw AtRestError(.io, "a temporary file has been cut short")
        }
    }
}
