import Foundation

/// `keyring.age` and `vault.json`, and whatever else lies beside them.
struct KeyFilesItem: VaultItem {
    let keys: VaultKeys

    func verify(_ verification: Verification) throws {
        try verification.examine("vault.json") { try keys.whileUnchanging(checkManifest) }
        try verification.examine("the vault's folder") {
            let names = try Folders.names(in: keys.folder.path)
            try verification.noteLeftovers(
                names.filter { VaultFolder.Part(rawValue: $0) == nil && !VaultFolder.isBookkeeping($0) })
        }
    }

    /// They come last, so that they have every key that the pages were written under.
    func backUp(to backup: Backup) {}

    func finishBackup(_ backup: Backup) throws {
        try keys.whileUnchanging {
            let current = try keys.current()
            try keys.manifestToRewrite().write(listing: current.keyring.members.map(\.entry), in: backup.draft)
            try backup.draft.replace(.keyring, with: current.file)
        }
    }

    /// The change of keys has rewritten them itself.
    func reencryptionSteps() -> [ReencryptionStep] { [] }

    /// The next change of keys removes what a kill has left of one.
    func sweep(now: Date) {}

    private func checkManifest() throws {
        if let manifest = try Manifest(in: keys.folder, limits: keys.limits), manifest.vaultID == keys.vaultID {
            let members = try keys.current().keyring.members
            if members.allSatisfy({ member in manifest.entries.contains { $0.agrees(with: member.entry) } }) { return }
        }
        throw AtRestError(.damaged, "it is missing, or does not agree with the keyring; rotating writes it again")
    }
}
