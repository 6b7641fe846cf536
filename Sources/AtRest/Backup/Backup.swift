/// A copy of a vault that is being made while others write.
///
/// A marker keeps the sweep from the files that it lists, so one round does it. A writer that ignores the marker, as on
/// a full disk, makes for further rounds, which each copy only what is new.
final class Backup {
    /// That catches up with all but the busiest writer.
    private static let mostRounds: Int = 1000

    let draft: VaultFolder
    let job: Job
    private(set) var isFirstRound: Bool = true

    /// This round's copy of the catalog, which says what else the backup must have.
    var catalogFile: DatabaseFile?

    var copiedFileIDs: Set<String> = []
    /// Set by an item when something that this round's catalog lists has been replaced or deleted since.
    var isOutOfDate: Bool = false

    init(draft: VaultFolder, job: Job) {
        self.draft = draft
        self.job = job
    }

    func readCatalog(_ body: (Tables) throws -> Void) throws {
        try catalogFile?.open().read { try body(Tables(in: $0)) }
    }

    /// The draft is whole and durable when this returns.
    func copy(_ items: [any VaultItem]) throws {
        try draft.makeSubfolders()
        let volume = try OpenFile(draft.path, .folder)
        for round in 1...Self.mostRounds {
            isFirstRound = round == 1
            isOutOfDate = false
            for item in items { try item.backUp(to: self) }
            if !isOutOfDate { break }
        }
        guard !isOutOfDate else { throw AtRestError(.busy, "the vault's files change too fast to be backed up") }
        for item in items.reversed() { try item.finishBackup(self) }
        try volume.syncVolume()
    }
}
