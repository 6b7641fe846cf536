#if !APPLE
import AtRestCore
import Foundation

/// The user's default keyring on Linux, such as GNOME Keyring. It needs libsecret only when it is used.
///
/// It never asks for a keyring to be unlocked: a locked one throws `keyUnavailable`. Every program of the user can read an
/// unlocked one, unless the service asks the user about each item, as KeePassXC can.
public struct SecretService: SecretStore {
    private static let owner: [String: String] = ["application": "atrest"]
    private static let nameAttribute: String = "name"

    private let libraryName: String
    private var mayPrompt: Bool = true

    public var kind: String { "secret-service" }

    /// The keyring on the session's bus.
    public init() { self.init(libraryName: "libsecret-1.so.0") }

    init(libraryName: String) {
        self.libraryName = libraryName
    }

    public func secret(named name: String) throws -> SecretBytes? {
        guard let stored = try connected({ try storedValue(named: name, in: $0) }) else { return nil }
        if KeyringValue.isAtRisk(stored) { try? storeAgain(named: name) }
        return KeyringValue.decoding(stored)
    }

    public func addSecret(_ secret: SecretBytes, named name: String) throws {
        // The service would take a second item of the same name, or replace the first.
        try writing { service in
            guard try storedValue(named: name, in: service) == nil else {
                throw AtRestError(.alreadyExists, "the keyring already has \(quoted(name))")
            }
            try store(secret, named: name, in: service)
        }
    }

    public func setSecret(_ secret: SecretBytes, named name: String) throws {
        try writing { try store(secret, named: name, in: $0) }
    }

    public func deleteSecret(named name: String) throws {
        try writing { service in
            let items = try readable(service.search(attributes(name)), in: service)
            if items.isEmpty { try requireUnlocked(service) }
            for item in items { try item.delete() }
        }
    }

    public func names(withPrefix prefix: String) throws -> [String] {
        let names = try connected { service in
            try requireUnlocked(service)
            let items = try service.search(Self.owner)
            // The user is not asked about each item for this. KeePassXC shows their names anyway.
            try requireInUnlockedKeyring(items.filter(\.isLocked), in: service)
            return items.compactMap { $0.attribute(Self.nameAttribute) }
        }
        return names.filter { $0.utf8.starts(with: prefix.utf8) }
    }

    public func withoutPrompts() -> any SecretStore {
        var copy = self
        copy.mayPrompt = false
        return copy
    }

    /// Lends the items that any program has stored with these attributes.
    func withItems<Result>(matching attributes: [String: String], _ body: ([LibSecret.Item]) throws -> Result) throws
        -> Result
    {
        try connected { service in
            let items = try readable(service.search(attributes), in: service)
            if items.isEmpty { try requireUnlocked(service) }
            return try body(items)
        }
    }

    /// For a value that an earlier release stored unsafely. Only what this program reads is touched, since another
    /// program may still have that release, which would take the mark for a part of its secret.
    private func storeAgain(named name: String) throws {
        try writing { service in
            for item in try readable(service.search(attributes(name)), in: service) {
                let value = try item.secret()
                if KeyringValue.isAtRisk(value) { try item.replaceSecret(with: KeyringValue.encoding(value)) }
            }
        }
    }

    private func connected<Result>(_ body: (LibSecret) throws -> Result) throws -> Result {
        for attempt in 1..<10 {
            do {
                return try body(LibSecret(libraryName: libraryName))
            } catch let error as AtRestError where error.code == .busy {
                // Someone has deleted an item that the search had found.
                Thread.sleep(forTimeInterval: .random(in: 0...0.01 * Double(attempt)))
            } catch let error as AtRestError where attempt == 1 && error.message == Self.locked.message {
                // A keyring with no password starts out locked too.
                try LibSecret(libraryName: libraryName).unlockIfThatNeedsNoPrompt()
            }
        }
        return try body(LibSecret(libraryName: libraryName))
    }

    /// The name on the bus also keeps out processes that share no folder with this one.
    private func writing(_ body: (LibSecret) throws -> Void) throws {
        try excludingOtherProcesses {
            try connected { service in try service.owningBusName("org.atrest.KeyringLock") { try body(service) } }
        }
    }

    /// libsecret's simple lookup gives nothing, and no error, for a locked item too.
    private func storedValue(named name: String, in service: LibSecret) throws -> SecretBytes? {
        if let item = try readable(service.search(attributes(name)), in: service).first { return try item.secret() }
        try requireUnlocked(service)
        return nil
    }

    private func store(_ secret: SecretBytes, named name: String, in service: LibSecret) throws {
        try requireUnlocked(service)
        try service.store(KeyringValue.encoding(secret), attributes: attributes(name), label: "AtRest: " + name)
    }

    private func attributes(_ name: String) throws -> [String: String] {
        guard !name.utf8.contains(0) else {
            throw AtRestError(.invalidArgument, "a secret's name cannot hold a NUL character")
        }
        var attributes = Self.owner
        attributes[Self.nameAttribute] = name
        return attributes
    }

    /// KeePassXC keeps each item locked in an unlocked keyring, until this program has asked for it.
    private func readable(_ items: [LibSecret.Item], in service: LibSecret) throws -> [LibSecret.Item] {
        let locked = items.filter(\.isLocked)
        try requireInUnlockedKeyring(locked, in: service)
        guard try locked.isEmpty || service.unlock(locked, mayPrompt: mayPrompt) else {
            throw AtRestError(
                .keyUnavailable, "the keyring has not allowed this program to use the item",
                hint: "allow it when you are asked, or turn off the keyring's confirmation of each access")
        }
        return items
    }

    private func requireInUnlockedKeyring(_ items: [LibSecret.Item], in service: LibSecret) throws {
        guard !items.isEmpty else { return }
        guard let keyring = try service.defaultKeyring(), !keyring.isLocked,
            items.allSatisfy({ $0.path.hasPrefix(keyring.path + "/") })
        else { throw Self.locked }
    }

    private func requireUnlocked(_ service: LibSecret) throws {
        guard let isLocked = try service.defaultKeyring()?.isLocked else {
            throw AtRestError(
                .keyUnavailable, "the Secret Service has no default keyring",
                hint: "log in to a desktop, or run gnome-keyring-daemon --unlock")
        }
        if isLocked { throw Self.locked }
    }

    private static let locked = AtRestError(
        .keyUnavailable, "the keyring is locked", hint: "unlock it, and try again")
}
#endif
