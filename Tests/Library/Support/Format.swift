import AtRest
import Foundation

@testable import AtRestStreams

/// The ways to encrypt a stream, each with fresh keys.
enum Format: CaseIterable {
    case age, armor, tink, tinySegments

    static let seekable: [Format] = [.age, .tink, .tinySegments]

    /// The plaintext offsets at which the first three segments end.
    var boundaries: [Int] {
        switch self {
        case .age, .armor: [65536, 131072, 196608]
        case .tink: [65480, 131000, 196520]
        case .tinySegments: [44, 128, 212]
        }
    }

    func keys() throws -> (encryptor: Encryptor, decryptor: Decryptor) {
        guard self == .tink || self == .tinySegments else {
            let identity = try AgeIdentity.generate()
            return (
                try Encryptor(recipients: [identity.recipient], armored: self == .armor), .init(identities: [identity])
            )
        }
        let keyset = try self == .tink ? TinkKeyset.generate() : .load(from: .data(keysetJSON(segmentSize: 100)))
        let context = "context".data
        return (Encryptor(keyset: keyset, associatedData: context), Decryptor(keyset: keyset, associatedData: context))
    }
}

func keysetJSON(
    segmentSize: UInt64 = 4096, keySize: UInt64 = 32, hash: UInt64 = 3, material: Data = .ramp(32), version: UInt64 = 0
) -> Data {
    typealias Message = ProtobufMessage
    let parameters =
        Message.field(1, number: segmentSize) + Message.field(2, number: keySize) + Message.field(3, number: hash)
    let value =
        Message.field(1, number: version) + Message.field(2, blob: parameters) + Message.field(3, blob: material)
    return """
        {"primaryKeyId": 4000000001, "key": [{
          "keyData": {"typeUrl": "\(TinkKey.typeURL)",
            "value": "\(value.base64EncodedString())", "keyMaterialType": "SYMMETRIC"},
          "status": "ENABLED", "keyId": 4000000001, "outputPrefixType": "RAW"}]}
        """.data
}

/// What `body` writes, also when it then fails.
func released(by body: (ByteOutput) throws -> Void) -> (bytes: Data, error: AtRestError?) {
    let bytes = Locked(Data())
    let error = failure { try body(.pieces { piece in bytes.withValue { $0 += piece } }) }
    return (bytes.withValue { $0 }, error)
}
