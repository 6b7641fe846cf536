import Foundation

/// The folders outside a vault whose databases are under its keys. The keyring has a record of each.
///
/// A backup holds their databases in `databases/.folders/`, until the app registers the folder with the restored vault.
final class DatabaseFolders: Sendable {
    /// A record, and where its databases are now.
    struct Known {
        let record: FolderRecord
        /// Nil when the folder cannot be found.
        let place: FolderRecord.Place?
        /// Whether that is inside the vault.
        let isHeld: Bool
    }

    static let holdingName: String = ".folders"
    /// One for all folders, so that a database can be moved between them. Each has a salt of its own.
    private static let label: String = "AtRest vault folders"

    private let keys: VaultKeys
    private let mayConvert: Bool
    /// By path. They last for as long as this object does.
    private let routes = Locked<[String: FolderRoute]>([:])

    init(keys: VaultKeys, mayConvert: Bool) {
        self.keys = keys
        self.mayConvert = mayConvert
    }

    static func holdingPath(for record: FolderRecord, in vault: VaultFolder) -> String {
        FilePaths.joining(vault[.databases, holdingName], record.id)
    }

    func all() throws -> [Known] { try locate(keys.current().keyring.folders) }

    func folder(at path: String, options: DatabaseOptions? = nil) throws -> DatabaseFolder {
        var folder = try DatabaseFolder(
            atRealPath: path, key: .versioned(keys.source(label: Self.label)),
            options: keys.databaseOptions(from: options))
        folder.mayConvert = mayConvert
        // A locked vault cannot tell, and gets no further than refusing to open anything there.
        folder.innerFolders = keys.isWiped ? [] : try all().compactMap { $0.place?.path }
        return folder
    }

    func encrypt(at url: URL, options: DatabaseOptions?, job: Job) throws -> EncryptedFolder {
        let folder = try folder(outsideVaultAt: url, options: options)
        let route = try folder.register(vaultID: keys.vaultID) {
            let record = try remember(folder)
            try restoreHeldDatabases(of: record, to: folder, job: job)
        }
        // The old one is released outside the lock.
        _ = routes.withValue { $0.updateValue(route, forKey: folder.path) }
        return try route.takeOver(job: job)
    }

    func decrypt(at url: URL, options: DatabaseOptions?, job: Job) throws {
        try keys.lifecycle.admit()
        guard mayConvert else { throw AtRestError(.invalidArgument, "a vault that is opened lightly converts nothing") }
        let folder = try folder(outsideVaultAt: url, options: options)
        let record = try record(for: folder)
        if let record { try restoreHeldDatabases(of: record, to: folder, job: job) }
        try folder.unregister(vaultID: keys.vaultID, job: job) {
            if let record { try keys.rewriteKeyring { $0.keyring.removeFolder(id: record.id) } }
        }
        _ = routes.withValue { $0.removeValue(forKey: folder.path) }
    }

    private func folder(outsideVaultAt url: URL, options: DatabaseOptions?) throws -> DatabaseFolder {
        let path = try FilePaths.realPath(of: url.filePath())
        guard try !keys.folder.contains(path) else {
            throw AtRestError(
                .invalidArgument, "\(quoted(path)) is in the vault's own folder",
                hint: "choose a folder beside the vault")
        }
        guard try Files.status(of: path)?.kind ?? .folder == .folder else {
            throw AtRestError(
                .invalidArgument, "\(quoted(path)) is not a folder", hint: "name the folder that the store is in")
        }
        return try folder(at: path, options: options)
    }

    // MARK: Records

    private func locate(_ records: [FolderRecord]) throws -> [Known] {
        guard !records.isEmpty else { return [] }
        let vault = try VaultFolder(path: FilePaths.realPath(of: keys.folder.path))
        let home = try FilePaths.realPath(of: NSHomeDirectory())
        return try records.map { record in
            let held = Self.holdingPath(for: record, in: vault)
            guard try Files.status(of: held) == nil else {
                return Known(record: record, place: FolderRecord.Place(path: held, isSurelyOurs: true), isHeld: true)
            }
            return Known(record: record, place: try record.place(forVaultAt: vault.path, home: home), isHeld: false)
        }
    }

    /// The record that the folder has had, here or wherever it was before.
    private func record(for folder: DatabaseFolder) throws -> FolderRecord? {
        let all = try all()
        if let same = all.first(where: { $0.place?.path == folder.path }) { return same.record }
        let homeless = all.filter { $0.isHeld || $0.place?.isSurelyOurs != true }
        let namesakes = homeless.filter { $0.record.likeness(to: folder.path) > 0 }
        let likeliest = namesakes.max { $0.record.likeness(to: folder.path) < $1.record.likeness(to: folder.path) }
        if let likeliest, likeliest.isHeld || likeliest.record.isOfThisApp { return likeliest.record }
        // Otherwise only its databases can show that it has been registered before.
        let lost = all.filter { $0.place == nil }
        guard let guess = likeliest ?? (lost.count == 1 ? lost.first : nil) else { return nil }
        return try folder.hasOwnDatabases() == true ? guess.record : nil
    }

    private func remember(_ folder: DatabaseFolder) throws -> FolderRecord {
        let old = try record(for: folder)
        let vaultPath = try FilePaths.realPath(of: keys.folder.path)
        if let old, old.path == folder.path, old.vaultPath == vaultPath { return old }
        if old == nil { try folder.requireRightKey() }
        let home = try FilePaths.realPath(of: NSHomeDirectory())
        let new = FolderRecord(
            id: try old?.id ?? Crypto.randomData(count: 8).hexDigits, path: folder.path, vaultPath: vaultPath,
            homePath: folder.path.utf8.starts(with: (home + "/").utf8) ? home : nil, appID: Bundle.main.bundleIdentifier
        )
        do {
            try keys.rewriteKeyring { unlocked in
                // Another process may have been quicker.
                let isKnown = unlocked.keyring.folders.contains { $0.id != new.id && $0.path == new.path && old == nil }
                if !isKnown { unlocked.keyring.save(new) }
            }
        } catch let error as AtRestError where old != nil && error.code == .io {
            // A full disk must not keep the app from its data. The next call tries again.
        }
        return new
    }

    // MARK: Restoring

    private func restoreHeldDatabases(of record: FolderRecord, to folder: DatabaseFolder, job: Job) throws {
        let heldPath = Self.holdingPath(for: record, in: keys.folder)
        guard try Files.status(of: heldPath) != nil else { return }
        guard mayConvert else {
            throw AtRestError(
                .notFound, "the databases of \(quoted(record.name)) have not been restored from the backup yet",
                hint: "open the app first")
        }
        try folder.excludingOtherConversions(beside: heldPath, job: job) {
            for database in try self.folder(at: heldPath).databases() {
                let target = try Self.freePath(for: FilePaths.joining(folder.path, database.name))
                try Folders.make(FilePaths.folder(of: target))
                try folder.file(at: database.path).copyAsItIs(to: target, job: Job(parent: job))
                try Files.remove(database.path)
                try Folders.sync(FilePaths.folder(of: database.path))
            }
            try Folders.removeTree(heldPath)
        }
    }

    /// A database that is there already may be newer than the backup's, and so stays.
    private static func freePath(for path: String) throws -> String {
        var candidate = path
        var number = 1
        while try Files.status(of: candidate, followingLinks: false) != nil {
            candidate = "\(path).restored" + (number == 1 ? "" : "-\(number)")
            number += 1
        }
        return candidate
    }
}
