import Foundation

/// Which date a new file gets.
enum Dating {
    case now
    /// That of the input, if it is a regular file.
    case asInput
    case given(Date?)

    /// Nil for the time of the commit.
    func date(forCopyOf input: FileStatus?) -> Date? {
        switch self {
        case .now: nil
        case .asInput: input?.kind == .file ? input?.modified : nil
        case .given(let date): date
        }
    }
}

/// A file whose bytes are in place, and that is ready for the catalog.
struct NewFile: Sendable {
    static let sampleSize: Int = 4096

    var record: FileRecord
    let size: Int64
    private let type: FileType
    /// Only for a file from the inbox.
    var metadata: [String: String]?
    /// Only for a file that keeps the date of its original.
    var modified: Date?

    /// `sample` is the start of the plaintext.
    init(
        name: String, id: String, isCache: Bool, key: TinkKey, context: Data, stored: (header: Data, size: Int64),
        sample: Data
    ) {
        record = FileRecord(
            name: name, id: id, key: key.serialized.insecureExport(), context: context, header: stored.header,
            storedSize: stored.size, isCache: isCache)
        size = key.plaintextLength(fileSize: stored.size)
        type = FileType(recognizing: sample, fileSize: size)
    }

    /// Authenticates all of a Tink file that someone else wrote, under the first of the keys that fits.
    init(
        verifying path: String, name: String, id: String, isCache: Bool, keys: [TinkKey], hint: String?, context: Data,
        job: Job
    )
        throws
    {
        for (number, key) in keys.enumerated() {
            let file = try OpenFile(path, .read, named: "the encrypted file")
            let header = Data(try file.bytes(at: 0, count: key.headerSize))
            do {
                try Decryptor(key: key, associatedData: context, hint: hint).decrypt(
                    .opened(file), to: .nowhere, range: 0..<Int64.max, job: job)
            } catch let error as AtRestError where error.code == .wrongKey && number + 1 < keys.count {
                continue
            }
            self.init(
                name: name, id: id, isCache: isCache, key: key, context: context, stored: (header, file.status.size),
                sample: try Self.sample(of: path, key: key, context: context))
            return
        }
        throw AtRestError(.keyMissing, "there is no key for the encrypted file")
    }

    static func sample(of path: String, key: TinkKey, context: Data) throws -> Data {
        try Decryptor(key: key, associatedData: context).reader(for: .file(atPath: path)).read(at: 0, count: sampleSize)
    }

    /// The cache does not see such a file, and would destroy it unawares.
    static func requireNoOrdinaryFile(named name: String, in transaction: SQLTransaction) throws {
        guard try transaction.first(Int.self, "SELECT 1 FROM file WHERE name = ? AND lastUse ISNULL", [name]) != nil
        else { return }
        throw AtRestError(
            .alreadyExists, "\(quoted(name)) is not a cache file, so one cannot replace it", hint: "delete it first")
    }

    /// Takes the place of any file of the same name, and returns whether there was one.
    @discardableResult
    func save(in transaction: SQLTransaction) throws -> Bool {
        if record.isCache { try Self.requireNoOrdinaryFile(named: record.name, in: transaction) }
        let (replaced, now) = (try FileRecord.delete(where: "name = ?", [record.name], in: transaction), Date())
        let json = try metadata.flatMap {
            $0.isEmpty ? nil : try JSONValue.object($0.mapValues(JSONValue.string)).encoded()
        }
        try transaction.execute(
            """
            INSERT INTO file(name, id, key, context, header, storedSize, size, type, modified, lastUse, isAuthenticated, metadata)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            """,
            [
                record.name, record.id, record.key, record.context, record.header, record.storedSize, size, type.name,
                modified ?? now,
                record.isCache ? now : nil, metadata == nil, json.map { String(decoding: $0, as: UTF8.self) },
            ])
        return replaced > 0
    }
}
