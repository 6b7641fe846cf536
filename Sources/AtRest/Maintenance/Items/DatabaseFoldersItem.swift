import Foundation

/// The databases in the folders that the app has registered.
///
/// Their owners create, rename and delete them unannounced, so those that are there now are all that is known.
struct DatabaseFoldersItem: VaultItem {
    let folders: DatabaseFolders

    func verify(_ verification: Verification) throws {
        try verification.examine(.keyFile(.keyring)) {
            for known in try folders.all() {
                try verification.examine(.folder(known.record.name)) { try verify(known, verification) }
            }
        }
    }

    /// Each is of one moment of its own, so they are copied once.
    func backUp(to backup: Backup) {}

    func finishBackup(_ backup: Backup) throws {
        for known in try folders.all() {
            try backup.copy(.folder(known.record.name), by: { try copy(known, to: backup) }, undo: {})
        }
    }

    func reencryptionSteps() throws -> [ReencryptionStep] {
        try folders.all().flatMap { known in
            do {
                return try reencryptionSteps(for: known)
            } catch let error as AtRestError where !error.isRetryable {
                let name = AtRestError.Item.folder(known.record.name).description
                return [ReencryptionStep(id: known.record.id, name: name, path: nil) { _, _ in throw error }]
            }
        }
    }

    /// The next conversion or proof in a folder removes what a kill has left of one.
    func sweep(now: Date) {}

    private func verify(_ known: DatabaseFolders.Known, _ verification: Verification) throws {
        let folder = try folder(of: known)
        for database in try folder.databases() {
            guard !database.isPlain else {
                verification.report.plaintext.append(database.path)
                continue
            }
            let item = Self.item(for: database, in: known)
            try verification.examine(item) {
                try using(database) { try verification.check(item, database: folder.file(at: database.path)) }
            }
        }
    }

    private func copy(_ known: DatabaseFolders.Known, to backup: Backup) throws {
        let folder = try folder(of: known)
        let holdingPath = DatabaseFolders.holdingPath(for: known.record, in: backup.draft)
        try Folders.make(holdingPath)
        var seen: Set<String> = []
        // Listed again, for one that has been renamed while others were being copied.
        for _ in 1...2 {
            for database in try folder.databases() where seen.insert(database.name).inserted {
                let item = Self.item(for: database, in: known)
                let newPath = FilePaths.joining(holdingPath, database.name)
                try Folders.make(FilePaths.folder(of: newPath))
                try backup.copy(item) {
                    try using(database) { try copy(database, in: folder, as: item, to: newPath, for: backup) }
                } undo: {
                    for suffix in DatabaseRetirement.fileSuffixes { try Files.remove(newPath + suffix) }
                }
            }
        }
    }

    private func copy(
        _ database: FoundDatabase, in folder: DatabaseFolder, as item: AtRestError.Item, to newPath: String,
        for backup: Backup
    ) throws {
        guard database.isPlain else {
            return try backup.copyDatabase(
                item, from: folder.file(at: database.path), toPath: newPath, as: folder.file(at: newPath))
        }
        try folder.plainFile(at: database.path).convert(to: folder.file(at: newPath), job: Job(parent: backup.job))
    }

    private func reencryptionSteps(for known: DatabaseFolders.Known) throws -> [ReencryptionStep] {
        guard known.place?.isSurelyOurs == true else { throw Self.cannotFind(known.record) }
        let folder = try folder(of: known)
        return try folder.databases().filter { !$0.isPlain }.map { database in
            // With the salt, so that a database that takes another's name is not taken for done.
            var identity = Data((known.record.id + database.name).utf8)
            if case .encrypted(let salt?) = database.kind { identity += salt }
            let id = try Crypto.sha256(identity).prefix(16).hexDigits
            let name = Self.item(for: database, in: known).description
            return ReencryptionStep(id: id, name: name, path: database.path) { timeout, job in
                do {
                    try folder.file(at: database.path).waiting(upTo: timeout).reseal(job: job)
                } catch let error as AtRestError where error.code == .wrongKey {
                    // No key of this vault opens it, so neither does an old one.
                }
            }
        }
    }

    private func folder(of known: DatabaseFolders.Known) throws -> DatabaseFolder {
        guard let place = known.place else { throw Self.cannotFind(known.record) }
        return try folders.folder(at: place.path)
    }

    /// Words failures as those of a vault's own database are worded.
    private func using(_ database: FoundDatabase, _ body: () throws -> Void) throws {
        let name = quoted(database.path)
        do {
            if case .unreadable(let error) = database.kind { throw error.because(.unreadable) }
            try body()
        } catch let error as AtRestError where error.code == .wrongKey || error.code == .keyMissing {
            throw AtRestError.damage(.replaced, "\(name) is not under any key that this vault has")
        } catch let error as AtRestError where !error.isRetryable && error.code != .cancelled {
            guard try Files.status(of: database.path)?.size ?? 0 == 0 else { throw error }
            throw AtRestError(.notFound, "\(name) has been deleted").because(.deleted)
        }
    }

    private static func item(for database: FoundDatabase, in known: DatabaseFolders.Known) -> AtRestError.Item {
        .routedDatabase(known.record.name + "/" + database.name)
    }

    private static func cannotFind(_ record: FolderRecord) -> AtRestError {
        let message = "it was at \(quoted(record.path)), and it or the vault has been moved, copied or deleted since"
        return .damage(.missing, message, hint: VaultReport.Remedy.registerFolder.description).about(
            .folder(record.name))
    }
}
