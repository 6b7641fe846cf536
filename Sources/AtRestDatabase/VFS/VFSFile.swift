import AtRestCore

/// A file as SQLite sees it. Locks, sizes and syncs pass through to `raw` unless a kind of file needs more.
class VFSFile {
    /// The file ends before the bytes asked for. SQLite then takes the missing ones to be zero.
    struct ShortRead: Error {}

    enum Event {
        /// A lock was taken or released, so others may have changed the file.
        case locksChanged
        case fileLock(allowsWriting: Bool)
        case walWriteLock(isHeld: Bool)
        case checkpoint(isRunning: Bool)
        case committed
    }

    let raw: RawFile
    /// Only for the files of a database that has a supervisor.
    var lease: LockLease?

    init(_ raw: RawFile) {
        self.raw = raw
    }

    /// Where to record why a call failed.
    var keys: KeyContext? { nil }

    /// Runs `body` unless the supervisor refuses, and keeps it from taking anything back meanwhile.
    func ifPermitted<Result>(_ body: () throws -> Result) throws -> Result {
        guard let lease else { return try body() }
        return try lease.permitting(body)
    }

    func read(into buffer: ByteBuffer, at offset: Int64) throws {
        if try raw.read(into: buffer, at: offset) < buffer.count { throw ShortRead() }
    }

    func write(_ buffer: ByteBuffer, at offset: Int64) throws { try raw.write(buffer, at: offset) }
    func truncate(to size: Int64) throws { try raw.truncate(to: size) }
    func sync(flags: Int32) throws { try raw.sync(flags: flags) }
    func size() throws -> Int64 { try raw.size() }
    func handle(_ event: Event) {}
    /// Throws when the connection is about to write this file's content in the clear.
    func checkHost() throws {}
}
