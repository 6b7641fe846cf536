import Foundation

/// Removes the bytes of deleted files and of writes that never finished. It touches no name that the catalog does not give.
struct FileSweeper {
    /// How long an unfinished write is left alone although its process seems gone. It may be in another container.
    static let gracePeriod: TimeInterval = 3 * 24 * 3600
    /// How long a backup can hold up the sweep. It may have been suspended, or its process id used again.
    private static let longestBackup: TimeInterval = 24 * 3600

    let folder: VaultFolder
    let catalog: Catalog
    let lifecycle: VaultLifecycle

    /// A row alone proves nothing, since the catalog may be an older copy, taken during a write that then finished.
    /// Nor does its age, since the clock may have jumped. So a file goes only when the marker of a dead writer says so.
    func giveUpAbandonedWrites(now: Date) throws {
        // Before the rows are read, so that none of these writers can add one afterwards.
        let dead = try WriteMarker.all(in: folder).filter { !$0.isWriterAlive }
        for marker in try WriteMarker.all(for: .backup, in: folder) where !marker.isWriterAlive { marker.remove() }
        let startTimes = try catalog.read { try $0.pending.startTimes() }
        for marker in dead where !startTimes.contains(marker.since) { marker.remove() }

        for since in startTimes where since < now.timeIntervalSince1970 - Self.gracePeriod {
            let markers = try WriteMarker.all(in: folder).filter { $0.since == since }
            if markers.contains(where: \.isWriterAlive) { continue }
            // Committed first, so that a writer that wakes up fails instead of recording a file that is gone.
            try catalog.write { tables in
                if markers.isEmpty {
                    try tables.pending.forget(begunAt: since)
                } else {
                    try tables.pending.markDeleted(begunAt: since)
                }
            }
            for marker in markers { marker.remove() }
        }
    }

    /// Removes the bytes of the files that the catalog gives as deleted, but for those that a backup may still need.
    /// Returns how many those were.
    @discardableResult
    func removeDeleted() throws -> Int {
        var deleted = try catalog.read { try $0.pending.deleted() }
        // In this order, since a backup that begins later does not list them.
        if try deleted.contains(where: { !$0.isCache }) && isBackupUnderWay() { deleted.removeAll { !$0.isCache } }
        try remove(deleted)
        return deleted.count
    }

    /// For a full disk. A backup that misses a file takes a newer copy of the catalog.
    func removeDeletedDespiteBackups() throws { try remove(catalog.read { try $0.pending.deleted() }) }

    private func isBackupUnderWay() throws -> Bool {
        let earliest = Date().timeIntervalSince1970 - Self.longestBackup
        return try WriteMarker.all(for: .backup, in: folder).contains { $0.isWriterAlive && $0.since > earliest }
    }

    private func remove(_ deleted: [PendingTable.Deleted]) throws {
        guard !deleted.isEmpty else { return }
        var changedParts: Set<VaultFolder.Part> = []
        for file in deleted {
            try lifecycle.check()
            let part: VaultFolder.Part = file.isCache ? .cache : .files
            try Files.remove(folder[part, file.id])
            changedParts.insert(part)
        }
        for part in changedParts where try Files.status(of: folder[part]) != nil { try Folders.sync(folder[part]) }
        try catalog.delete { tables in
            for file in deleted { try tables.pending.forget(file.id) }
        }
    }
}
