import Foundation

/// One way to open a vault. A vault can have several, and any one of them is enough.
public struct Protector: Sendable {
    private enum Kind {
        case identity(AgeIdentity, isRecovery: Bool)
        case passphrase(Passphrase, workFactor: Int)
        case store(any SecretStore)
        case device(DeviceGuard)
    }

    static let identityKind: String = "identity"
    static let passphraseKind: String = "passphrase"

    private var kind: Kind
    private var mayBypassPIN: Bool = false

    /// An age identity, such as one from a key file.
    public static func identity(_ identity: AgeIdentity) -> Protector {
        Protector(kind: .identity(identity, isRecovery: false))
    }

    /// An identity that the user keeps elsewhere, for when the device's key is gone. Make it with `AgeIdentity.generate()`.
    public static func recoveryKey(_ identity: AgeIdentity) -> Protector {
        Protector(kind: .identity(identity, isRecovery: true))
    }

    /// A passphrase. When it is added, `workFactor` sets the memory that trying it takes: 2^n KiB.
    public static func passphrase(_ passphrase: Passphrase, workFactor: Int = 18) -> Protector {
        Protector(kind: .passphrase(passphrase, workFactor: workFactor))
    }

    /// A random key that is kept in a secret store.
    public static func secretStore(_ store: some SecretStore) -> Protector { Protector(kind: .store(store)) }

    /// A random key in the system's own secret store. Where there is none it fails, and never falls back to a file.
    public static var platformStore: Protector { Protector(kind: .store(Platform.store)) }

    /// Keys that never leave a piece of hardware, such as the `TPM`. Software keys are refused.
    public static func device(_ device: some KeyDevice) -> Protector {
        Protector(kind: .device(DeviceGuard(device: device, pin: nil, workFactor: 0, policy: nil)))
    }

    /// Hardware and a PIN together, so that a copy of the vault cannot be tried against every PIN elsewhere.
    ///
    /// Without `attempts`, no tries are counted. When it is added, `workFactor` sets the memory that a try takes: 2^n KiB.
    public static func device(_ device: some KeyDevice, pin: Passphrase, attempts: PINPolicy?, workFactor: Int = 15)
        -> Protector
    {
        Protector(kind: .device(DeviceGuard(device: device, pin: pin, workFactor: workFactor, policy: attempts)))
    }

    /// The same protector, allowed where it makes a PIN optional, since any one protector opens a vault.
    public var bypassingPIN: Protector { Protector(kind: kind, mayBypassPIN: true) }

    var withoutPrompts: Protector {
        var copy = self
        if case .store(let store) = kind { copy.kind = .store(store.withoutPrompts()) }
        if case .device(var hardware) = kind {
            hardware.device = hardware.device.withoutPrompts()
            if let store = hardware.policy?.store { hardware.policy?.store = store.withoutPrompts() }
            copy.kind = .device(hardware)
        }
        return copy
    }

    var store: (any SecretStore)? { if case .store(let store) = kind { store } else { nil } }
    var isRecoveryKey: Bool { if case .identity(_, isRecovery: true) = kind { true } else { false } }
    var hasPIN: Bool { if case .device(let hardware) = kind { hardware.pin != nil } else { false } }

    /// `hadPIN` is whether the vault had one before this change, and `others` are the protectors that stay.
    func requireNoSilentBypass(hadPIN: Bool, others: [ProtectorInfo] = []) throws {
        if isRecoveryKey { return }
        let bypasses = hasPIN ? !hadPIN && others.contains { !$0.isRecoveryKey } : hadPIN
        guard bypasses, !mayBypassPIN else { return }
        throw AtRestError(
            .invalidArgument, "\(hasPIN ? "another" : "that") protector would open the vault without its PIN",
            hint: "replace or remove it; or, if that is meant, add this one with bypassingPIN")
    }

    /// Makes and guards a new identity, unless it is one already. For a store, that adds an item.
    func enroll(vaultID: Data, limits: Limits) throws -> Enrollment {
        let id = try Crypto.randomData(count: 8).hexDigits
        func enrollment(_ identity: AgeIdentity, _ kind: String, _ more: [String: JSONValue] = [:]) -> Enrollment {
            let entry = more.merging(["id": .string(id), "kind": .string(kind)]) { $1 }
            return Enrollment(entry: ProtectorEntry(.object(entry)), identity: identity)
        }
        switch kind {
        case .identity(let identity, let isRecovery):
            return enrollment(identity, Self.identityKind, isRecovery ? ["recovery": .bool(true)] : [:])
        case .passphrase(let passphrase, let workFactor):
            let identity = try AgeIdentity.generate()
            let encryptor = try Encryptor(
                passphrase: passphrase.inNFC(), workFactor: workFactor, armored: true, limits: limits)
            let wrapped = try ByteOutput.collecting(capacity: 0) { output in
                try encryptor.withWriter(to: output) { try $0.write(Data((identity.insecureExport() + "\n").utf8)) }
            }
            return enrollment(
                identity, Self.passphraseKind, ["identity": .string(String(decoding: wrapped, as: UTF8.self))])
        case .device(let hardware):
            let identity = try AgeIdentity.generate()
            return enrollment(
                identity, hardware.device.kind,
                try hardware.wrap(identity, name: Self.itemName(vaultID: vaultID, protectorID: id), limits: limits))
        case .store(let store):
            guard ![Self.identityKind, Self.passphraseKind].contains(store.kind) else {
                throw AtRestError(.invalidArgument, "a secret store cannot be of the kind \(quoted(store.kind))")
            }
            let (identity, name) = (try AgeIdentity.generate(), Self.itemName(vaultID: vaultID, protectorID: id))
            // Read before and after: a store that takes a key and cannot give it back would lose all that follows.
            _ = try Self.asking { try store.secret(named: name) }
            try Self.asking { try store.addSecret(identity.privateKey, named: name) }
            guard try Self.asking({ try store.secret(named: name) }) == identity.privateKey else {
                throw AtRestError(.keyUnavailable, "the secret store did not give back the key that it was given")
            }
            var result = enrollment(identity, store.kind)
            result.undo = { try? store.deleteSecret(named: name) }
            return result
        }
    }

