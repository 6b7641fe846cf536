import Foundation

/// Where a call reads from.
public struct ByteInput: Sendable {
    /// As it appears in messages: safe to show or log.
    public let name: String
    private let opener: @Sendable (Job) throws -> OpenInput

    /// The file, pipe or device at a file URL.
    public static func file(_ url: URL) -> ByteInput {
        ByteInput(name: quoted(url.path)) { try OpenInput(OpenFile(url.filePath(), .read), job: $0) }
    }

    /// The file, pipe or device at a path, which is passed to the system as it is.
    public static func file(atPath path: String) -> ByteInput {
        ByteInput(name: quoted(path)) { try OpenInput(OpenFile(path, .read), job: $0) }
    }

    /// An open file or pipe, from its current position. It is left open.
    public static func handle(_ handle: FileHandle) -> ByteInput {
        let name = handle.fileDescriptor == 0 ? "standard input" : "the input"
        return ByteInput(name: name) { job in
            try OpenInput(OpenFile(handle, named: name), job: job)
        }
    }

    /// Bytes in memory.
    public static func data(_ data: Data) -> ByteInput {
        ByteInput(name: "the data") { OpenInput(MemoryBytes(data: data), job: $0) }
    }

    /// Your own source of byte ranges.
    public static func source(_ source: some ByteRangeSource) -> ByteInput {
        supplied(length: source.length) { offset, count, _ in try source.read(at: offset, count: count) }
    }

    /// Your own asynchronous source, such as a download. Use the `async` calls with it: the others block a thread.
    public static func asyncSource(_ source: some AsyncByteRangeSource) -> ByteInput {
        supplied(length: source.length) { offset, count, job in
            try job.wait { try await source.read(at: offset, count: count) }
        }
    }

    private static func supplied(length: Int64, fetch: @escaping @Sendable (Int64, Int, Job) throws -> Data)
        -> ByteInput
    {
        ByteInput(name: "the source") { OpenInput(try SuppliedBytes(length: length, fetch: fetch), job: $0) }
    }

    package func open(job: Job) throws -> OpenInput { try opener(job) }

    /// All of a key, keyset or passphrase file.
    package func readKeyFile(limits: Limits) throws -> SecretBytes {
        let limit = min(max(limits.keyFileBytes, 0), Int.max - 1)
        let content = try LookaheadStream(open(job: Job()).stream).peek(limit + 1)
        guard content.count <= limit else {
            throw AtRestError.overLimit(
                "\(name) is over the limit of \(limit) bytes for a key or passphrase file", raise: "keyFileBytes")
        }
        return SecretBytes(taking: content)
    }
}

/// An input that is ready to be read.
package struct OpenInput {
    package let stream: any ByteStream
    /// Nil for a pipe or device.
    package let randomAccess: (any RandomAccessBytes)?
    let status: FileStatus?

    init(_ bytes: any RandomAccessBytes, job: Job) {
        (stream, randomAccess, status) = (RangeStream(bytes, job: job), bytes, nil)
    }

    init(_ file: OpenFile, job: Job) throws {
        if file.status.kind == .folder { try Files.attempt("read \(file.name)") { throw POSIXError(.EISDIR) } }
        stream = FileStream(file, job: job)
        randomAccess = file.status.kind == .file ? FileBytes(file: file, start: try file.position()) : nil
        status = file.status
    }
}
