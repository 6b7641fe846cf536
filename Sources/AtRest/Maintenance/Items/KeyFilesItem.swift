import Foundation

/// `keyring.age`, its spare and `vault.json`, and whatever else lies beside them.
struct KeyFilesItem: VaultItem {
    let keys: VaultKeys

    func verify(_ verification: Verification) throws {
        try verification.examine(.keyFile(.keyring)) { verification.report.problems += try problems() }
        try verification.examine(.path(".")) {
            let names = try Folders.names(in: keys.folder.path)
            try verification.noteLeftovers(
                names.filter { VaultFolder.Part(rawValue: $0) == nil && !VaultFolder.isBookkeeping($0) })
        }
    }

    /// They come last, so that they have every key that the pages were written under.
    func backUp(to backup: Backup) {}

    func finishBackup(_ backup: Backup) throws {
        try keys.copyFiles(to: backup.draft)
        backup.report.mended += try problems()
    }

    /// The change of keys has rewritten them itself.
    func reencryptionSteps() -> [ReencryptionStep] { [] }

    /// The next change of keys removes what a kill has left of one.
    func sweep(now: Date) {}

    private func problems() throws -> [VaultReport.Problem] {
        try keys.damage().map { VaultReport.Problem($0.item ?? .keyFile(.keyring), $0) }
    }
}
