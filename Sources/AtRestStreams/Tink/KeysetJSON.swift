import AtRestCore
import Foundation

private struct KeysetJSON: Codable {
    struct Key: Codable {
        let keyData: KeyData?
        let status: String
        let keyId: Int64?
        let outputPrefixType: String?
    }

    struct KeyData: Codable {
        let typeUrl: String
        let value: Data
        let keyMaterialType: String?
    }

    // Each name's position is its number in the binary form.
    static let statuses: [String] = ["UNKNOWN_STATUS", "ENABLED", "DISABLED", "DESTROYED"]
    static let prefixTypes: [String] = ["UNKNOWN_PREFIX", "TINK", "LEGACY", "RAW", "CRUNCHY"]
    static let materialTypes: [String] = [
        "UNKNOWN_KEYMATERIAL", "SYMMETRIC", "ASYMMETRIC_PRIVATE", "ASYMMETRIC_PUBLIC", "REMOTE",
    ]

    let primaryKeyId: Int64?
    let key: [Key]?
    var encryptedKeyset: String?
}

extension KeysetRecord {
    init(json data: Data, named name: String) throws {
        func unusable(_ cause: String) -> AtRestError {
            AtRestError(.invalidArgument, "\(name) is not a usable Tink keyset: \(cause)")
        }
        func number(of word: String?, in names: [String], member: String) throws -> UInt64 {
            guard let index = names.firstIndex(of: word?.uppercased() ?? names[0]) else {
                throw unusable("a key has an unknown \(member)")
            }
            return UInt64(index)
        }

        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        decoder.allowsJSON5 = true
        let keyset: KeysetJSON
        do {
            keyset = try decoder.decode(KeysetJSON.self, from: data)
        } catch let error as DecodingError {
            // The decoder's own message can quote the file, which is the secret.
            throw unusable(
                error.memberName.map { "its member \($0) is missing or malformed" } ?? "it is not valid JSON")
        }
        guard keyset.encryptedKeyset == nil else { throw Self.encrypted(name) }
        guard let entries = keyset.key, !entries.isEmpty else { throw unusable("it has no keys") }
        // Some Java releases wrote ids as signed numbers.
        primaryID = UInt32(truncatingIfNeeded: keyset.primaryKeyId ?? 0)
        keys = try entries.map { key in
            Key(
                id: UInt32(truncatingIfNeeded: key.keyId ?? 0), typeURL: key.keyData?.typeUrl ?? "",
                value: SecretBytes(key.keyData?.value ?? Data()),
                status: try number(of: key.status, in: KeysetJSON.statuses, member: "status"),
                materialType: try number(
                    of: key.keyData?.keyMaterialType, in: KeysetJSON.materialTypes, member: "keyMaterialType"),
                prefixType: try number(of: key.outputPrefixType, in: KeysetJSON.prefixTypes, member: "outputPrefixType")
            )
        }
    }

    func json() throws -> Data {
        func word(_ number: UInt64, in names: [String]) -> String { names[number < names.count ? Int(number) : 0] }
        let entries = keys.map { key in
            let keyData = KeysetJSON.KeyData(
                typeUrl: key.typeURL, value: key.value.insecureExport(),
                keyMaterialType: word(key.materialType, in: KeysetJSON.materialTypes))
            return KeysetJSON.Key(
                keyData: key.typeURL.isEmpty ? nil : keyData, status: word(key.status, in: KeysetJSON.statuses),
                keyId: Int64(key.id), outputPrefixType: word(key.prefixType, in: KeysetJSON.prefixTypes))
        }
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.prettyPrinted, .sortedKeys, .withoutEscapingSlashes]
        return try encoder.encode(KeysetJSON(primaryKeyId: Int64(primaryID), key: entries)) + [0x0A]
    }
}

extension DecodingError {
    /// Always one of our own coding keys, never text from the input.
    fileprivate var memberName: String? {
        switch self {
        case .keyNotFound(let key, _): key.stringValue
        case .typeMismatch(_, let context), .valueNotFound(_, let context), .dataCorrupted(let context):
            context.codingPath.last { $0.intValue == nil }?.stringValue
        @unknown default: nil
        }
    }
}
