import Foundation

/// The databases in `databases/`.
struct DatabasesItem: VaultItem {
    let store: DatabaseStore

    func verify(_ verification: Verification) throws {
        try verification.examine("the list of databases") {
            // Listed before the catalog is read, so that one that is added in between is not taken for a leftover.
            var unknown = Set(try Folders.names(in: store.folder[.databases]))
            for record in try store.records() {
                try verification.examine(Self.name(of: record), database: store.file(for: record))
                unknown.subtract(["", "-journal", "-wal", "-shm"].map { record.fileName + $0 })
            }
            try verification.noteLeftovers(unknown.map { "databases/" + $0 })
        }
    }

    /// Each is of one moment of its own, so they are copied once, when the list of them is final.
    func backUp(to backup: Backup) {}

    func finishBackup(_ backup: Backup) throws {
        var records: [DatabaseRecord] = []
        try backup.readCatalog { records = try $0.databases.ready() }
        for record in records {
            try store.copy(record, to: backup.draft[.databases, record.fileName], job: backup.job)
        }
    }

    func reencryptionSteps() throws -> [ReencryptionStep] {
        try store.records().map { record in
            try .resealing(
                store.file(for: record), at: store.path(of: record), id: record.id, name: Self.name(of: record))
        }
    }

    func sweep(now: Date) {}

    private static func name(of record: DatabaseRecord) -> String { "database \(quoted(record.name))" }
}
