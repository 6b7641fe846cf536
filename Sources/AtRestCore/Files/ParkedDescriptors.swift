import Foundation

/// Descriptors that are done with, but cannot be closed yet.
///
/// Closing any descriptor on a file drops every POSIX lock that the process has on that file, and SQLite's locks are of
/// that kind. So one on what may be a database stays open for as long as anything else in the process has that file
/// open, and serves the next reader of it meanwhile. It makes its calls on the real file system, never a test's.
package enum ParkedDescriptors {
    private struct Entry {
        let descriptor: Int32
        let path: String
        let file: FileStatus
        /// For a `-shm` file, its database, whose connections open and lock it without warning.
        let database: FileStatus?
        let isReadable: Bool

        func isNeeded(by other: FileStatus) -> Bool {
            other.isSameFile(as: file) || database?.isSameFile(as: other) == true
        }
    }

    /// SQLite's smallest page. Nothing in an encrypted database need show what it is, but its size.
    private static let sizeUnit: Int64 = 512
    private static let indexSuffix: String = "-shm"
    private static let system = POSIXFileSystem()
    /// Held from looking at the process's descriptors to closing one, and while a database is being opened.
    private static let closing = NSRecursiveLock()
    private static let entries = Locked<[Entry]>([])
    private static let batchSize: Int = 16
    private static let batchingCount = Locked(0)

    /// For work on very many files. Looking at the process's descriptors is slow, so that is then done for several at once.
    package static func closingInBatches<Result>(_ body: () throws -> Result) rethrows -> Result {
        batchingCount.withValue { $0 += 1 }
        defer {
            batchingCount.withValue { $0 -= 1 }
            closeUnneeded()
        }
        return try body()
    }

    /// Opens a database's file at a moment when no descriptor is being closed, which would drop its first lock.
    package static func openingDatabase<Result>(_ open: () throws -> Result) rethrows -> Result {
        try closing.withLock(open)
    }

    /// Closes those that nothing needs any more. Call it after closing a database.
    package static func closeUnneeded() {
        guard entries.withValue({ !$0.isEmpty }) else { return }
        closing.withLock {
            entries.withValue { entries in
                let others = openFiles(except: entries.map(\.descriptor))
                entries.removeAll { entry in
                    if others.contains(where: entry.isNeeded) { return false }
                    try? system.close(entry.descriptor)
                    return true
                }
            }
        }
    }

    /// Whether anything else in the process has the file open.
    package static func isInUse(_ file: FileStatus) -> Bool {
        let parked = entries.withValue { $0.map(\.descriptor) }
        return openFiles(except: parked).contains(where: file.isSameFile)
    }

    /// Takes over a descriptor on a file that may carry SQLite's locks. Returns false for any other, which is safe to close.
    static func takeOver(_ descriptor: Int32, on file: FileStatus, at path: String, isReadable: Bool) -> Bool {
        let isIndex = path.hasSuffix(indexSuffix)
        guard file.kind == .file, isIndex || file.size.isMultiple(of: sizeUnit) else { return false }
        let databasePath = String(path.dropLast(indexSuffix.count))
        let database = isIndex ? try? system.status(databasePath, followingLinks: true) : nil
        let entry = Entry(descriptor: descriptor, path: path, file: file, database: database, isReadable: isReadable)
        entries.withValue { $0.append(entry) }
        let canWait = batchingCount.withValue { $0 > 0 } && entries.withValue { $0.count < batchSize }
        if !canWait { closeUnneeded() }
        return true
    }

    /// A descriptor for reading that file from its start, if one is parked. Without this they would pile up.
    static func reuse(at path: String) -> Int32? {
        let isParked = entries.withValue { $0.contains { $0.path == path } }
        guard isParked, let wanted = try? system.status(path, followingLinks: true) else { return nil }
        return entries.withValue { entries in
            guard let index = entries.firstIndex(where: { $0.isReadable && $0.file.isSameFile(as: wanted) }),
                system.rewind(entries[index].descriptor)
            else { return nil }
            return entries.remove(at: index).descriptor
        }
    }

    private static func openFiles(except parked: [Int32]) -> [FileStatus] {
        SystemCalls.possibleDescriptors().filter { !parked.contains($0) }.compactMap { try? system.status($0) }
    }
}
