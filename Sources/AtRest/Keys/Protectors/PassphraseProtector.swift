import Foundation

/// Keeps the identity in its entry, as an age file under the passphrase in NFC.
struct PassphraseProtector: ProtectorKind {
    static let name: String = "passphrase"

    let passphrase: Passphrase
    let workFactor: Int

    var name: String { Self.name }

    func guardIdentity(itemName: String, limits: Limits) throws -> GuardedIdentity {
        let identity = try AgeIdentity.generate()
        let encryptor = try Encryptor(passphrase: composed(), workFactor: workFactor, armored: true, limits: limits)
        let line = Data((identity.insecureExport() + "\n").utf8)
        let wrapped = try ByteOutput.collecting(capacity: 0) { output in
            try encryptor.withWriter(to: output) { try $0.write(line) }
        }
        return GuardedIdentity(
            identity: identity, members: ["identity": .string(String(decoding: wrapped, as: UTF8.self))])
    }

    func attempts(on manifest: Manifest?, limits: Limits) -> [UnlockAttempt] {
        guard let manifest else { return [] }
        return manifest.entries(ofKind: name).map { entry in
            UnlockAttempt(entry: entry) { try unwrap(entry, limits: limits) }
        }
    }

    func withoutPrompts() -> Self { self }

    private func unwrap(_ entry: ProtectorEntry, limits: Limits) throws -> AgeIdentity {
        let wrapped = Data((entry.json["identity"]?.string ?? "").utf8)
        do {
            let text = try Decryptor(passphrase: composed(), limits: limits).decrypt(wrapped)
            return try AgeIdentity(String(decoding: text, as: UTF8.self))
        } catch let error as AtRestError where error.code == .wrongKey {
            throw AtRestError(.wrongKey, "the passphrase is wrong, or its entry in vault.json is damaged")
        }
    }

    private func composed() throws -> Passphrase {
        try Passphrase(String(decoding: passphrase.composed.insecureExport(), as: UTF8.self))
    }
}
