import Foundation

/// An empty file in the vault's folder that says that a write or a backup is unfinished, and whose it is.
///
/// The catalog cannot say the first, since an older copy of it may have been put back. A lock cannot say the second,
/// since none may be held while streaming. It is not flushed. If it is lost, its leftover is never swept, and a doctor
/// takes that for a file without a key.
struct WriteMarker: Sendable {
    /// The value is how the file's name starts.
    enum Work: String, CaseIterable {
        case file = ".atrest-writing-"
        case backup = ".atrest-backup-"
    }

    /// The names of those whose writers are at work in this process.
    private static let live = Locked<Set<String>>([])

    /// When the write began, in seconds since 1970. Any rows that it has in `pending` have exactly this value.
    let since: Double
    /// The ids of all the files that it writes start with this, unless it is empty.
    let idPrefix: String
    private let owner: Int32
    private let name: String
    private let path: String

    /// A process id can be used again, which only delays a sweep.
    var isWriterAlive: Bool {
        guard owner == ProcessInfo.processInfo.processIdentifier else { return isProcessRunning(owner) }
        return Self.live.withValue { $0.contains(name) }
    }

    /// Marks a write that begins now. End it with `remove()` or `abandon()`.
    init(for work: Work = .file, idPrefix: String = "", creatingIn folder: VaultFolder) throws {
        since = Date().timeIntervalSince1970
        owner = ProcessInfo.processInfo.processIdentifier
        self.idPrefix = idPrefix
        let unique = idPrefix.isEmpty ? try Crypto.randomData(count: 4).hexDigits : idPrefix
        name = "\(work.rawValue)\(owner)-\(since.bitPattern)-\(unique)"
        path = FilePaths.joining(folder.path, name)
        Self.live.withValue { _ = $0.insert(name) }
        do {
            try OpenFile(path, .create, named: "a file in the vault").close()
        } catch {
            remove()
            throw error
        }
    }

    private init?(named name: String, for work: Work, in folder: VaultFolder) {
        let parts = name.dropFirst(work.rawValue.count).split(separator: "-")
        guard name.hasPrefix(work.rawValue), parts.count == 3, let owner = Int32(parts[0]), let bits = UInt64(parts[1])
        else {
            return nil
        }
        since = Double(bitPattern: bits)
        idPrefix = parts[2].utf8.count == FileBatch.prefixLength ? String(parts[2]) : ""
        self.owner = owner
        self.name = name
        path = FilePaths.joining(folder.path, name)
    }

    static func isMarker(_ name: String) -> Bool { Work.allCases.contains { name.hasPrefix($0.rawValue) } }

    static func all(for work: Work = .file, in folder: VaultFolder) throws -> [WriteMarker] {
        try Folders.names(in: folder.path).compactMap { WriteMarker(named: $0, for: work, in: folder) }
    }

    /// Whether its writer is gone, and has been given long enough in case it only seems so.
    func isAbandoned(now: Date) -> Bool {
        since < now.timeIntervalSince1970 - FileSweeper.gracePeriod && !isWriterAlive
    }

    /// For a write that has left nothing to sweep. If it fails, a sweep finds that out and removes the marker.
    func remove() {
        try? Files.remove(path)
        abandon()
    }

    /// Leaves the marker, and whatever the write has left, to a sweep.
    func abandon() { Self.live.withValue { _ = $0.remove(name) } }
}
