import Foundation

/// Writes a new file in `files/` or `cache/`. It needs no temporary name, since nothing refers to it until the commit.
final class NewFileSink: ByteSink {
    typealias Completion = (_ header: Data, _ size: Int64) throws -> Void

    private let file: OpenFile
    private let syncs: Bool
    private let job: Job
    private let completion: Completion
    private var header: Data?

    /// Unless it `syncs`, the caller syncs the volume.
    init(path: String, syncs: Bool, job: Job, completion: @escaping Completion) throws {
        file = try OpenFile(path, .create, named: "a file in the vault")
        self.syncs = syncs
        self.job = job
        self.completion = completion
    }

    /// The header comes first, and by itself. It waits for a small file's one segment, which saves a system call.
    func write(_ buffer: ByteBuffer) throws {
        guard let header else {
            header = Data(buffer)
            return
        }
        if file.written == 0 {
            try (header + Data(buffer)).withBuffer { try file.write($0, job: job) }
        } else {
            try file.write(buffer, job: job)
        }
    }

    func finish() throws {
        if syncs {
            try file.sync()
            try file.close()
        } else {
            try file.closeBeforeVolumeSync()
        }
        try completion(header ?? Data(), file.written)
    }
}
