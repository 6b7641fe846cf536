import Foundation

/// What a catalog falls back on when it is damaged, and how it is mended.
final class CatalogRescue: Sendable {
    private let file: DatabaseFile
    private let folder: VaultFolder
    private let snapshots: SnapshotReader
    private let lifecycle: VaultLifecycle
    private let latest = Locked<CatalogRemains?>(nil)
    /// So that two threads do not both gather them.
    private let lock = NSLock()

    init(of file: DatabaseFile, in folder: VaultFolder, snapshots: SnapshotReader, lifecycle: VaultLifecycle) {
        self.file = file
        self.folder = folder
        self.snapshots = snapshots
        self.lifecycle = lifecycle
    }

    /// Those that have been gathered already, unless a commit or an interruption has come since.
    func remainsAtHand() -> CatalogRemains? {
        guard let known = latest.withValue({ $0 }) else { return nil }
        if (try? snapshots.changeCounter()) == known.counter, (try? known.read { _ in }) != nil { return known }
        _ = latest.withValue { exchange(&$0, with: nil) }
        return nil
    }

    /// Gathering them reads every page, and writers wait for that.
    func remains(job: Job = Job()) throws -> CatalogRemains {
        try lock.withLock {
            if let known = remainsAtHand() { return known }
            let job = try Job(parent: job).supervised(by: lifecycle)
            let found = try gather(from: DatabaseImage(of: file, job: job), job: job)
            _ = latest.withValue { exchange(&$0, with: found) }
            if found.lostPageCount > 0 {
                let outcome = found.isWhole ? "everything has a second copy" : "some entries may be lost"
                lifecycle.events.note(.damaged, "store.db has lost \(found.lostPageCount) of its pages, and \(outcome)")
            }
            return found
        }
    }

    /// Builds the catalog anew, in place. Returns false, and changes nothing, when that could lose anything.
    func repair(job: Job) throws -> Bool {
        guard try writeJournalOfRepair(job: job) else { return false }
        // Opening it plays that journal back.
        try AtRestError.completingChange { try file.open().close() }
        return true
    }

    private func gather(from image: DatabaseImage, job: Job) throws -> CatalogRemains {
        func hasBytes(_ id: String) throws -> Bool { try Files.status(of: folder[.files, id]) != nil }
        return try CatalogRemains(of: image, hasBytes: hasBytes, lifecycle: lifecycle, job: job)
    }

    private func writeJournalOfRepair(job: Job) throws -> Bool {
        let image = try DatabaseImage(of: file, exclusively: true, job: job)
        let found = try gather(from: image, job: job)
        guard found.canReplaceCatalog else { return false }
        try image.replaceContent(job: job) { try found.write(to: $0, job: job) }
        return true
    }
}
