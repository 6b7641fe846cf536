import AtRestCore
import Foundation

/// Puts a new database file under a name, such that nothing of the old one can be mixed into it.
final class Replacement {
    private static let sideFiles: [String] = ["-journal", "-wal", "-shm"]

    private let path: String
    private let name: String
    private let isInPlace: Bool
    private let existing: FileStatus?
    /// A connection to the file that is being replaced, if there is one. It holds the lock.
    private let old: Connection?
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
        if isInPlace && source.options.belongsToVault || existing != nil && destination.options.belongsToVault {
            throw AtRestError(
                .invalidArgument, "\(name) belongs to a vault, and is never replaced",
                hint: "rotate the vault for new keys")
        }
        try VaultPart.refuseToReplace(target)
        if destination.keys == nil, let vault = source.options.vaultPath, try FilePaths.isPath(target, inside: vault) {
            throw AtRestError(.invalidArgument, "plaintext cannot be exported into the vault's own folder")
        }
        if isInPlace, existing?.linkCount != 1 {
            throw AtRestError(
                .invalidArgument, "\(name) has other hard links, which would keep its old content",
                hint: "remove them, or write the result under a new name")
        }
        old =
            isInPlace
            ? sourceConnection
            : try existing.map { _ in try Connection(path: target, keys: nil, options: destination.options) }
        if isInPlace { try sourceConnection.execute("PRAGMA main.locking_mode = EXCLUSIVE") }
    }

    deinit { withExtendedLifetime(old) { (draft, draftSideFiles) = (nil, []) } }

    /// Keeps everyone else out until this object is released.
    func lock() throws {
        guard let old else { return }
        let inUse = AtRestError(
            .busy, "\(name) is in use, so it cannot be replaced", hint: "close every connection to it")
        guard isInPlace else {
            guard try old.rawMainFile?.lockExclusively() == true else { throw inUse }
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
        // Under the lock the name can be a fixed one, so that a rerun clears away what a kill left.
        let draft = try old == nil ? TemporaryName(beside: path) : TemporaryName(path: path + "-atrest-draft")
        self.draft = draft
        draftSideFiles = Self.sideFiles.map { TemporaryName(path: draft.path + $0) }
        for suffix in [""] + Self.sideFiles { try Files.remove(draft.path + suffix) }
        try OpenFile(draft.path, .create, named: name).close()
        return draft.path
    }

    /// The draft must be closed.
    func commit() throws {
        guard let draft else { return }
        try OpenFile(draft.path, .read, named: name).sync()
        // SQLite would play an old journal or WAL into the new file, and they may hold plaintext.
        for suffix in Self.sideFiles { try Files.remove(path + suffix) }
        try Folders.sync(FilePaths.folder(of: path))
        // Looked at again, since someone may have moved or linked the old file meanwhile, to keep it.
        let losesLastName = try Files.status(of: path).map { $0.linkCount == 1 && existing?.isSameFile(as: $0) == true }
        try draft.move(to: path, replacing: old != nil, named: name)
        // An idle connection that holds no lock cannot be seen. Spoiling the old file, which no
        // longer has a name, makes that connection fail instead of carrying on with a ghost.
        if losesLastName == true {
            try? old?.rawMainFile?.write(ByteBuffer(copying: Data(count: SQLiteHeader.size)), at: 0)
        }
    }

    /// They would have to be deleted first, and a crash right then would leave neither the old database nor the new.
    private func refuseUnrecoveredCommits() throws {
        for suffix in ["-journal", "-wal"] where try Files.status(of: path + suffix) != nil {
            guard try OpenFile(path + suffix, .read).bytes(at: 0, count: 8).isAllZero else {
                throw AtRestError(
                    .alreadyExists, "\(name) has a \(suffix) file that has not been recovered, so it is not replaced",
                    hint: "open it once, or delete both files")
            }
        }
    }
}
