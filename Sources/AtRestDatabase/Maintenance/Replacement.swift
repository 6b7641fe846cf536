import AtRestCore
import Foundation

/// Puts a new database file under a name, such that nothing of the old one can be mixed into it.
final class Replacement {
    static let draftSuffix: String = "-atrest-draft"
    static let sideFiles: [String] = ["-journal", "-wal", "-shm"]
    private static let longestFileName: Int = 255

    private let path: String
    private let name: String
    private let isInPlace: Bool
    private let existing: FileStatus?
    /// A connection to the file that is being replaced, if there is one. It holds the lock.
    private var old: Connection?
    private var draftName: DraftName?
    private var draft: TemporaryName?
    private var draftSideFiles: [TemporaryName] = []

    init(of destination: DatabaseFile, source: DatabaseFile, sourceConnection: Connection) throws {
        name = destination.name
        let existing = try Files.status(of: destination.path)
        self.existing = existing
        guard let target = try FilePaths.finalTarget(of: destination.path), existing?.kind ?? .file == .file else {
            throw AtRestError(.invalidArgument, "a database must be written to a regular file, and \(name) is not one")
        }
        path = target
        isInPlace = try existing.flatMap { try Files.status(of: source.path)?.isSameFile(as: $0) } ?? false
        if isInPlace, let owner = source.options.owner { throw owner.error(forReplacing: name) }
        if existing != nil, let owner = destination.options.owner { throw owner.error(forReplacing: name) }
        try VaultPart.refuseToReplace(target)
        try DatabasePath.requireShortEnough(target)
        guard !destination.options.isReadOnly else {
            throw AtRestError(.invalidArgument, "\(name) is to be read-only, so nothing can be converted to it")
        }
        if destination.keys == nil { try source.options.owner?.checkPlainCopy(at: target) }
        if isInPlace, existing?.linkCount != 1 {
            throw AtRestError(
                .invalidArgument, "\(name) has other hard links, which would keep its old content",
                hint: "remove them, or write the result under a new name")
        }
        if isInPlace {
            old = sourceConnection
            try sourceConnection.execute("PRAGMA main.locking_mode = EXCLUSIVE")
        } else if existing != nil {
            old = try Connection(path: target, keys: nil, options: destination.options)
        }
    }

    // The draft goes while the lock is still held, since the next holder may use its name.
    deinit {
        withExtendedLifetime(old) {
            draft = nil
            draftSideFiles = []
        }
    }

    private var inUse: AtRestError {
        AtRestError(.busy, "\(name) is in use, so it cannot be replaced", hint: "close every connection to it")
    }

    /// Keeps everyone else out until this object is committed or released.
    func lock() throws {
        guard let old else { return }
        guard isInPlace else {
            guard try old.rawMainFile?.lock(upTo: .exclusive) == true else { throw inUse }
            return try refuseUnrecoveredCommits()
        }
        do {
            try old.execute("BEGIN EXCLUSIVE; ROLLBACK; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            // The old file must be whole without its WAL, which has to go before the new file comes.
            guard try old.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0 else { throw inUse }
        } catch let error as AtRestError where error.code == .busy {
            throw inUse
        }
    }

    /// Returns the path of a new, empty file.
    func makeDraft() throws -> String {
        if old == nil {
            draftName = try DraftName(for: path)
            for suffix in [""] + Self.sideFiles { try Files.remove(fixedDraftPath() + suffix) }
        } else {
            DraftName.removeAbandoned(beside: path)
        }
        // Under the lock the name can be a fixed one, so that a rerun clears away what a kill left.
        let draft = try TemporaryName(path: draftName?.path ?? fixedDraftPath())
        try DatabasePath.requireShortEnough(draft.path)
        self.draft = draft
        draftSideFiles = Self.sideFiles.map { TemporaryName(path: draft.path + $0) }
        for suffix in [""] + Self.sideFiles { try Files.remove(draft.path + suffix) }
        try OpenFile(draft.path, .create, named: name).close()
        return draft.path
    }

    /// The draft must be closed, and so must everything that was made from the source's connection.
    func commit() throws {
        guard let draft else { return }
        let finished = try OpenFile(draft.path, .read, named: name)
        try finished.sync(as: .barrier)
        guard old != nil else { return try moveIntoPlace(draft, replacing: false) }

        // Apple's SQLite takes it for a bug when a file that it has open loses its name. So it closes the file first,
        // and a lock of our own takes over. Whoever has written in between is seen, and wins.
        let oldFile = try OpenFile(path, .update, named: name)
        let oldStart = try oldFile.bytes(at: 0, count: FileType.sampleSize)
        old = nil
        let wasLocked = try oldFile.keepingDatabaseConnectionsOut {
            guard try Files.status(of: path)?.isUnchanged(since: oldFile.status) == true,
                try oldFile.bytes(at: 0, count: FileType.sampleSize).hasSameBytes(as: oldStart),
                try Files.status(of: draft.path)?.isUnchanged(since: finished.status) == true,
                try unrecoveredSideFile() == nil
            else { throw inUse }
            try moveIntoPlace(draft, replacing: true)
            // An idle connection that holds no lock cannot be seen. Wiping the header of the old file makes it fail,
            // instead of carrying on with a ghost. Not if someone has moved or linked that file meanwhile, to keep it.
            guard existing?.isSameFile(as: oldFile.status) == true, (try? oldFile.hasName()) == false else { return }
            try? oldFile.write(ByteBuffer(copying: Data(count: SQLiteHeader.size)), job: Job())
        }
        guard wasLocked else { throw inUse }
    }

    private func moveIntoPlace(_ draft: TemporaryName, replacing: Bool) throws {
        // SQLite would play an old journal or WAL into the new file, and they may hold plaintext.
        for suffix in Self.sideFiles { try Files.remove(path + suffix) }
        try Folders.sync(FilePaths.folder(of: path))
        try draft.move(to: path, replacing: replacing, named: name)
    }

    private func fixedDraftPath() throws -> String {
        let suffix = Self.draftSuffix
        let fileName = FilePaths.components(of: path).last ?? ""
        guard (fileName + suffix + "-journal").utf8.count > Self.longestFileName else { return path + suffix }
        let digest = try Crypto.sha256(Data(fileName.utf8)).prefix(8).hexDigits
        return FilePaths.joining(FilePaths.folder(of: path), digest + suffix)
    }

    /// They would have to be deleted first, and a crash right then would leave neither the old database nor the new.
    private func refuseUnrecoveredCommits() throws {
        guard let suffix = try unrecoveredSideFile() else { return }
        throw AtRestError(
            .alreadyExists, "\(name) has a \(suffix) file that has not been recovered, so it is not replaced",
            hint: "open it once, or delete both files")
    }

    private func unrecoveredSideFile() throws -> String? {
        try ["-journal", "-wal"].first { suffix in
            try OpenFile.readingIfPresent(path + suffix)?.bytes(at: 0, count: 8).isAllZero == false
        }
    }
}
