import AtRestCore
import Foundation

/// What `DatabaseFile.verify(progress:)` found.
public struct DatabaseReport: Sendable {
    /// How many pages were looked at.
    public internal(set) var pageCount: Int64 = 0
    /// How many pages are not authentic, or are missing.
    public internal(set) var damagedPageCount: Int64 = 0
    /// The numbers of the first hundred of those, counted from 1.
    public internal(set) var damagedPages: [Int64] = []
    /// Other faults: in a journal or the WAL, or in SQLite's own structures.
    public internal(set) var problems: [String] = []
    /// False for a format that cannot detect a changed page, which is SQLCipher's without an HMAC.
    public internal(set) var pagesAreAuthenticated: Bool = true

    /// Whether nothing is wrong.
    public var isIntact: Bool { damagedPageCount == 0 && problems.isEmpty }

    fileprivate mutating func addDamage(_ pages: Range<Int64>) {
        damagedPages += pages.prefix(100 - damagedPages.count)
        damagedPageCount += pages.upperBound - pages.lowerBound
    }
}

extension DatabaseFile {
    /// Authenticates every page, and if all are good, runs SQLite's integrity check. Writers wait for it, except in WAL mode.
    ///
    /// Damage is in the result. A wrong key, and anything else that prevents looking, is thrown.
    public func verify(progress: ProgressHandler? = nil) throws -> DatabaseReport {
        try verify(job: Job(progress: progress))
    }

    /// Verifies off the cooperative pool. Cancelling the task throws `cancelled`.
    public func verify(progress: ProgressHandler? = nil) async throws -> DatabaseReport {
        try await Job.run(progress: progress) { try verify(job: $0) }
    }

    package func verify(job: Job) throws -> DatabaseReport {
        let connection = try Connection(path: path, keys: keys, options: options)
        guard let size = try connection.rawMainFile?.size(), size > 0 else { throw isEmpty }
        try job.begin(total: size)
        var report = DatabaseReport()
        let opening = try damageIn {
            try options.configure?(connection.handle)
            // Recovers from a crash, authenticates the WAL by copying it in, and takes a lock for what follows.
            try connection.execute("PRAGMA schema_version")
            if connection.mainFile?.wal != nil { try connection.checkpointIfWritable() }
            try connection.execute("BEGIN; PRAGMA schema_version")
        }
        if let file = connection.mainFile { try checkPages(of: file, job: job, into: &report) }
        if let opening, report.damagedPages.isEmpty { report.problems.append(opening) }
        if report.isIntact {
            let failure = try damageIn {
                report.problems = try connection.running(job) { try connection.integrityProblems() }
            }
            if let failure { report.problems.append(failure) }
        }
        try job.end()
        return report
    }

    private func checkPages(of file: MainFile, job: Job, into report: inout DatabaseReport) throws {
        guard let codec = file.codec else { throw isEmpty }
        let (page, size) = (ByteBuffer(count: codec.pageSize), Int64(codec.pageSize))
        report.pageCount = (try file.size() + size - 1) / size
        report.pagesAreAuthenticated = codec.format.sqlCipherSettings?.usesHMAC ?? true
        var expectedCount: Int64 = 0
        for number in stride(from: 1, through: report.pageCount, by: 1)
        where number != SQLiteHeader.lockPage(pageSize: codec.pageSize) {
            // Another connection's checkpoint may be writing the page, so one bad look proves nothing.
            let isGood = try (0..<(file.wal == nil ? 1 : 5)).contains { attempt in
                if attempt > 0 {
                    file.handle(.locksChanged)
                    Thread.sleep(forTimeInterval: report.isIntact ? 0.002 : 0)
                }
                let read = { try file.read(into: page, at: (number - 1) * size) }
                return try damageIn { try file.lease?.permitting(read) ?? read() } == nil
            }
            // Or it may have shortened the file.
            if try !isGood && file.size() <= (number - 1) * size { break }
            // A checkpoint that a reader held up leaves gaps for the pages that are still in the WAL.
            let isGap =
                try !isGood && file.wal?.size() ?? 0 > 0
                && file.raw.bytes(at: (number - 1) * size, count: page.count).isAllZero
            if !isGood, !isGap { report.addDamage(number..<number + 1) }
            // The header knows of pages that were cut off, unless they are still in a WAL.
            if number == 1, isGood, try file.wal?.size() ?? 0 == 0 {
                expectedCount = SQLiteHeader(page)?.pageCount ?? 0
            }
            try job.advance(toFraction: 0.5 * Double(number) / Double(report.pageCount))
        }
        if expectedCount > report.pageCount { report.addDamage(report.pageCount + 1..<expectedCount + 1) }
    }

    /// The message of the damage that `body` ran into, if any.
    private func damageIn(_ body: () throws -> Void) throws -> String? {
        do {
            try body()
            return nil
        } catch let error as AtRestError where error.code == .damaged {
            return error.message
        }
    }
}

extension Connection {
    func integrityProblems() throws -> [String] {
        let lines = try column("PRAGMA integrity_check").compactMap(String.init(sqlValue:))
        return lines == ["ok"] ? [] : lines.flatMap { $0.split(separator: "\n").map(String.init) }
    }

    fileprivate func checkpointIfWritable() throws {
        if !isReadOnly { try execute("PRAGMA wal_checkpoint(PASSIVE)") }
    }
}
