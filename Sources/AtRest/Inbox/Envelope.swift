import Foundation

/// What an inbox item is, and its key: JSON in an age file for the inbox's recipient.
struct Envelope {
    private static let version: Int64 = 1

    let name: String
    let metadata: [String: String]
    /// Nil for a download that its sender encrypted.
    let key: SecretBytes?

    func sealed(as item: InboxItem, to recipient: AgeRecipient, limits: Limits) throws -> Data {
        var json = JSONValue.object([
            "version": .integer(Self.version), "id": .string(item.id), "name": .string(name),
            "metadata": .object(metadata.mapValues(JSONValue.string)),
        ])
        json["key"] = key.map { .string($0.insecureExport().hexDigits) }
        var plaintext = try json.encoded()
        defer { plaintext.wipe() }
        let file = try Encryptor(recipients: [recipient]).encrypt(plaintext)
        guard file.count <= limits.keyFileBytes else {
            throw AtRestError.overLimit(
                "the metadata is over the limit of \(limits.keyFileBytes) bytes", raise: "keyFileBytes")
        }
        return file
    }
}

extension Envelope {
    /// Anyone can write one, so nothing in it is believed.
    init(opening file: Data, of item: InboxItem, with identities: [AgeIdentity], limits: Limits) throws {
        var plaintext: Data
        do {
            plaintext = try Decryptor(identities: identities, limits: limits).decrypt(file)
        } catch let error as AtRestError where error.code == .wrongKey {
            throw AtRestError(.wrongKey, "it is for another recipient than this vault's inbox, or is damaged")
        }
        defer { plaintext.wipe() }
        let malformed = AtRestError(.damaged, "its envelope is malformed, or is another item's")
        guard let json = JSONValue(parsing: plaintext), let version = json["version"]?.integer else { throw malformed }
        guard version <= Self.version else { throw VaultFolder.fromLaterRelease("inbox version \(version)") }
        guard json["id"]?.string == item.id, let name = json["name"]?.string,
            json["key"] == nil || json["key"]?.hexBytes?.count == 32
        else { throw malformed }
        self.name = try name.asStoredName(limits: limits)
        metadata = json["metadata"]?.strings ?? [:]
        key = json["key"]?.hexBytes.map(SecretBytes.init)
    }
}
