import Foundation

/// A file in a vault, as it is listed.
public struct VaultFileInfo: Hashable, Sendable {
    /// Its name, in NFC.
    public let name: String
    /// The length of its plaintext.
    public let size: Int64
    /// What its content's signature says.
    public let type: FileType
    /// When it was written.
    public let modified: Date

    static let columns: String = "name, size, type, modified"

    init(_ row: SQLRow) throws {
        (name, size, modified) = (try row.value(at: 0), try row.value(at: 1), try row.value(at: 3))
        type = FileType(name: try row.value(at: 2))
    }
}

/// A row of the catalog.
struct FileRecord: Decodable, Sendable {
    let name: String
    /// The name in `files/`.
    let id: String
    /// A serialized Tink key.
    let key: Data
    let context: Data
    /// With the size, this tells the file from any other under the same key, which adopted files can share.
    let header: Data
    let storedSize: Int64
    let size: Int64
    let type: String
    var modified: Date = Date()

    static func find(_ name: String, in state: VaultState) throws -> FileRecord? {
        try state.read { try $0.first(FileRecord.self, "SELECT * FROM file WHERE name = ?", [name]) }
    }

    static func noSuchFile(_ name: String) -> AtRestError {
        AtRestError(.notFound, "the vault has no file \(quoted(name))")
    }

    /// Takes the place of any file of the same name, whose bytes are marked for the sweep.
    func save(in transaction: SQLTransaction) throws -> Bool {
        let replaces = try Self.delete(name, in: transaction)
        try transaction.execute(
            "INSERT INTO file(name, id, key, context, header, storedSize, size, type, modified) VALUES (?,?,?,?,?,?,?,?,?)",
            [name, id, key, context, header, storedSize, size, type, modified])
        return replaces
    }

    /// Returns whether there was such a file. Its key is gone with the commit, and its bytes with the sweep.
    static func delete(_ name: String, in transaction: SQLTransaction) throws -> Bool {
        let mark = "INSERT INTO pending(id, since, isDeleted) SELECT id, 0, 1 FROM file WHERE name = ?"
        return try transaction.execute(mark, [name]) > 0
            && transaction.execute("DELETE FROM file WHERE name = ?", [name]) > 0
    }

    /// Nil when the file has been replaced or deleted since this record was read.
    func openIfCurrent(in state: VaultState) throws -> OpenFile? {
        let file: OpenFile
        do {
            file = try OpenFile(state.folder[.files, id], .read, named: quoted(name))
        } catch let error as AtRestError where error.code == .notFound {
            guard try Self.find(name, in: state)?.id == id else { return nil }
            throw damage("its data is missing from files/")
        }
        guard file.status.kind == .file, file.status.size == storedSize,
            try Data(file.bytes(at: 0, count: header.count)) == header
        else {
            throw damage("it has been cut, changed or swapped for another")
        }
        return file
    }

    /// The key is known to be right here, so a failure to open is damage.
    func decrypting<Result>(_ body: (Decryptor) throws -> Result) throws -> Result {
        // The limit was applied when the file came in.
        var limits = Limits()
        limits.tinkSegmentBytes = .max
        do {
            return try body(
                Decryptor(key: TinkKey(serialized: key, named: "its key", limits: limits), associatedData: context))
        } catch let error as AtRestError where error.code == .wrongKey {
            throw damage("its first segment is not authentic")
        }
    }

    private func damage(_ cause: String) -> AtRestError {
        AtRestError(.damaged, "the file \(quoted(name)) is damaged: \(cause)")
    }
}
