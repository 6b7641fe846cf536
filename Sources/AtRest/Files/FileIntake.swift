import Foundation

/// Files that a migration adds in one commit. None replaces a file, and only those that were accepted appear.
package final class FileIntake {
    private let files: FileCommit
    private let stores: FileStores
    private var accepted: [String: ImportRecord] = [:]

    private init(_ files: FileCommit, stores: FileStores) {
        self.stores = stores
        self.files = files
    }

    /// Commits what `body` accepts, and returns the names that were still free. The names are in NFC.
    package static func perform(names: [String], into destination: VaultFiles, _ body: (FileIntake) throws -> Void)
        throws
        -> Set<String>
    {
        // The originals may be removed afterwards.
        let kind: FileCommit.Kind = destination.isCache ? .durableCache : .kept
        let files = try FileCommit(names: names, kind: kind, isImport: true, in: destination.stores)
        let intake = FileIntake(files, stores: destination.stores)
        return try files.discardingOnFailure {
            try body(intake)
            return try intake.commit()
        }
    }

    /// Returns a reader of what was written.
    package func write(_ input: ByteInput, at index: Int, modified: Date?, job: Job) throws -> DecryptingReader? {
        try files.write(input, at: index, dated: .given(modified), job: job)
        do {
            return try files.readBack(at: index, job: job)
        } catch let error as AtRestError where error.code == .notFound {
            throw AtRestError(.busy, "another migration has begun the same file", hint: "run it again")
        }
    }

    package func accept(_ name: String, as record: ImportRecord) { accepted[name] = record }

    private func commit() throws -> Set<String> {
        let cached = try accepted.keys.filter(stores.isInIndex)
        var added: Set<String> = []
        try files.commit(saving: { file, tables in
            let name = file.record.name
            guard let record = accepted[name], !cached.contains(name), try !tables.files.contains(.named(name)) else {
                added.remove(name)
                return try tables.pending.bury(file.record.id, isCache: file.record.isCache)
            }
            try tables.files.save(file)
            try tables.importedFiles.set(record, named: name)
            added.insert(name)
        })
        return added
    }
}

extension Vault {
    package func importRecord(for name: String) throws -> ImportRecord? {
        try catalog.readLatest { try $0.importedFiles.record(named: name) }
    }

    package func save(_ record: ImportRecord, for name: String) throws {
        try catalog.write { try $0.importedFiles.set(record, named: name) }
    }

    package func newName(_ name: String) throws -> String { try name.asStoredName(limits: limits) }

    /// A job that stops when the vault is locked or suspended.
    package func supervising(_ job: Job) throws -> Job { try job.supervised(by: lifecycle) }
}
