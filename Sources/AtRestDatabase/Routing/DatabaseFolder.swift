import AtRestCore
import Foundation

/// A folder, and the keys of all the databases in it. Making one touches nothing.
package struct DatabaseFolder: Sendable {
    /// With no link in it.
    package let path: String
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

    package func databases(search: FoundDatabase.Search = .thorough) throws -> [FoundDatabase] {
        try FoundDatabase.all(in: path, search: search).filter { !$0.isDraft }
    }

    /// Whether it has encrypted databases that open with its keys. Nil when it has none at all.
    package func hasOwnDatabases() throws -> Bool? {
        var answer: Bool?
        for database in try databases(search: .quick) where database.isEncrypted {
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
            hint: "check the key; otherwise move them elsewhere, or delete them if their vault has been destroyed")
    }

    /// Before a decryption, which would otherwise stop half way, or leave a database that nothing looks after.
    func requireKeyOfEach() throws {
        for database in try databases() where database.isEncrypted {
            do {
                _ = try file(at: database.path).format()
            } catch let error as AtRestError where error.code == .wrongKey || error.code == .keyMissing {
                throw error.advising("check the key, or move that database out of the folder first")
            }
        }
    }

    /// Encrypts every plain database that it can, and throws the first failure.
    func encryptAll(job: Job) throws {
        let found = try FoundDatabase.all(in: path, search: .quick)
        // Those of a decryption that was cut short are plaintext.
        for draft in found where draft.isDraft && mayConvert {
            try excludingOtherConversions(beside: draft.path, job: job) {
                for suffix in Replacement.sideFiles + [""] { try Files.remove(draft.path + suffix) }
            }
        }
        try convert(found.filter { $0.isPlain && !$0.isDraft }, job: job, by: encrypt)
    }

    /// Decrypts every database that it can, and throws the first failure.
    func decryptAll(job: Job) throws {
        try convert(try databases().filter { !$0.isPlain }, job: job) { path, job in
            try excludingOtherConversions(beside: path, job: job) {
                guard try FoundDatabase(at: path)?.isPlain == false else { return }
                try rewrite(file(at: path), as: plainFile(at: path), job: job)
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
            guard try FoundDatabase(at: path)?.isPlain == true else { return }
            try requireClosed(path, job: job)
            try rewrite(plainFile(at: path), as: file(at: path), job: job)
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

    /// Names the file in an error that comes from its schema.
    private func rewrite(_ source: DatabaseFile, as destination: DatabaseFile, job: Job) throws {
        do {
            try source.convert(to: destination, job: job)
        } catch let error as AtRestError where error.code == .invalidArgument && error.underlyingError is SQLiteError {
            throw AtRestError(
                .invalidArgument, "cannot convert \(source.name): \(error.message)",
                hint: "register the functions and modules that its schema uses in DatabaseOptions.configure")
        }
    }

    /// A conversion cannot see an idle connection, which would then take the file for no database, and perhaps delete it.
    private func requireClosed(_ path: String, job: Job) throws {
        guard let file = try Files.status(of: path) else { return }
        // Another thread may be just finding out that it is plain.
        let deadline = ContinuousClock.now + min(options.busyTimeout, .seconds(1))
        while ParkedDescriptors.isInUse(file) {
            guard .now < deadline else {
                throw AtRestError(
                    .busy, "\(quoted(path)) is open, so it cannot be converted",
                    hint: "call encryptDatabases(in:) before anything opens a database there")
            }
            try job.checkCancellation()
            Thread.sleep(forTimeInterval: 0.002)
        }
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
