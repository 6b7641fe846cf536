#if APPLE
import AtRestCore
import Foundation

/// The generic passwords that an app's own code has stored under one service.
package struct ForeignItems: Sendable {
    private let items: KeychainItems

    package init(service: String, accessGroup: String?, isSynchronized: Bool, isInFile: Bool) {
        items = KeychainItems(
            service: service, accessGroup: accessGroup, isSynchronized: isSynchronized, isInFile: isInFile)
    }

    /// One for each item, so an account can come twice.
    package func accounts(named account: String? = nil) throws -> [String] {
        let (status, accounts) = items.accounts(named: account)
        return try KeychainError.isFound(status) ? accounts : []
    }

    package func secret(of account: String) throws -> SecretBytes? {
        let (status, data) = items.read(account, context: KeyPrompt.context(for: nil, mayPrompt: true))
        return try KeychainError.isFound(status) ? SecretBytes(data ?? Data()) : nil
    }

    /// Every item of that account.
    package func delete(_ account: String) throws { _ = try KeychainError.isFound(items.delete(account)) }
}
#endif
