import Foundation

/// The content of `keyring.spare`: a second copy of `keyring.age` and of `vault.json`.
///
/// Its checksum only tells damage from a change. The keyring inside is authenticated like the first.
struct KeyringSpare {
    private static let version: Int64 = 1

    let keyring: Data
    let manifest: Manifest

    /// Nil when it is damaged.
    init?(parsing file: Data, limits: Limits) {
        guard let json = JSONValue(parsing: file), json["version"]?.integer == Self.version,
            let keyring = json["keyring"]?.hexBytes, let manifestFile = json["manifest"]?.hexBytes,
            let checksum = json["checksum"]?.hexBytes, (try? Crypto.sha256(keyring + manifestFile)) == checksum,
            keyring.count <= limits.keyFileBytes, let manifest = try? Manifest(parsing: manifestFile, limits: limits)
        else { return nil }
        self.keyring = keyring
        self.manifest = manifest
    }

    static func encoded(keyring: Data, manifest: Data) throws -> Data {
        let json = JSONValue.object([
            "version": .integer(version), "keyring": .string(keyring.hexDigits),
            "manifest": .string(manifest.hexDigits),
            "checksum": .string(try Crypto.sha256(keyring + manifest).hexDigits),
        ])
        return try json.encoded() + [0x0A]
    }
}
