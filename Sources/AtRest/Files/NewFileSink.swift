import Foundation

/// Writes a new file in `files/` or `cache/`. It needs no temporary name, since nothing refers to it until the commit.
final class NewFileSink: ByteSink {
    typealias Completion = (_ header: Data, _ size: Int64) throws -> Void

    enum Durability {
        /// It has a barrier of its own.
        case own
        /// The caller syncs the volume.
        case withVolume
        case none
    }

    private static let name: String = "a file in the vault"

    private let path: String
    private let durability: Durability
    private let staysOpen: Bool
    private let job: Job
    private let completion: Completion
    private var file: OpenFile?
    private var header: Data?
    private var size: Int64 = 0

    /// Unless it `staysOpen`, it has a descriptor only while it writes,
    /// so that any number of writers can be waiting for their next piece.
    init(path: String, durability: Durability, staysOpen: Bool, job: Job, completion: @escaping Completion) throws {
        self.path = path
        self.durability = durability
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
            let start = ByteBuffer(count: header.count + buffer.count)
            start.dropFirst(header.withBuffer(start.fill(from:))).fill(from: buffer)
            try file.write(start, job: job)
            size = Int64(header.count)
        } else {
            try file.write(buffer, job: job)
        }
        size += Int64(buffer.count)
        try closeUnlessStayingOpen()
    }

    func finish() throws {
        switch durability {
        case .own: try open().sync(as: .barrier)
        case .withVolume: try open().closeBeforeVolumeSync()
        case .none: break
        }
        try file.take()?.close()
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
