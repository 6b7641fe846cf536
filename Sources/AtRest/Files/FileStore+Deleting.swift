/// Deleting takes a commit, and a commit takes space. So each call here has a way on when the disk is full.
extension FileStore {
    typealias Choice = (FileTable) throws -> [FileTable.Selection]

    /// Freeing less might not pay for the commit.
    private static let leastWorthFreeing: Int64 = 64 << 10

    /// Runs a change that may delete files, and then removes their bytes. `body` may be called again.
    @discardableResult
    func changeFiles<Result>(_ body: (FileTable) throws -> Result) throws -> Result {
        var isDiskFull = false
        var deleted: [PendingTable.Deleted] = []
        let result = try catalog.delete(whenDiskIsFull: { isDiskFull = true }) { tables in
            let result = try body(tables.files)
            deleted = try tables.pending.deleted()
            return result
        }
        // The change has happened. Whatever this leaves, the next sweep takes.
        let removedCount = try? sweeper.remove(deleted, despiteBackups: isDiskFull)
        // Here, only that keeps a deleted file from coming back after a power cut.
        if isDisposable, removedCount != 0 { try AtRestError.completingChange { try Folders.sync(folder[.cache]) } }
        return result
    }

    /// Deletes in one commit what `choose` selects, and returns how many files that was. It may be called again.
    @discardableResult
    func delete(_ choose: Choice) throws -> Int {
        do {
            return try changeFiles { try Self.delete(choose($0), from: $0) }
        } catch let error as AtRestError where error.isDiskFull {
            defer { try? sweeper.removeDeletedDespiteBackups() }
            return try deleteBytesFirst(choose, orThrow: error)
        }
    }

    private static func delete(_ selections: [FileTable.Selection], from files: FileTable) throws -> Int {
        var count = 0
        for selection in selections { count += try files.delete(selection) }
        return count
    }

    /// The last resort. The write lock is held throughout, so that none of the files can be moved in between.
    private func deleteBytesFirst(_ choose: Choice, orThrow diskFull: AtRestError) throws -> Int {
        var removal = Removal()
        do {
            return try catalog.write(savingCacheUse: false) { tables in
                let selections = try choose(tables.files)
                guard try mayRemoveBytesFirst(of: selections, in: tables.files) else { throw diskFull }
                try removeBytes(of: selections, in: tables.files, noting: &removal)
                return try Self.delete(selections, from: tables.files)
            }
        } catch let error as AtRestError where removal.includesKeptFile {
            throw error.afterPossibleEffect.advising("delete the files again")
        } catch  where removal.isComplete {
            // A cache file without its bytes is deleted, as far as anyone can tell.
            return removal.count
        }
    }

    private struct Removal {
        var count: Int = 0
        var includesKeptFile: Bool = false
        var isComplete: Bool = false
    }

    /// A kept file without its bytes is damage, so that is risked only where the commit is then likely to work.
    private func mayRemoveBytesFirst(of selections: [FileTable.Selection], in files: FileTable) throws -> Bool {
        var size: Int64 = 0
        var areAllCache = true
        for selection in selections {
            try files.forEachRecord(of: selection) { record in
                // The smallest file takes a block.
                size += max(record.size, 4096)
                areAllCache = areAllCache && record.isCache
            }
        }
        return areAllCache || size >= Self.leastWorthFreeing
    }

    private func removeBytes(of selections: [FileTable.Selection], in files: FileTable, noting removal: inout Removal)
        throws
    {
        for selection in selections {
            try files.forEachRecord(of: selection) { record in
                for part in StoredFile(record: record, store: self).parts { try Files.remove(part.path) }
                removal.count += 1
                if record.isCache {
                    cacheUse.noteGone(name: record.name, id: record.id)
                } else {
                    removal.includesKeptFile = true
                }
            }
        }
        removal.isComplete = true
    }
}
