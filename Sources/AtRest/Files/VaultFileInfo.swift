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
}
