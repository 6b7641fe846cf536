/// What `Vault.doctor(at:using:limits:progress:)` found.
public struct VaultDiagnosis: Sendable {
    /// Whether one of the vault's protectors can be used here.
    public struct ProtectorStatus: Sendable {
        /// The protector, as the vault lists it.
        public let info: ProtectorInfo
        /// Whether one of the protectors that were given has opened the vault through it.
        public internal(set) var isUsable: Bool = false
        /// Why it did not open the vault. It is nil when it did, and when nothing that was given could be tried on it.
        public internal(set) var failure: AtRestError?
    }

    /// The ways to open the vault. It is empty when both copies of that list are lost.
    public internal(set) var protectors: [ProtectorStatus] = []
    /// Why none of the protectors that were given opened the vault. It is nil when one did, or none was given.
    public internal(set) var openingFailure: AtRestError?
    /// Whether the vault was opened, and so everything was authenticated.
    ///
    /// Otherwise only the key files were checked, and whether the catalog and the databases have lost a whole block.
    public internal(set) var wasOpened: Bool = false
    /// What is damaged, and what to do about it.
    public internal(set) var report = VaultReport()
}
