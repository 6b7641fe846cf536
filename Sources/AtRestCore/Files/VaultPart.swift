/// The names in a vault's folder. They are known down here so that no output of any module can replace one.
package enum VaultPart: String, CaseIterable {
    // In the order in which they are destroyed: the keys first, and last what shows that this was a vault.
    case spare = "keyring.spare"
    case keyring = "keyring.age"
    case store = "store.db"
    case storeJournal = "store.db-journal"
    case files, cache, databases, inbox
    case manifest = "vault.json"

    /// Whether there is a file at `path` that is a part of some vault, or lies in one of its folders.
    package static func includes(_ path: String) throws -> Bool {
        guard let target = try FilePaths.finalTarget(of: path), let file = try Files.status(of: target) else {
            return false
        }
        let folder = FilePaths.folder(of: target)
        if try isPart(file, ofVaultAt: folder) { return true }
        guard let parent = try Files.statusIfVisible(of: folder) else { return false }
        return try isPart(parent, ofVaultAt: FilePaths.joining(folder, ".."))
    }

    /// Throws `alreadyExists` for a path that ``includes(_:)`` is true of, and for the journals of such a database.
    package static func refuseToReplace(_ path: String) throws {
        let suffix = ["-journal", "-wal", "-shm"].first(where: path.hasSuffix)
        let database = suffix.map { String(path.dropLast($0.count)) }
        guard try includes(path) || database.map(includes) == true else { return }
        throw AtRestError(.alreadyExists, "\(quoted(path)) is part of a vault, so it is never overwritten")
    }

    /// Any one of these names could be someone else's, and a vault that has lost one is still a vault.
    private static func areFound(in folder: String) throws -> Bool {
        try [keyring, spare, store, manifest].compactMap { try $0.status(in: folder) }.count >= 2
    }

    /// The same, and one of them is a keyring, whose names no one else would choose.
    package static func areSurelyFound(in folder: String) throws -> Bool {
        try areFound(in: folder) && [keyring, spare].contains { try $0.status(in: folder) != nil }
    }

    private static func isPart(_ file: FileStatus, ofVaultAt folder: String) throws -> Bool {
        try areFound(in: folder) && allCases.contains { try $0.status(in: folder)?.isSameFile(as: file) == true }
    }

    private func status(in folder: String) throws -> FileStatus? {
        try Files.statusIfVisible(of: FilePaths.joining(folder, rawValue))
    }
}