    /// Each way in which this protector may yield an identity. There is none when the vault has no entry for it.
    func attempts(on manifest: Manifest?, limits: Limits) -> [(
        entry: ProtectorEntry?, identity: () throws -> AgeIdentity
    )] {
        switch kind {
        case .identity(let identity, _):
            return [(nil, { identity })]
        case .passphrase(let passphrase, _):
            return (manifest?.entries ?? []).filter { $0.kind == Self.passphraseKind }.map { entry in
                (entry, { try Self.unwrap(entry, with: passphrase, limits: limits) })
            }
        case .device(let hardware):
            guard let manifest else { return [] }
            return manifest.entries.filter(hardware.fits).map { entry in
                (
                    entry,
                    {
                        try hardware.unwrap(
                            entry, name: Self.itemName(vaultID: manifest.vaultID, protectorID: entry.id), limits: limits
                        )
                    }
                )
            }
        case .store(let store):
            guard let manifest else { return [] }
            return manifest.entries.filter { $0.kind == store.kind }.map { entry in
                (
                    entry,
                    { try Self.fetch(Self.itemName(vaultID: manifest.vaultID, protectorID: entry.id), from: store) }
                )
            }
        }
    }

    /// Deletes the keys of one copy of a vault, and then what copies share, unless the store has a key of another.
    static func deleteKeys(of manifest: Manifest, in folder: VaultFolder, from store: any SecretStore) throws {
        let prefix = itemPrefix(vaultID: manifest.vaultID)
        let own = try manifest.ownProtectorIDs(in: folder)
        try asking {
            for entry in manifest.entries where entry.kind == store.kind {
                try store.deleteSecret(named: prefix + entry.id)
            }
            var shared: [String] = []
            var hasOtherCopy = false
            for name in try store.names(withPrefix: prefix) {
                // A protector's key has its id for a name, and its tries at a PIN start with that.
                let id = String(name.dropFirst(prefix.count).prefix { $0 != "." })
                if own.contains(id) {
                    try store.deleteSecret(named: name)
                } else if Data(hexDigits: id) != nil {
                    hasOtherCopy = true
                } else {
                    shared.append(name)
                }
            }
            guard !hasOtherCopy else { return }
            for name in shared { try store.deleteSecret(named: name) }
        }
    }

    static func itemPrefix(vaultID: Data) -> String { "atrest.vault.\(vaultID.hexDigits)." }

    private static func itemName(vaultID: Data, protectorID: String) -> String {
        itemPrefix(vaultID: vaultID) + protectorID
    }

    private static func unwrap(_ entry: ProtectorEntry, with passphrase: Passphrase, limits: Limits) throws
        -> AgeIdentity
    {
        let wrapped = Data((entry.json["identity"]?.string ?? "").utf8)
        do {
            let text = try Decryptor(passphrase: passphrase.inNFC(), limits: limits).decrypt(wrapped)
            return try AgeIdentity(String(decoding: text, as: UTF8.self))
        } catch let error as AtRestError where error.code == .wrongKey {
            throw AtRestError(.wrongKey, "the passphrase is wrong, or its entry in vault.json is damaged")
        }
    }

    private static func fetch(_ name: String, from store: any SecretStore) throws -> AgeIdentity {
        guard let secret = try asking({ try store.secret(named: name) }) else {
            throw AtRestError(
                .keyMissing, "the vault's data is here, but its key is not in the \(store.kind), as after a restore",
                hint: "open it with the recovery key or the passphrase, then add a protector for this device")
        }
        guard secret.count == 32 else {
            throw AtRestError(.wrongKey, "the vault's item in the \(store.kind) is not a key")
        }
        return try AgeIdentity(privateKey: secret)
    }

    /// Whatever goes wrong in a store means "cannot look", and never "absent".
    private static func asking<Result>(_ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch let error as AtRestError
            where error.isRetryable || [.cancelled, .biometricsChanged].contains(error.code)
        {
            throw error
        } catch {
            let cause = (error as? AtRestError).map { ": " + $0.message } ?? ""
            throw AtRestError(
                .keyUnavailable, "the secret store cannot be used now\(cause)", hint: (error as? AtRestError)?.hint,
                underlyingError: (error as? AtRestError)?.underlyingError ?? error)
        }
    }
}

/// A protector that is ready to go into a keyring.
struct Enrollment {
    let entry: ProtectorEntry
    let identity: AgeIdentity
    /// Only for when no keyring can have got it.
    var undo: () -> Void = {}
}

extension Passphrase {
    fileprivate func inNFC() throws -> Passphrase {
        try Passphrase(String(decoding: composed.insecureExport(), as: UTF8.self))
    }
}
