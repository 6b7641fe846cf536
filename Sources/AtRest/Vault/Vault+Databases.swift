import Foundation

struct DatabaseRecord: Decodable {
    let name: String
    let id: String
    /// Set once the file is durable. From then on, a missing or empty one is damage.
    let isReady: Bool

    var fileName: String { name + ".db" }
}

extension Vault {
    /// Opens a database, creating it the first time. Its name is that of its file, and so is not secret.
    ///
    /// Without `options`, it waits up to two minutes for a lock, which is what a rotation can hold.
    public func database(named name: String, options: DatabaseOptions? = nil) throws -> EncryptedDatabase {
        let isNew = try record(named: name)?.isReady != true
        let file = try databaseFile(named: name, options: options)
        return try isNew ? AtRestError.completingChange(file.open) : file.open()
    }

    /// A database's file: for its `uri()`, or to verify it or convert it to a copy.
    ///
    /// The database exists when this returns. If its file is ever lost, opening it throws `damaged`, and makes no new one.
    public func databaseFile(named name: String, creating: Bool = true, options: DatabaseOptions? = nil) throws
        -> DatabaseFile
    {
        let ready = try record(named: name).flatMap { $0.isReady ? $0 : nil }
        guard ready != nil || (creating && !state.isLight && options?.isReadOnly != true) else {
            throw AtRestError(.notFound, "the vault has no database \(quoted(name))")
        }
        let record =
            try ready
            ?? add(name) { if !$0.isReady { try state.file(for: $0, options: options).openOrCreate().close() } }
        return try state.databaseFiles.withValue { files in
            let file =
                try (options == nil ? files[record.id] : nil)
                ?? state.file(for: record, options: options, isKnownToExist: true)
            if options == nil { files[record.id] = file }
            return file
        }
    }

    /// Copies a plain, native or SQLCipher database in, under a name that is not taken. The source is left as it is.
    public func importDatabase(_ source: DatabaseFile, named name: String, progress: ProgressHandler? = nil) throws {
        try importDatabase(source, named: name, job: Job(progress: progress))
    }

    /// Imports off the cooperative pool. After a cancellation the name is still free.
    public func importDatabase(_ source: DatabaseFile, named name: String, progress: ProgressHandler? = nil)
        async throws
    {
        try await Job.run(progress: progress) { try self.importDatabase(source, named: name, job: $0) }
    }

    /// The names of the vault's databases.
    public func databaseNames() throws -> [String] {
        try state.read { try $0.all(String.self, "SELECT name FROM database WHERE isReady") }
    }

    private func importDatabase(_ source: DatabaseFile, named name: String, job: Job) throws {
        let taken = AtRestError(.alreadyExists, "the vault already has a database \(quoted(name))")
        _ = try add(name) { record in
            guard !record.isReady, try Files.status(of: state.path(of: record)) == nil else { throw taken }
            try source.convert(to: state.file(for: record, options: nil), job: job)
        }
    }

    private func record(named name: String) throws -> DatabaseRecord? {
        try state.read { try $0.first(DatabaseRecord.self, "SELECT * FROM database WHERE name = ?", [name.inNFC]) }
    }

    /// The id is committed before any page is written under it, and the record is ready only after `fill`.
    private func add(_ name: String, fill: (DatabaseRecord) throws -> Void) throws -> DatabaseRecord {
        let name = try state.storedName(name)
        guard name.utf8.count <= 200, !name.utf8.contains(UInt8(ascii: "/")), name.utf8.first != UInt8(ascii: ".")
        else {
            throw AtRestError(
                .invalidArgument, "a database's name cannot have a slash, start with a dot, or be over 200 bytes")
        }
        let record = try state.write { transaction in
            let all = try transaction.all(DatabaseRecord.self, "SELECT * FROM database")
            if let existing = all.first(where: { $0.name == name }) { return existing }
            let new = DatabaseRecord(name: name, id: try Crypto.randomData(count: 16).hexDigits, isReady: false)
            guard !all.contains(where: { $0.isReady && $0.name.lowercased() == name.lowercased() }),
                try Files.status(of: state.path(of: new)) == nil
            else {
                throw AtRestError(
                    .alreadyExists,
                    "\(quoted(new.fileName)) is taken, by a file that the catalog does not know or by a name in another case"
                )
            }
            try transaction.execute("INSERT INTO database(name, id, isReady) VALUES (?, ?, 0)", [name, new.id])
            return new
        }
        try state.folder.ensure(.databases)
        try fill(record)
        // The file has its name now, and the next call that opens the database finishes this.
        try AtRestError.completingChange {
            try Folders.sync(state.folder[.databases])
            try state.write { try $0.execute("UPDATE database SET isReady = 1 WHERE name = ?", [name]) }
        }
        return record
    }
}

extension VaultState {
    func path(of record: DatabaseRecord) -> String { folder[.databases, record.fileName] }

    func file(for record: DatabaseRecord, options: DatabaseOptions?, isKnownToExist: Bool = false) throws
        -> DatabaseFile
    {
        try Self.databaseFile(
            at: path(of: record), keys: keys, label: "AtRest vault database " + record.id, options: options,
            isKnownToExist: isKnownToExist)
    }
}
