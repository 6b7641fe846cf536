import Foundation

/// Writes a new file in `files/` or `cache/`. It needs no temporary name, since nothing refers to it until the commit.
final class NewFileSink: ByteSink {
    typealias Completion = (_ header: Data, _ size: Int64) throws -> Void

    private static let name: String = "a file in the vault"

    private let path: String
    private let syncs: Bool
    private let staysOpen: Bool
    private let job: Job
    private let completion: Completion
    private var file: OpenFile?
    private var header: Data?
    private var size: Int64 = 0

    /// Unless it `syncs`, the caller syncs the volume. Unless it `staysOpen`, it has a descriptor only while it writes,
    /// so that any number of writers can be waiting for their next piece.
    init(path: String, syncs: Bool, staysOpen: Bool, job: Job, completion: @escaping Completion) throws {
        self.path = path
        self.syncs = syncs
        self.staysOpen = staysOpen
        self.job = job
        self.completion = completion
        file = try OpenFile(path, .create, named: Self.name)
        try closeUnlessStayingOpen()
    }

    /// The header comes first, and by itself. It waits for a small file's one segment, which saves a system call.
    func write(_ buffer: ByteBuffer) throws {
        guard let header else {
            header = Data(buffer)
            return
        }
        let file = try open()
        if size == 0 {
            try (header + Data(buffer)).withBuffer { try file.write($0, job: job) }
            size = Int64(header.count)
        } else {
            try file.write(buffer, job: job)
        }
        size += Int64(buffer.count)
        try closeUnlessStayingOpen()
    }

    func finish() throws {
        let file = try open()
        if syncs {
            try file.sync()
            try file.close()
        } else {
            try file.closeBeforeVolumeSync()
        }
        try completion(header ?? Data(), size)
    }

    private func open() throws -> OpenFile {
        let opened = try file ?? OpenFile(path, .resume, named: Self.name)
        file = opened
        return opened
    }

    private func closeUnlessStayingOpen() throws {
        guard !staysOpen else { return }
        try file.take()?.close()
    }
}
