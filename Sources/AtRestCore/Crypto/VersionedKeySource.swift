/// Keys that are replaced over time. New data is written under the current one, and old ones stay for reading.
///
/// It is called from any thread, and while SQLite holds locks, so it must not use the database that it serves.
public protocol VersionedKeySource: Sendable {
    /// The version to write under.
    func currentVersion() throws -> UInt32
    /// At least 32 random bytes, or nil when there is no such version. Throw when you cannot tell, as when locked.
    func key(version: UInt32) throws -> SecretBytes?
}
