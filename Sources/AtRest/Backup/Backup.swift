/// A copy of a vault that is being made while others write, in rounds that each copy only what is new.
final class Backup {
    /// That catches up with all but the busiest writer.
    private static let mostRounds: Int = 1000

    let draft: VaultFolder
    let job: Job
    private(set) var isFirstRound: Bool = true

    // What this round's copy of the catalog lists.
    var files: [FileRecord] = []
    var databases: [DatabaseRecord] = []

    var copiedFileIDs: Set<String> = []
    /// Set by an item when something that this round's catalog lists has been replaced or deleted since.
    var isOutOfDate: Bool = false

    init(draft: VaultFolder, job: Job) {
        self.draft = draft
        self.job = job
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
