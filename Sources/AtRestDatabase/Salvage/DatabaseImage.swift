import AtRestCore
import Foundation

/// The last commit of a database that may be damaged, page by page. Reading it changes none of its files.
///
/// It holds a lock that keeps writers waiting, except in WAL mode. There, call `requireUnchanged()` at the end.
package final class DatabaseImage {
    /// It can run queries too, as far as the pages allow.
    let connection: Connection
    let database: DatabaseFile
    let file: MainFile
    let codec: any PageCodec
    /// Nil when page 1 is lost.
    private(set) var header: SQLiteHeader?
    /// How many pages there are to read, whole or not.
    let storedPageCount: Int64

    /// What its journal or WAL adds.
    let committed: CommittedPages?
    private let status: FileStatus?

    /// How many pages it should have.
    var pageCount: Int64 {
        let count = header?.pageCount ?? committed?.pageCount ?? storedPageCount
        // Page 1 may then be an older one.
        return committed?.damage == nil ? count : max(count, storedPageCount)
    }
    /// Of a page, less the bytes that are reserved at its end.
    var usableSize: Int { codec.pageSize - (header?.reserve ?? codec.reserve) }
    /// The page that holds SQLite's lock bytes, which is never written.
    var lockPage: Int64 { SQLiteHeader.lockPage(pageSize: codec.pageSize) }

    /// With `exclusively`, readers wait too.
    package init(of database: DatabaseFile, exclusively: Bool = false, job: Job) throws {
        _ = try database.requireKeys()
        self.database = database
        connection = try database.connectWithoutLocks()
        try connection.lockFile(exclusively: exclusively, job: job)
        guard let file = connection.mainFile, let codec = file.codec else { throw database.isEmpty }
        self.file = file
        self.codec = codec
        status = try Files.status(of: database.path)
        // SQLite puts its side files beside the target of a link.
        committed = try CommittedPages.find(for: file, at: FilePaths.realPath(of: database.path), job: job)
        file.overlay = committed
        let pageSize = Int64(codec.pageSize)
        storedPageCount = max((try file.raw.size() + pageSize - 1) / pageSize, committed?.highestPage ?? 0)
        header = try page(1).flatMap(SQLiteHeader.init)
    }

    /// Nil for a page that is not authentic, is missing, or cannot be read.
    func page(_ number: Int64, triesLeft: Int = 1) throws -> ByteBuffer? {
        guard number >= 1, number <= storedPageCount else { return nil }
        let page = ByteBuffer(count: codec.pageSize)
        do {
            try file.ifPermitted { try file.read(into: page, at: (number - 1) * Int64(page.count)) }
            return page
        } catch let error as AtRestError where error.isDamage {
            // A disk often reads at the second try.
            guard error.reason == .unreadable, triesLeft > 0 else { return nil }
            return try self.page(number, triesLeft: triesLeft - 1)
        } catch is VFSFile.ShortRead {
            return nil
        }
    }

    /// A number that every commit changes. Where page 1 is lost it means nothing, but still stays the same.
    package func changeCounter() throws -> UInt32? { try file.raw.changeCounter() }

    /// Throws `busy` when a checkpoint may have mixed a later state into what was read.
    func requireUnchanged() throws {
        if let status, try Files.status(of: database.path)?.isUnchanged(since: status) == true,
            committed?.mayHaveMisled() != true
        {
            return
        }
        throw AtRestError(.busy, "\(database.name) changed while it was being read", hint: "close its connections")
    }

    /// What `DatabaseFile.verify` would find.
    package func check(job: Job) throws -> DatabaseReport {
        var report = DatabaseReport()
        report.pageCount = pageCount
        report.isCutShort = try pageCount > max(file.raw.size() / Int64(codec.pageSize), committed?.highestPage ?? 0)
        for number in stride(from: 1, through: min(pageCount, storedPageCount), by: 1) where number != lockPage {
            try job.checkCancellation()
            if try page(number) == nil { report.addDamage(number..<number + 1) }
        }
        if pageCount > storedPageCount { report.addDamage(storedPageCount + 1..<pageCount + 1) }
        if let damage = committed?.damage { report.problems.append(damage) }
        if report.isIntact {
            connection.tolerateMissingCollations()
            do {
                let check = try connection.running(job) { try IntegrityCheck(of: connection) }
                report.problems = check.problems
                report.unchecked = check.unchecked
            } catch let error as AtRestError where error.code == .damaged {
                report.problems.append(error.message)
            }
        }
        if let doubt = committed?.doubt { report.unchecked.append(doubt) }
        try requireUnchanged()
        return report
    }

    /// Writes it to a new file in the same format. Every page must be authentic.
    package func copyPages(to newPath: String, job: Job) throws {
        let copy = DatabaseFile(path: newPath, keys: database.keys, options: database.options)
        try copy.connect(creating: true).overwrite(with: connection, job: job)
        try requireUnchanged()
    }
}
