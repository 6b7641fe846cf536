import Foundation

/// The items that an app's own code has stored under one service: generic passwords in the Keychain, or on Linux those
/// of the Secret Service with the attributes `service`, `account` or `username`, and perhaps `group`.
public struct LegacyItems: Sendable {
    private let items: ForeignItems

    /// The items of one service.
    ///
    /// `isSynchronized` is for items in iCloud Keychain. Removing one removes it from all of the user's devices.
    /// `isInFileKeychain` is for items that a Mac app stored without `kSecUseDataProtectionKeychain`.
    public init(
        service: String, accessGroup: String? = nil, isSynchronized: Bool = false, isInFileKeychain: Bool = false
    ) {
        items = ForeignItems(
            service: service, accessGroup: accessGroup, isSynchronized: isSynchronized, isInFile: isInFileKeychain)
    }

    /// The items' accounts, in order. A locked store throws `keyUnavailable`.
    public func accounts() throws -> [String] { try Set(items.accounts()).sorted() }

    /// An item as it is stored, such as the password of an old format. Nil only when the store is readable and has none.
    public func secret(of account: String) throws -> SecretBytes? {
        // Reading gives any one of them, and deleting takes all.
        let count = try items.accounts(named: account).count
        guard count < 2 else {
            throw AtRestError(
                .invalidArgument, "\(count) items have the account \(quoted(account))", hint: "name the access group")
        }
        return try items.secret(of: account)
    }

    func delete(_ account: String) throws { try items.delete(account) }
}
