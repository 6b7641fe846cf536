import Foundation

/// Removes the bytes of deleted files and of writes that never finished. It touches no name that neither the catalog nor
/// a marker gives.
struct FileSweeper {
    /// How long an unfinished write is left alone although its process seems gone. It may be in another container.
    static let gracePeriod: TimeInterval = 3 * 24 * 3600
    /// How long a backup can hold up the sweep. It may have been suspended, or its process id used again.
    private static let longestBackup: TimeInterval = 24 * 3600
    /// Up to this many rows of removed files wait for a commit that happens anyway.
    private static let mostRowsLeft: Int = 64

    let folder: VaultFolder
    let catalog: Catalog
    let lifecycle: VaultLifecycle

    /// That the catalog lacks a file proves nothing, since it may be an older copy. Nor does an age, since the clock may
    /// have jumped. So a file goes only when the marker of a dead writer says so. Returns how many have gone.
    func giveUpAbandonedWrites(now: Date) throws -> Int {
        // Before the rows are read, so that none of these writers can add one afterwards.
        let dead = try WriteMarker.all(in: folder).filter { !$0.isWriterAlive }
        for marker in try WriteMarker.all(for: .backup, in: folder) where !marker.isWriterAlive { marker.remove() }
        let startTimes = try catalog.read { try $0.pending.startTimes() }
        var count = 0
        for marker in dead where !startTimes.contains(marker.since) {
            if marker.isAbandoned(now: now) {
                count += try removeUncommittedFiles(of: marker)
            } else if try hasUncommittedFiles(marker) {
                continue
            }
            marker.remove()
        }
        for since in startTimes where since < now.timeIntervalSince1970 - Self.gracePeriod {
            try giveUpRows(begunAt: since)
        }
        return count
    }

    /// Removes the bytes of the files that the catalog gives as deleted. Returns how many were still there.
    @discardableResult
    func removeDeleted() throws -> Int { try remove(catalog.read { try $0.pending.deleted() }) }

    /// For a full disk. A backup that misses a file takes a newer copy of the catalog.
    func removeDeletedDespiteBackups() throws {
        try remove(catalog.read { try $0.pending.deleted() }, despiteBackups: true)
    }

    /// `deleted` must be from a state that is durable. Those that a backup may still need are left.
    @discardableResult
    func remove(_ deleted: [PendingTable.Deleted], despiteBackups: Bool = false) throws -> Int {
        var present = try deleted.filter(isPresent)
        let count = present.count
        // In this order, since a backup that begins later does not list them.
        if try !despiteBackups && present.contains(where: { !$0.isCache }) && isBackupUnderWay() {
            present.removeAll { !$0.isCache }
        }
        for file in present {
            try lifecycle.check()
            try Files.remove(path(of: file))
        }
        let heldUpCount = count - present.count
        if deleted.count - heldUpCount > Self.mostRowsLeft { try forgetRemovedNow() }
        return present.count
    }

    /// For a commit that follows a flush of the folder, so that none of these can come back without its row.
    func forgetRemoved(in pending: PendingTable) throws {
        for file in try pending.deleted() where try !isPresent(file) { try pending.forget(file.id) }
    }

    private func forgetRemovedNow() throws {
        // The cache's own catalog is not flushed either.
        for part in [VaultPart.files, .cache]
        where try catalog.item == .catalog && Files.status(of: folder[part]) != nil {
            try Folders.sync(folder[part], as: .barrier)
        }
        try catalog.delete { try forgetRemoved(in: $0.pending) }
    }

    private func path(of file: PendingTable.Deleted) -> String { folder[file.isCache ? .cache : .files, file.id] }

    private func isPresent(_ file: PendingTable.Deleted) throws -> Bool {
        try Files.status(of: path(of: file), followingLinks: false) != nil
    }

    private func isBackupUnderWay() throws -> Bool {
        let earliest = Date().timeIntervalSince1970 - Self.longestBackup
        return try WriteMarker.all(for: .backup, in: folder).contains { $0.isWriterAlive && $0.since > earliest }
    }

    /// A write creates its first file first, and commits all or none.
    private func hasUncommittedFiles(_ marker: WriteMarker) throws -> Bool {
        guard !marker.idPrefix.isEmpty else { return false }
        let first = FileBatch.id(at: 0, prefix: marker.idPrefix)
        guard try Files.status(of: folder[.files, first]) != nil else {
            return try Files.status(of: folder[.cache, first]) != nil
        }
        return try !catalog.read { try $0.files.contains(id: first) }
    }

    /// Under the write lock, so that a writer that wakes up finds its files gone before it can record them.
    private func removeUncommittedFiles(of marker: WriteMarker) throws -> Int {
        guard !marker.idPrefix.isEmpty else { return 0 }
        var ids = Set(try Folders.names(in: folder[.files]).filter { $0.hasPrefix(marker.idPrefix) })
        return try catalog.write { tables in
            try tables.files.forEachID { ids.remove($0) }
            for id in ids { try Files.remove(folder[.files, id]) }
            return ids.count
        }
    }

    /// For a migration's write, or any of an earlier release.
    private func giveUpRows(begunAt since: Double) throws {
        let markers = try WriteMarker.all(in: folder).filter { $0.since == since }
        guard !markers.contains(where: \.isWriterAlive) else { return }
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
