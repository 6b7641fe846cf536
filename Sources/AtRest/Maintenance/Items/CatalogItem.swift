import Foundation

/// `store.db`, and so the preferences too.
struct CatalogItem: VaultItem {
    let catalog: Catalog
    let keys: VaultKeys

    func verify(_ verification: Verification) throws {
        try catalog.pausingWrites(job: verification.job) {
            try verification.examine("store.db", database: catalog.file)
        }
    }

    /// Each round takes a new copy, which says what else the backup must have.
    func backUp(to backup: Backup) throws {
        try Files.remove(backup.draft[.store])
        try catalog.pausingWrites(job: backup.job) {
            try catalog.file.copyPages(to: backup.draft[.store], job: backup.job)
        }
        backup.catalogFile = try Catalog.file(in: backup.draft, keys: keys)
    }

    func reencryptionSteps() -> [ReencryptionStep] {
        let step = ReencryptionStep.resealing(catalog.file, at: keys.folder[.store], id: "store", name: "store.db")
        let pausing = ReencryptionStep(id: step.id, name: step.name, path: step.path) { timeout, job in
            guard timeout > .zero else { return try step.perform(timeout, job) }
            try catalog.pausingWrites(job: job) { try step.perform(timeout, job) }
        }
        return [pausing]
    }

    func sweep(now: Date) {}
}
