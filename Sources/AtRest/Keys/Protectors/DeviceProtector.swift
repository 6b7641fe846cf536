import Foundation

/// Keeps the identity in its entry, under a key that only the hardware can agree on, and perhaps a PIN.
struct DeviceProtector: ProtectorKind {
    var device: any KeyDevice
    let pin: Passphrase?
    let workFactor: Int
    var policy: PINPolicy?

    var name: String { device.kind }

    func guardIdentity(itemName: String, limits: Limits) throws -> GuardedIdentity {
        if pin != nil { try limits.check(scryptWorkFactor: workFactor, of: "the PIN") }
        let identity = try AgeIdentity.generate()
        let pair = try KeyPair(generatingOn: device)
        let salt = try Crypto.randomData(count: 16)
        let key = try key(agreed: pair.secret(on: device), salt: salt, workFactor: workFactor, itemName: itemName)
        let box = try Crypto.box(identity.privateKey, under: key, context: Data())
        var members = ["keys": pair.encoded, "salt": salt, "identity": box].mapValues { JSONValue.string($0.hexDigits) }
        if pin != nil { members["pinWorkFactor"] = .integer(Int64(workFactor)) }
        return GuardedIdentity(identity: identity, members: members)
    }

    func attempts(on manifest: Manifest?, limits: Limits) -> [UnlockAttempt] {
        guard let manifest else { return [] }
        let entries = manifest.entries(ofKind: name).filter { $0.info.needsPIN == (pin != nil) }
        return entries.map { entry in
            UnlockAttempt(entry: entry) { try unwrap(entry, names: manifest.itemNames, limits: limits) }
        }
    }

    func withoutPrompts() -> Self {
        var copy = self
        copy.device = device.withoutPrompts()
        if let policy { copy.policy?.store = policy.store.withoutPrompts() }
        return copy
    }

    private func unwrap(_ entry: ProtectorEntry, names: StoreItemNames, limits: Limits) throws -> AgeIdentity {
        let workFactor = Int(clamping: entry.json["pinWorkFactor"]?.integer ?? 1)
        guard let (pair, _) = entry.json["keys"]?.hexBytes.flatMap(KeyPair.take),
            let salt = entry.json["salt"]?.hexBytes,
            let box = entry.json["identity"]?.hexBytes, workFactor > 0
        else {
            throw AtRestError(
                .damaged,
                "the entry for the \(name) in vault.json is malformed, or has a point that is not on the curve")
        }
        try limits.check(scryptWorkFactor: workFactor, of: "the PIN")
        // This confirms no PIN, so hardware that is busy, or is another device's, costs no try.
        let agreed = try pair.secret(on: device)
        let itemName = names.protector(entry.id)
        func attempt() throws -> AgeIdentity {
            let key = try key(agreed: agreed, salt: salt, workFactor: workFactor, itemName: itemName)
            guard let secret = try Crypto.unbox(box, under: key, context: Data()), secret.count == 32 else {
                throw AtRestError(
                    .wrongKey,
                    pin == nil
                        ? "the entry for the \(name) in vault.json has been changed"
                        : "the PIN is wrong, or its entry in vault.json is damaged")
            }
            return try AgeIdentity(privateKey: secret)
        }
        guard let policy else { return try attempt() }
        return try policy.counting(under: itemName, inVault: names.prefix, attempt)
    }

    /// The item's name is in it, so that editing vault.json cannot get a PIN a fresh count.
    private func key(agreed: SecretBytes, salt: Data, workFactor: Int, itemName: String) throws -> SecretBytes {
        var secrets = [agreed]
        if let pin {
            secrets.append(
                try Crypto.scrypt(passphrase: pin.composed, salt: salt, logN: workFactor, r: 8, p: 1, count: 32))
        }
        return try Crypto.hkdf(
            .sha256, key: SecretBytes(joining: secrets), salt: salt, info: Data(itemName.utf8), count: 32)
    }
}
