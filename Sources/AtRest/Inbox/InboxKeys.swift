/// The inbox's identities, one for each root key, and the copies of its recipient in secret stores.
final class InboxKeys: Sendable {
    private let keys: VaultKeys
    /// By kind, the stores that the app has put the recipient in.
    private let stores = Locked<[String: any SecretStore]>([:])

    init(_ keys: VaultKeys) {
        self.keys = keys
    }

    func recipient() throws -> AgeRecipient { try identity(version: source.currentVersion()).recipient }

    /// Newest first, as the keyring on disk has them now.
    func versions() throws -> [UInt32] { try keys.current().keyring.rootKeys.keys.sorted(by: >) }

    func identity(version: UInt32) throws -> AgeIdentity {
        guard let key = try source.key(version: version) else { throw AtRestError(.keyMissing, "the inbox has no key") }
        return try AgeIdentity(privateKey: key)
    }

    func keepRecipient(in store: any SecretStore) throws {
        let store = CheckedStore(store)
        stores.withValue { $0[store.kind] = store }
        let text = Self.text(of: try recipient())
        if try store.secret(named: itemName) != text { try store.setSecret(text, named: itemName) }
    }

    /// Replaces the recipient in each store that is known to have one, so that a removed protector cannot read new drops.
    func updateStoredRecipients() throws {
        let text = Self.text(of: try recipient())
        let known = stores.withValue { Array($0.values) } + keys.stores
        for store in known.map({ CheckedStore($0.withoutPrompts()) }) {
            guard let stored = try store.secret(named: itemName), stored != text else { continue }
            // A copy of the vault shares the item, and may have put a recipient of its own there.
            let isOurs = try source.liveVersions().contains {
                try Self.text(of: identity(version: $0).recipient) == stored
            }
            if isOurs { try store.setSecret(text, named: itemName) }
        }
    }

    private var source: any VersionedKeySource { keys.source(label: "AtRest vault inbox") }
    private var itemName: String { keys.itemNames.inboxRecipient }

    private static func text(of recipient: AgeRecipient) -> SecretBytes { SecretBytes(utf8Of: recipient.description) }
}
