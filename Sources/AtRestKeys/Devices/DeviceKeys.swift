import AtRestCore
import Foundation

/// A device's keys, by label. A label has at most one key, and nothing but deleting it changes that key.
///
///     let keys = DeviceKeys(on: TPM(), in: SecretService())
///     let key = try keys.findOrCreate(labeled: "login", for: .signing)
public struct DeviceKeys: Sendable {
    private let device: any KeyDevice
    private let store: any SecretStore
    private let prefix: String

    /// Keeps the keys' handles in a secret store.
    ///
    /// `namespace` keeps them apart from other programs'. By default, it is the bundle identifier or the program's name.
    public init(on device: some KeyDevice, in store: some SecretStore, namespace: String? = nil) {
        self.device = device
        self.store = CheckedStore(store)
        prefix = "atrest.key.\(device.kind).\(FilePaths.fileName(escaping: namespace ?? appIdentifier))/"
    }

    /// Keeps them as key files in a folder. Those of software keys are then protected only by the folder's permissions.
    public init(on device: some KeyDevice, inFolder url: URL) throws {
        self.device = device
        store = FolderStore(path: try url.filePath())
        prefix = device.kind + "."
    }

    /// Makes a key. Throws `alreadyExists` when the label has a key.
    public func create(labeled label: String, for usage: KeyUsage) throws -> DeviceKey {
        let taken = AtRestError(.alreadyExists, "there is already a key labeled \(quoted(label))")
        guard try store.secret(named: itemName(label)) == nil else { throw taken }
        let key = try DeviceKey(generatingOn: device, for: usage)
        do {
            try store.addSecret(key.file, named: itemName(label))
        } catch let error as AtRestError where error.code == .alreadyExists {
            throw taken
        }
        return key
    }

    /// The label's key. Nil only when the store is readable and has no such key.
    public func find(labeled label: String) throws -> DeviceKey? {
        guard let file = try store.secret(named: itemName(label)) else { return nil }
        return try DeviceKey(file: file, named: "the label \(quoted(label))", on: device)
    }

    /// Callers that race all get the same key. One that is there for the other usage is refused.
    public func findOrCreate(labeled label: String, for usage: KeyUsage) throws -> DeviceKey {
        do {
            return try create(labeled: label, for: usage)
        } catch let error as AtRestError where error.code == .alreadyExists {
            guard let key = try find(labeled: label) else {
                throw AtRestError(.busy, "the key \(quoted(label)) was deleted meanwhile")
            }
            try key.require(usage)
            return key
        }
    }

    /// The labels that have keys, in order.
    public func labels() throws -> [String] { try store.names(after: prefix) }

    /// Deletes the label's key, if it has one. A copy of its handle, such as in a backup, still works on this device.
    public func delete(labeled label: String) throws { try store.deleteSecret(named: itemName(label)) }

    private func itemName(_ label: String) throws -> String { try prefix + label.asStoredName(limits: Limits()) }
}
