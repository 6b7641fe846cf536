import Foundation

/// A vault's databases: their records in the catalog, and their files in `databases/`.
final class DatabaseStore: Sendable {
    let folder: VaultFolder
    let catalog: Catalog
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

    /// Those that have been created and are not set aside, in the order of their names.
    func records() throws -> [DatabaseRecord] {
        try catalog.readLatest { try $0.databases.ready() }.filter { $0.retirement == nil }
    }

    func readyRecord(named name: String) throws -> DatabaseRecord? {
        let record = try catalog.readLatest(orRemainsIf: { $0 != nil }, { try $0.databases.record(named: name.inNFC) })
        guard record?.formerRecord == nil else {
            try finishRetirements()
            return try readyRecord(named: name)
        }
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
            throw Self.noSuchDatabase(name)
        }
        let record = try add(name) { record in
            // Someone else may have been quicker.
            guard !record.isReady else { return }
            let file = try makeFile(for: record, options: options, hasBeenCreated: false)
            if try !file.createIfAbsent() { try file.openOrCreate().close() }
        }
        return try file(for: record, options: options)
    }

    /// The same database, for writing copies of it under the same keys.
    func copySource(for record: DatabaseRecord) throws -> DatabaseFile {
        try makeFile(for: record, options: nil, hasBeenCreated: false)
    }

    /// Where a copy of it goes in another folder.
    func copyDestination(for record: DatabaseRecord, in other: VaultFolder) throws -> DatabaseFile {
        let owner = VaultAsOwner(of: .database(record.name), in: other)
        return try keys.databaseFile(
            label: Self.label(of: record), owner: owner, at: other[.databases, record.fileName])
    }

    func importDatabase(_ source: DatabaseFile, named name: String, job: Job) throws {
        try addNew(name, options: nil) { try source.convert(to: $0, job: job) }
    }

    func salvage(_ name: String, as newName: String, options: DatabaseOptions?, job: Job) throws
        -> DatabaseSalvageReport
    {
        let source = try file(named: name, creating: false, options: options)
        var report = DatabaseSalvageReport()
        try addNew(newName, options: options) {
            report = try DatabaseImage(of: source, job: job).salvage(to: $0, job: job)
        }
        return report
    }

    /// Returns the name that its record has now.
    func retire(_ name: String, as retirement: DatabaseRetirement) throws -> String {
        try Flush.combining(in: folder.path) { try retireInSteps(name, as: retirement) }
    }

    private func retireInSteps(_ name: String, as retirement: DatabaseRetirement) throws -> String {
        try keys.lifecycle.admit()
        var id = ""
        let newName = try catalog.delete { tables in
            try DatabaseRetirement.finishAll(in: tables.databases, of: folder)
            // One that is neither ready nor there may be an import that is under way.
            guard let record = try tables.databases.record(named: name.inNFC),
                try record.isReady || Files.status(of: path(of: record)) != nil
            else { throw Self.noSuchDatabase(name) }
            id = record.id
            if retirement == record.retirement { return record.name }
            return try retirement.begin(for: record, in: tables.databases)
        }
        _ = defaultFiles.withValue { $0.removeValue(forKey: id) }
        // The change has happened. Whatever this leaves, the next sweep takes.
        try? finishRetirements()
        return newName
    }

    func finishRetirements() throws {
        try catalog.delete { try DatabaseRetirement.finishAll(in: $0.databases, of: folder) }
    }

    private static func noSuchDatabase(_ name: String) -> AtRestError {
        AtRestError(.notFound, "the vault has no database \(quoted(name))")
    }

    private static func label(of record: DatabaseRecord) -> String { "AtRest vault database " + record.id }

    private func makeFile(for record: DatabaseRecord, options: DatabaseOptions?, hasBeenCreated: Bool) throws
        -> DatabaseFile
    {
        var owner = VaultAsOwner(of: .database(record.name), in: folder)
        owner.hasCreatedDatabase = hasBeenCreated
        owner.isDeleted = { [catalog] in
            (try? catalog.readLatest { try $0.databases.record(named: record.name)?.id != record.id }) ?? false
        }
        return try keys.databaseFile(
            label: Self.label(of: record), owner: owner, at: path(of: record), options: options)
    }

    /// `write` gives the file its name, whole or not at all.
    private func addNew(_ name: String, options: DatabaseOptions?, write: (DatabaseFile) throws -> Void) throws {
        _ = try add(name) { record in
            guard !record.isReady, try Files.status(of: path(of: record)) == nil else {
                throw AtRestError(.alreadyExists, "the vault already has a database \(quoted(name))")
            }
            try write(makeFile(for: record, options: options, hasBeenCreated: false))
        }
    }

    /// The id is committed before any page is written under it, and the record is ready only after `fill`.
    private func add(_ name: String, fill: (DatabaseRecord) throws -> Void) throws -> DatabaseRecord {
        let name = try name.asStoredName(limits: nil)
        guard name.utf8.count <= 200, !name.utf8.contains(UInt8(ascii: "/")), name.utf8.first != UInt8(ascii: ".")
        else {
            throw AtRestError(
                .invalidArgument, "a database's name cannot have a slash, start with a dot, or be over 200 bytes")
        }
        return try Flush.combining(in: folder.path) {
            let record = try catalog.write { try findOrInsert(name, in: $0.databases) }
            try folder.ensure(.databases)
            try fill(record)
            // The file has its name now, and the next call that opens the database finishes this.
            try AtRestError.completingChange {
                try Folders.sync(folder[.databases], as: .barrier)
                try catalog.write { try $0.databases.markReady(record) }
            }
            return record
        }
    }

    private func findOrInsert(_ name: String, in table: DatabaseTable) throws -> DatabaseRecord {
        try DatabaseRetirement.finishAll(in: table, of: folder)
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
