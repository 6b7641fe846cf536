import Foundation

/// `store.db`, and so the preferences too.
struct CatalogItem: VaultItem {
    let catalog: Catalog
    let keys: VaultKeys

    func verify(_ verification: Verification) throws { try verification.examine("store.db", database: catalog.file) }

    /// Each round takes a new copy, which says what else the backup must have.
    func backUp(to backup: Backup) throws {
        try Files.remove(backup.draft[.store])
        try catalog.file.copyPages(to: backup.draft[.store], job: backup.job)
        try Catalog.file(in: backup.draft, keys: keys).open().read { transaction in
            let tables = Tables(in: transaction)
            backup.files = try tables.files.keptRecords()
            backup.databases = try tables.databases.ready()
        }
    }

    func reencryptionSteps() -> [ReencryptionStep] {
        [.resealing(catalog.file, at: keys.folder[.store], id: "store", name: "store.db")]
    }

    func sweep(now: Date) {}
}
