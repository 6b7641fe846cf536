import AtRestCore
import Foundation

/// Empties a database's journal where SQLite asks to delete it durably. A journal that keeps its name needs no flush of
/// the folder, neither at the start of a commit nor at its end.
///
/// It is emptied only once its name is durable, and then gets a fixed date. That tells it from one that a killed process
/// had only just created, so whoever finds it can use it as it is.
package final class JournalKeeper {
    private static let keptDate = Date(timeIntervalSinceReferenceDate: 0)

    let path: String
    /// Whether a transaction has the journal open, so that its end is what commits.
    var isInUse: Bool = false
    private let flushes: Bool
    private let system: any FileSystem = Files.system
    private var isNameDurable: Bool = false
    private var hasKeptIt: Bool = false

    init(path: String, flushes: Bool) {
        self.path = path
        self.flushes = flushes
    }

    /// For a new database whose folder the caller flushes anyway. It saves the first commit a flush.
    package static func createEmpty(at path: String) throws {
        let file = try OpenFile(path, .create)
        try? file.setModificationDate(keptDate)
        try file.close()
    }

    /// Returns whether SQLite must create it, and so flush the folder.
    func prepareToOpen(creating: Bool) throws -> Bool {
        let status = creating ? try Files.status(of: path, followingLinks: false) : nil
        isNameDurable = status?.size == 0 && status?.modified == Self.keptDate
        return creating && !isNameDurable
    }

    /// SQLite's first flush of a new journal covers its name.
    func noteFlush() { isNameDurable = true }

    /// Returns false when it has to be deleted after all.
    func emptyIfSafe() throws -> Bool {
        guard isNameDurable else { return false }
        do {
            let descriptor = try system.open(path, .truncate)
            defer { try? system.close(descriptor) }
            if flushes {
                // Without it, the next commit only takes one more flush.
                try? system.setModificationDate(Self.keptDate, of: descriptor)
                try system.sync(descriptor, as: .full)
            }
        } catch {
            throw SQLiteError.failure(SQLiteError.deleteFailed)
        }
        hasKeptIt = true
        return true
    }

    /// Puts the writes so far before all later ones.
    func barrier() throws {
        do {
            try system.barrier(atPath: path)
        } catch {
            throw SQLiteError.failure(SQLiteError.syncFailed)
        }
    }

    /// For a connection that is closing. It does nothing while someone else is writing.
    func removeIfIdle(database: RawFile) {
        guard hasKeptIt, (try? database.lock(upTo: .reserved)) == true, !database.hasMoved else { return }
        if (try? Files.status(of: path, followingLinks: false))?.size == 0 { try? Files.remove(path) }
    }
}
