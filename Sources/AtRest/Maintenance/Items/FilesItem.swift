import Foundation

/// The files in `files/` and `cache/`. They are all that a job's progress counts.
struct FilesItem: VaultItem {
    let store: FileStore

    func verify(_ verification: Verification) throws {
        let job = verification.job
        try verification.examine("the list of files") {
            let files = try store.catalog.readLatest { try $0.files.sizes(.prefixed("")) }
            try job.begin(total: files.map(\.value).reduce(0, +))
            for file in files {
                try verification.examine("file \(quoted(file.name))") { try authenticate(file.name, job: job) }
                try job.advance(by: Int(clamping: file.value))
            }
            try verification.noteLeftovers(unknownPaths())
        }
    }

    /// The cache is left out. The newest come first, since they are the likeliest to be replaced again.
    func backUp(to backup: Backup) throws {
        try backup.readCatalog { tables in
            try tables.files.forEachKeptRecord { try copy($0, to: backup) }
        }
    }

    func finishBackup(_ backup: Backup) throws {
        if !backup.isFirstRound {
            try backup.readCatalog { tables in try tables.files.forEachID { backup.copiedFileIDs.remove($0) } }
            // Those that are left were replaced or deleted after an earlier round.
            for id in backup.copiedFileIDs { try Files.remove(backup.draft[.files, id]) }
        }
        try Folders.sync(backup.draft[.files])
    }

    /// Each has a key of its own, which is in the catalog.
    func reencryptionSteps() -> [ReencryptionStep] { [] }

    func sweep(now: Date) throws {
        // A restore or a copy can drop the mark.
        SystemCalls.excludeFromBackups(store.folder[.cache])
        try store.sweeper.giveUpAbandonedWrites(now: now)
        try store.sweeper.removeDeleted()
    }

    /// Unlike a read, this neither counts as a use nor prunes.
    private func authenticate(_ name: String, job: Job) throws {
        while let stored = try store.file(named: name) {
            if let file = try stored.openIfCurrent() {
                return try stored.record.decrypt(file, to: .nowhere, job: Job(parent: job))
            }
            if stored.record.isCache { return }
        }
    }

    private func unknownPaths() throws -> [String] {
        // Listed before the catalog is read, so that a file committed in between is not taken for a leftover.
        var kept = Set(try Folders.names(in: store.folder[.files]))
        var cached = Set(try Folders.names(in: store.folder[.cache]))
        cached.remove(PlaintextCopy.folderName)
        try store.catalog.read { tables in
            try tables.files.forEachID { id in
                kept.remove(id)
                cached.remove(id)
            }
        }
        return kept.map { "files/" + $0 } + cached.map { "cache/" + $0 }
    }

    private func copy(_ record: FileRecord, to backup: Backup) throws {
        guard !backup.copiedFileIDs.contains(record.id) else { return }
        guard let file = try StoredFile(record: record, store: store).openIfCurrent() else {
            backup.isOutOfDate = true
            return
        }
        let target = try OpenFile(backup.draft[.files, record.id], .create)
        try ByteInput.opened(file).copy(to: target, job: backup.job)
        try target.closeBeforeVolumeSync()
        backup.copiedFileIDs.insert(record.id)
    }
}
