/// What `Vault.verify(progress:)` found.
public struct VaultReport: Sendable {
    /// Something that is damaged or missing.
    public struct Problem: Hashable, Sendable {
        /// What it is, such as `file "talk.mp4"`.
        public let item: String
        /// What is wrong with it.
        public let message: String
    }

    /// All that is damaged or missing.
    public internal(set) var problems: [Problem] = []
    /// Paths in the vault's folder that hold none of its data: unfinished writes, and foreign files, which are left alone.
    public internal(set) var leftovers: [String] = []

    /// Paths in the vault's folder that are in the clear: claimed downloads until they are drained, and lent copies.
    public internal(set) var plaintext: [String] = []

    /// What is not yet under the current key, as `Vault.unfinishedReencryption()` lists it. That is not damage.
    public internal(set) var unfinishedReencryption: [String] = []

    /// What SQLite could not check in a database, as ``DatabaseReport/unchecked`` has it. That is not damage.
    public internal(set) var unchecked: [Problem] = []

    /// Whether everything that the vault should hold is there and authentic.
    public var isIntact: Bool { problems.isEmpty }
}
