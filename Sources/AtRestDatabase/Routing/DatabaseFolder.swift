import AtRestCore
import Foundation

/// A folder, and the keys of all the databases in it. Making one touches nothing.
package struct DatabaseFolder: Sendable {
    /// With no link in it.
    package let path: String
    /// Folders below it that have keys or a record of their own.
    package var innerFolders: [String] = []
    /// False in a process that cannot afford it.
    package var mayConvert: Bool = true
    let keys: KeyContext
    private let options: DatabaseOptions

    package init(atRealPath path: String, key: DatabaseKey, options: DatabaseOptions) throws {
        guard options.format?.sqlCipherSettings == nil else {
            throw AtRestError(
                .invalidArgument,
                "a folder's databases are in the native format, since their owners look for SQLite's header")
        }
        var options = options
        options.format = .native
        self.path = path
        self.options = options
        keys = try KeyContext(key: key, options: options, path: path, isRouted: true)
        try keys.chooser.validateForNewDatabase()
    }

    /// The database at any path, under the folder's keys.
    package func file(at path: String) -> DatabaseFile { DatabaseFile(path: path, keys: keys, options: options) }

    package func databases() throws -> [FoundDatabase] { try list(wholePagesOnly: false).filter { !$0.isDraft } }

    /// Whether it has encrypted databases that open with its keys. Nil when it has none at all.
    package func hasOwnDatabases() throws -> Bool? {
        var answer: Bool?
        for database in try list(wholePagesOnly: true) where database.isEncrypted && !database.isDraft {
            do {
                _ = try file(at: database.path).format()
                return true
            } catch let error as AtRestError where error.code == .wrongKey {
                answer = false
            } catch let error as AtRestError where error.isDamage || error.code == .notFound {
                continue
            }
        }
        return answer
    }

    /// New databases must not get a key that the old ones lack, as after a passphrase was mistyped.
    package func requireRightKey() throws {
        guard try hasOwnDatabases() == false else { return }
        throw AtRestError(
            .wrongKey, "the databases in \(quoted(path)) are under another key",
            hint: "if they are left from a vault that has been destroyed, delete them")
    }

    func plainDatabases() throws -> [FoundDatabase] {
        try list(wholePagesOnly: true).filter { $0.isPlain && !$0.isDraft }
    }

    /// Encrypts every plain database that it can, and throws the first failure.
    func encryptAll(job: Job) throws {
        let plain = try list(wholePagesOnly: true).filter(\.isPlain)
        // A decryption that was killed has left these.
        for draft in plain where draft.isDraft && mayConvert {
            try excludingOtherConversions(beside: draft.path, job: job) {
                for suffix in Replacement.sideFiles + [""] { try Files.remove(draft.path + suffix) }
            }
        }
        try convert(plain.filter { !$0.isDraft }, job: job, by: encrypt)
    }

    /// Decrypts every database that it can, and throws the first failure.
    func decryptAll(job: Job) throws {
        try convert(try databases().filter { !$0.isPlain }, job: job) { path, job in
            try excludingOtherConversions(beside: path, job: job) {
                guard try FoundDatabase(at: path, named: "")?.isPlain == false else { return }
                try file(at: path).convert(to: plainFile(at: path), job: job)
            }
        }
    }

    /// It does nothing when someone else has been quicker.
    func encrypt(at path: String, job: Job) throws {
        guard mayConvert else {
            throw AtRestError(
                .notEncrypted,
                "\(quoted(path)) is still a plain database, and a vault that is opened lightly converts nothing",
                hint: "open the app first")
        }
        try excludingOtherConversions(beside: path, job: job) {
            guard try FoundDatabase(at: path, named: "")?.isPlain == true else { return }
            try plainFile(at: path).convert(to: file(at: path), job: job)
        }
    }

    package func plainFile(at path: String) -> DatabaseFile { .plain(atPath: path, options: options) }

    /// Runs `body` under a lock on the file's folder. Two conversions of one file would each make the other fail.
    package func excludingOtherConversions(beside path: String, job: Job, _ body: () throws -> Void) throws {
        let isDone = Locked(false)
        defer { isDone.withValue { $0 = true } }
        if let supervisor = options.supervisor {
            _ = try job.supervised(by: supervisor)
            supervisor.register(isDone) { flag, _ in flag.withValue { $0 } }
        }
        let parent = try OpenFile(FilePaths.folder(of: path), .folder)
        defer { try? parent.close() }
        let deadline = ContinuousClock.now + min(options.busyTimeout, .seconds(Int32.max))
        var wait = Wait(for: nil, supervisor: options.supervisor)
        while try !parent.tryLock() {
            guard .now < deadline else { throw AtRestError(.busy, "someone else is converting \(quoted(path))") }
            wait.goOn()
            try job.checkCancellation()
            Thread.sleep(forTimeInterval: 0.002)
        }
        try body()
    }

    private func list(wholePagesOnly: Bool) throws -> [FoundDatabase] {
        try FoundDatabase.all(in: path, skipping: innerFolders + Routes.paths, wholePagesOnly: wholePagesOnly)
    }

    private func convert(_ databases: [FoundDatabase], job: Job, by step: (String, Job) throws -> Void) throws {
        let total = databases.map(\.size).reduce(0, +)
        try job.begin(total: total)
        var done: Int64 = 0
        var failures: [AtRestError] = []
        for database in databases {
            let report: ProgressHandler = { [done] part in
                let fraction = part.fractionCompleted ?? 0
                try job.advance(toFraction: (Double(done) + fraction * Double(database.size)) / Double(total))
            }
            do {
                try step(database.path, Job(progress: report, parent: job))
            } catch let error as AtRestError where error.code != .cancelled {
                failures.append(error)
            }
            done += database.size
        }
        if let first = failures.first { throw first }
        try job.end()
    }
}
