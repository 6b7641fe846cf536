import Foundation

/// Removes the bytes of deleted files and of writes that never finished. It touches no name that the catalog does not give.
struct Sweeper {
    /// How long an unfinished write is left alone although its process seems gone. It may be in another container.
    static let patience: TimeInterval = 3 * 24 * 3600

    let state: VaultState

    /// Does all that `removeDeleted()` does, after giving up the writes whose writers are long gone.
    func sweep(now: Date = Date()) throws {
        try giveUpAbandonedWrites(begunBefore: now.timeIntervalSince1970 - Self.patience)
        try removeDeleted()
    }

    /// A row alone proves nothing, since the catalog may be an older copy, taken during a write that then finished.
    /// Nor does its age, since the clock may have jumped. So a file goes only when the marker of a dead writer says so.
    private func giveUpAbandonedWrites(begunBefore cutoff: Double) throws {
        // Before the rows are read, so that none of these writers can add one afterwards.
        let dead = try WriteMarker.all(in: state.folder).filter { !$0.isWriterAlive }
        let starts = try state.read {
            try $0.all(Double.self, "SELECT DISTINCT since FROM pending WHERE NOT isDeleted")
        }
        for marker in dead where !starts.contains(marker.since) { marker.remove() }

        for since in starts where since < cutoff {
            let markers = try WriteMarker.all(in: state.folder).filter { $0.since == since }
            if markers.contains(where: \.isWriterAlive) { continue }
            // Committed first, so that a writer that wakes up fails instead of recording a file that is gone.
            let action = markers.isEmpty ? "DELETE FROM pending" : "UPDATE pending SET isDeleted = 1"
            try state.write { try $0.execute("\(action) WHERE since = ? AND NOT isDeleted", [since]) }
            for marker in markers { marker.remove() }
        }
    }

    /// Removes the bytes of the files that the catalog gives as deleted.
    func removeDeleted() throws {
        let doomed = try state.read(Self.deleted)
        guard !doomed.isEmpty else { return }
        for (id, part) in doomed {
            try state.gate.check()
            try Files.remove(state.folder[part, id])
        }
        for part in Set(doomed.map(\.part)) where try Files.status(of: state.folder[part]) != nil {
            try Folders.sync(state.folder[part])
        }
        try state.write { for (id, _) in doomed { try $0.execute("DELETE FROM pending WHERE id = ?", [id]) } }
    }

    private static func deleted(in transaction: SQLTransaction) throws -> [(id: String, part: VaultFolder.Part)] {
        try transaction.rows("SELECT id, isCache FROM pending WHERE isDeleted").map {
            (try $0.value(at: 0), try $0.value(at: 1) ? .cache : .files)
        }
    }
}
