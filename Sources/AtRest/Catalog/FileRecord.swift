import Foundation

/// One Tink stream in `files/` or `cache/`. A file has more than one only after it has been appended to.
struct FilePart: Sendable {
    /// Its name in that folder.
    let id: String
    /// A serialized Tink key.
    let key: Data
    let context: Data
    /// With the size, this tells it from any other under the same key, which adopted files can share.
    let header: Data
    let storedSize: Int64
    /// Where its plaintext lies in the file's.
    var range: Range<Int64>

    func tinkKey() throws -> TinkKey { try Self.tinkKey(key) }

    static func tinkKey(_ serialized: Data) throws -> TinkKey {
        // The limit was applied when the file came in.
        var limits = Limits()
        limits.tinkSegmentBytes = .max
        return try TinkKey(serialized: serialized, named: "its key", limits: limits)
    }
}

/// What it takes to read a file.
struct FileRecord: Sendable {
    var name: String
    let isCache: Bool
    /// Of the plaintext.
    let size: Int64
    /// In order, and never empty.
    var parts: [FilePart]

    /// It stays the same for as long as the file is only appended to, unless its first part is merged with another.
    var id: String { parts[0].id }
    /// Every change of the content changes it.
    var version: String { parts[parts.count - 1].id }
}

/// A file whose bytes are in place, with all that its row needs.
struct NewFile: Sendable {
    var record: FileRecord
    let type: FileType
    /// Only for a file from the inbox.
    var metadata: [String: String]?
    /// Only for a file that keeps the date of its original.
    var modified: Date?
}

/// As little as a job over all files needs to keep of each.
struct FileOutline {
    let name: String
    let size: Int64
    let modified: Date
    let isCache: Bool
}

/// A value from a file's row, with what it takes to see whether a cache file is still there.
struct Listed<Value> {
    let value: Value
    let name: String
    /// Nil for a file that is kept.
    let cacheID: String?
}
