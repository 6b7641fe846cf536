import Foundation

/// What waits in `inbox/`, and the recipient that it is encrypted to.
struct InboxFolderItem: VaultItem {
    let folder: VaultFolder
    let keys: InboxKeys

    /// Its items are authenticated when they are drained.
    func verify(_ verification: Verification) throws {
        try verification.examine("the inbox") {
            try verification.noteLeftovers(InboxItem.leftovers(in: folder))
            for place in ["inbox", "inbox/" + InboxItem.rejectedFolderName] {
                let names = try Folders.names(in: FilePaths.joining(folder.path, place))
                let claimed = names.filter { $0.hasSuffix("." + InboxItem.Part.plaintext.rawValue) }
                verification.report.plaintext += claimed.map { place + "/" + $0 }
            }
        }
    }

    func backUp(to backup: Backup) throws {
        guard backup.isFirstRound else { return }
        for item in try InboxItem.all(in: folder).items { try item.copy(to: backup.draft, job: backup.job) }
    }

    func finishBackup(_ backup: Backup) throws { try Folders.sync(backup.draft[.inbox]) }

    func reencryptionSteps() -> [ReencryptionStep] {
        [
            ReencryptionStep(id: "inbox", name: "the inbox's recipient", path: nil) { _, _ in
                try keys.updateStoredRecipients()
            }
        ]
    }

    /// A drain does that.
    func sweep(now: Date) {}
}
