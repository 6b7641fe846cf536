import Foundation

/// The copies that `withInsecurePlaintextCopy` lends. They are only reported and swept.
struct PlaintextCopiesItem: VaultItem {
    let folder: VaultFolder

    func verify(_ verification: Verification) throws {
        try verification.examine(.path("cache")) {
            let names = try Folders.names(in: folder[.cache, PlaintextCopy.folderName])
            verification.report.plaintext += names.map { "cache/\(PlaintextCopy.folderName)/\($0)" }
        }
    }

    func backUp(to backup: Backup) {}
    func reencryptionSteps() -> [ReencryptionStep] { [] }
    func sweep(now: Date) throws { try PlaintextCopy.sweep(in: folder) }
}
