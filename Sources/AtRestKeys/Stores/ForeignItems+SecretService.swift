#if !APPLE
import AtRestCore

/// The items that an app's own code has stored in the keyring under one service.
package struct ForeignItems: Sendable {
    private let attributes: [String: String]

    /// The last two are the Keychain's.
    package init(service: String, accessGroup: String?, isSynchronized: Bool, isInFile: Bool) {
        attributes = ["service": service, "group": accessGroup].compactMapValues { $0 }
    }

    /// One for each item, so an account can come twice.
    package func accounts(named account: String? = nil) throws -> [String] {
        try withItems(of: account) { $0.map(Self.account) }
    }

    package func secret(of account: String) throws -> SecretBytes? {
        try withItems(of: account) { try $0.first?.secret() }
    }

    /// Every item of that account.
    package func delete(_ account: String) throws {
        try withItems(of: account) { items in
            for item in items { try item.delete() }
        }
    }

    private func withItems<Result>(of account: String?, _ body: ([LibSecret.Item]) throws -> Result) throws -> Result {
        // C would end the text there, and find another service's items.
        guard !attributes.values.contains(where: { $0.utf8.contains(0) }) else {
            throw AtRestError(.invalidArgument, "a service or group cannot hold a NUL character")
        }
        return try SecretService().withItems(matching: attributes) { items in
            guard let account else { return try body(items) }
            return try body(items.filter { Self.account(of: $0).utf8.elementsEqual(account.utf8) })
        }
    }

    /// Libraries differ in what they call it.
    private static func account(of item: LibSecret.Item) -> String {
        item.attribute("account") ?? item.attribute("username") ?? ""
    }
}
#endif
