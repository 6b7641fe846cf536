import Foundation

/// What a vault remembers of a file that a migration brought in, so that a rerun can tell what has been done.
package struct ImportRecord: Equatable, Sendable {
    /// The end of the original's path.
    package let origin: String
    /// Changes with the original, and with the key that it is read under.
    package let stamp: Data

    package init(origin: String, stamp: Data) {
        (self.origin, self.stamp) = (origin, stamp)
    }

    fileprivate func save(for name: String, in transaction: SQLTransaction) throws {
        try transaction.execute(
            "INSERT OR REPLACE INTO importedFile(name, origin, stamp) VALUES (?, ?, ?)", [name, origin, stamp])
    }
}

/// Files that a migration adds in one commit. None replaces a file, and only those that were accepted appear.
package final class FileIntake {
    private let files: FileCommit
    private var accepted: [String: ImportRecord] = [:]

    /// The names are in NFC.
    package init(names: [String], into destination: VaultFiles) throws {
        files = try FileCommit(names: names, isCache: destination.isCache, isImport: true, in: destination.state)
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

    /// Returns the names that were still free.
    package func commit() throws -> Set<String> {
        var added: Set<String> = []
        try files.commit { file, transaction in
            let name = file.record.name
            guard let record = accepted[name],
                try transaction.first(Int.self, "SELECT 1 FROM file WHERE name = ?", [name]) == nil
            else { return false }
            try record.save(for: name, in: transaction)
            return added.insert(name).inserted
        }
        return added
    }
}

extension Vault {
    package func importRecord(for name: String) throws -> ImportRecord? {
        try state.rows("SELECT origin, stamp FROM importedFile WHERE name = ?", [name]).first.map {
            ImportRecord(origin: try $0.value(at: 0), stamp: try $0.value(at: 1))
        }
    }

    package func save(_ record: ImportRecord, for name: String) throws {
        try state.write { try record.save(for: name, in: $0) }
    }

    package func newName(_ name: String) throws -> String { try state.storedName(name, isNew: true) }

    /// A job that stops when the vault is locked or suspended.
    package func guarding(_ job: Job) throws -> Job { try job.passing(state.gate) }
}
