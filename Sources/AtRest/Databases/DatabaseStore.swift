import Foundation

/// A vault's databases: their records in the catalog, and their files in `databases/`.
final class DatabaseStore: Sendable {
    let folder: VaultFolder
    private let catalog: Catalog
    private let keys: VaultKeys
    private let mayCreate: Bool
    /// By id, those with the default options. They are kept, so that a URI works for as long as the vault does.
    private let defaultFiles = Locked<[String: DatabaseFile]>([:])

    init(folder: VaultFolder, catalog: Catalog, keys: VaultKeys, mayCreate: Bool) {
        self.folder = folder
        self.catalog = catalog
        self.keys = keys
        self.mayCreate = mayCreate
    }

    /// Those that have been created, in the order of their names.
    func records() throws -> [DatabaseRecord] { try catalog.readLatest { try $0.databases.ready() } }

    func readyRecord(named name: String) throws -> DatabaseRecord? {
        let record = try catalog.readLatest { try $0.databases.record(named: name.inNFC) }
        return record?.isReady == true ? record : nil
    }

    func path(of record: DatabaseRecord) -> String { folder[.databases, record.fileName] }

    /// For a database that has been created.
    func file(for record: DatabaseRecord, options: DatabaseOptions? = nil) throws -> DatabaseFile {
        guard options == nil else { return try makeFile(for: record, options: options, hasBeenCreated: true) }
        return try defaultFiles.withValue { files in
            let file = try files[record.id] ?? makeFile(for: record, options: nil, hasBeenCreated: true)
            files[record.id] = file
            return file
        }
    }

    func file(named name: String, creating: Bool, options: DatabaseOptions?) throws -> DatabaseFile {
        if let record = try readyRecord(named: name) { return try file(for: record, options: options) }
        guard creating, mayCreate, options?.isReadOnly != true else {
            throw AtRestError(.notFound, "the vault has no database \(quoted(name))")
        }
        let record = try add(name) { record in
            // Someone else may have been quicker.
            guard !record.isReady else { return }
            try makeFile(for: record, options: options, hasBeenCreated: false).openOrCreate().close()
        }
        return try file(for: record, options: options)
    }

    /// Writes one consistent state of a database to a new file, under the same keys.
    func copy(_ record: DatabaseRecord, to path: String, job: Job) throws {
        try makeFile(for: record, options: nil, hasBeenCreated: false).copyPages(to: path, job: job)
    }

    func importDatabase(_ source: DatabaseFile, named name: String, job: Job) throws {
        _ = try add(name) { record in
            guard !record.isReady, try Files.status(of: path(of: record)) == nil else {
                throw AtRestError(.alreadyExists, "the vault already has a database \(quoted(name))")
            }
            try source.convert(to: makeFile(for: record, options: nil, hasBeenCreated: false), job: job)
        }
    }

    private func makeFile(for record: DatabaseRecord, options: DatabaseOptions?, hasBeenCreated: Bool) throws
        -> DatabaseFile
    {
        try keys.databaseFile(
            at: path(of: record), label: "AtRest vault database " + record.id, options: options,
            hasBeenCreated: hasBeenCreated)
    }

    /// The id is committed before any page is written under it, and the record is ready only after `fill`.
    private func add(_ name: String, fill: (DatabaseRecord) throws -> Void) throws -> DatabaseRecord {
        let name = try name.asStoredName(limits: nil)
        guard name.utf8.count <= 200, !name.utf8.contains(UInt8(ascii: "/")), name.utf8.first != UInt8(ascii: ".")
        else {
            throw AtRestError(
                .invalidArgument, "a database's name cannot have a slash, start with a dot, or be over 200 bytes")
        }
        let record = try catalog.write { try findOrInsert(name, in: $0.databases) }
        try folder.ensure(.databases)
        try fill(record)
        // The file has its name now, and the next call that opens the database finishes this.
        try AtRestError.completingChange {
            try Folders.sync(folder[.databases])
            try catalog.write { try $0.databases.markReady(named: name) }
        }
        return record
    }

    private func findOrInsert(_ name: String, in table: DatabaseTable) throws -> DatabaseRecord {
        let all = try table.all()
        if let existing = all.first(where: { $0.name == name }) { return existing }
        let new = DatabaseRecord(name: name, id: try Crypto.randomData(count: 16).hexDigits, isReady: false)
        let isTakenInAnotherCase = all.contains { $0.isReady && $0.name.lowercased() == name.lowercased() }
        guard !isTakenInAnotherCase, try Files.status(of: path(of: new)) == nil else {
            throw AtRestError(
                .alreadyExists,
                "\(quoted(new.fileName)) is taken, by a file that the catalog does not know or by a name in another case"
            )
        }
        try table.insert(new)
        return new
    }
}
