import Foundation

/// A file in a vault, as it is listed.
public struct VaultFileInfo: Hashable, Sendable {
    /// Its name, in NFC.
    public let name: String
    /// The length of its plaintext.
    public let size: Int64
    /// What its content's signature says.
    public let type: FileType
    /// When it was written. A file that was imported or migrated has its original's date.
    public let modificationDate: Date
    /// Whether it can be evicted.
    public let isCache: Bool
    /// False for a file from the inbox, which anyone who can write the vault's folder could have put there.
    public let isAuthenticated: Bool
    /// What came with it through the inbox.
    public let metadata: [String: String]

    static let columns: String = "name, size, type, modified, lastUse NOT NULL, isAuthenticated, metadata"

    init(_ row: SQLRow) throws {
        (name, size, modificationDate) = (try row.value(at: 0), try row.value(at: 1), try row.value(at: 3))
        type = FileType(name: try row.value(at: 2))
        (isCache, isAuthenticated) = (try row.value(at: 4), try row.value(at: 5))
        let json = try row.value(at: 6, as: String?.self)
        guard let metadata = json.map({ JSONValue(parsing: Data($0.utf8))?.strings }) ?? [:] else {
            throw AtRestError(.damaged, "the metadata of \(quoted(name)) is malformed")
        }
        self.metadata = metadata
    }
}
