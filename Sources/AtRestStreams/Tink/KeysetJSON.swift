import AtRestCore
import Foundation

private struct KeysetJSON: Codable {
    /// Protocol buffers' JSON lets a number be a string, and a name be its number.
    enum Scalar: Codable {
        case number(Int64)
        case word(String)

        init(from decoder: any Decoder) throws {
            let container = try decoder.singleValueContainer()
            guard let word = try? container.decode(String.self) else {
                self = .number(try container.decode(Int64.self))
                return
            }
            self = Int64(word).map(Scalar.number) ?? .word(word)
        }

        func encode(to encoder: any Encoder) throws {
            switch self {
            case .number(let number): try number.encode(to: encoder)
            case .word(let word): try word.encode(to: encoder)
            }
        }
    }

    struct Key: Codable {
        let keyData: KeyData?
        let status: Scalar
        let keyId: Scalar?
        let outputPrefixType: Scalar?
    }

    struct KeyData: Codable {
        let typeUrl: String
        let value: String
        let keyMaterialType: Scalar?
    }

    // Each name's position is its number in the binary form.
    static let statuses: [String] = ["UNKNOWN_STATUS", "ENABLED", "DISABLED", "DESTROYED"]
    static let prefixTypes: [String] = ["UNKNOWN_PREFIX", "TINK", "LEGACY", "RAW", "CRUNCHY"]
    static let materialTypes: [String] = [
        "UNKNOWN_KEYMATERIAL", "SYMMETRIC", "ASYMMETRIC_PRIVATE", "ASYMMETRIC_PUBLIC", "REMOTE",
    ]

    let primaryKeyId: Scalar?
    let key: [Key]?
    var encryptedKeyset: String?
}

extension KeysetRecord {
    init(json data: Data, named name: String) throws {
        func unusable(_ cause: String) -> AtRestError {
            AtRestError(.invalidArgument, "\(name) is not a usable Tink keyset: \(cause)")
        }
        func number(of scalar: KeysetJSON.Scalar?, in names: [String] = [], member: String) throws -> UInt64 {
            switch scalar ?? .number(0) {
            // Some Java releases wrote ids as signed numbers.
            case .number(let number): return UInt64(UInt32(truncatingIfNeeded: number))
            case .word(let word):
                guard let index = names.firstIndex(of: word.uppercased()) else {
                    throw unusable("its \(member) is malformed")
                }
                return UInt64(index)
            }
        }
        func bytes(of text: String) throws -> SecretBytes {
            // Either base64 alphabet is allowed, with or without padding.
            let unpadded = text.prefix { $0 != "=" }
            let standard = unpadded.replacingOccurrences(of: "-", with: "+").replacingOccurrences(of: "_", with: "/")
            guard let data = Data(unpaddedBase64: standard) else { throw unusable("a key's value is not base64") }
            return SecretBytes(data)
        }

        try Nesting.check(Nesting.depth(ofJSON: data), of: name, limits: Limits())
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
        primaryID = UInt32(try number(of: keyset.primaryKeyId, member: "primaryKeyId"))
        keys = try entries.map { key in
            Key(
                id: UInt32(try number(of: key.keyId, member: "keyId")), typeURL: key.keyData?.typeUrl ?? "",
                value: try bytes(of: key.keyData?.value ?? ""),
                status: try number(of: key.status, in: KeysetJSON.statuses, member: "status"),
                materialType: try number(
                    of: key.keyData?.keyMaterialType, in: KeysetJSON.materialTypes, member: "keyMaterialType"),
                prefixType: try number(of: key.outputPrefixType, in: KeysetJSON.prefixTypes, member: "outputPrefixType")
            )
        }
    }

    func json() throws -> Data {
        func word(_ number: UInt64, in names: [String]) -> KeysetJSON.Scalar {
            .word(names[number < names.count ? Int(number) : 0])
        }
        let entries = keys.map { key in
            let keyData = KeysetJSON.KeyData(
                typeUrl: key.typeURL, value: key.value.insecureExport().base64EncodedString(),
                keyMaterialType: word(key.materialType, in: KeysetJSON.materialTypes))
            return KeysetJSON.Key(
                keyData: key.typeURL.isEmpty ? nil : keyData, status: word(key.status, in: KeysetJSON.statuses),
                keyId: .number(Int64(key.id)), outputPrefixType: word(key.prefixType, in: KeysetJSON.prefixTypes))
        }
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.prettyPrinted, .sortedKeys, .withoutEscapingSlashes]
        return try encoder.encode(KeysetJSON(primaryKeyId: .number(Int64(primaryID)), key: entries)) + [0x0A]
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
