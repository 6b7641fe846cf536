import Foundation

/// What it takes to read a file.
struct FileRecord: Sendable {
    var name: String
    /// The name in `files/` or `cache/`.
    let id: String
    /// A serialized Tink key.
    let key: Data
    let context: Data
    /// With the size, this tells the file from any other under the same key, which adopted files can share.
    let header: Data
    let storedSize: Int64
    let isCache: Bool
}

/// A file whose bytes are in place, with all that its row needs.
struct NewFile: Sendable {
    var record: FileRecord
    /// Of the plaintext.
    let size: Int64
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
}

/// A value from a file's row, with what it takes to see whether a cache file is still there.
struct Listed<Value> {
    let value: Value
    let name: String
    /// Nil for a file that is kept.
    let cacheID: String?
}
