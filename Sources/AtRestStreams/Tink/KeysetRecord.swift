import AtRestCore
import Foundation

/// A keyset as it is stored, with keys of any type and status, so that writing it again loses none.
struct KeysetRecord: Sendable {
    static let enabled: UInt64 = 1
    static let destroyed: UInt64 = 3

    struct Key: Sendable {
        var id: UInt32
        var typeURL: String
        var value: SecretBytes
        var status: UInt64 = KeysetRecord.enabled
        /// Symmetric.
        var materialType: UInt64 = 1
        /// Raw. Streaming keys never use a prefix, whatever this says.
        var prefixType: UInt64 = 3
    }

    let primaryID: UInt32
    let keys: [Key]

    static func encrypted(_ name: String) -> AtRestError {
        AtRestError(
            .invalidArgument, "\(name) is an encrypted keyset, which only the key that wraps it can open",
            hint: "export it in the clear where that key is available")
    }
}

extension KeysetRecord {
    init(file content: SecretBytes, named name: String) throws {
        let text = TextFile(decoding: content)?.entries.map(\.text).joined(separator: "\n")
        if let text, text.hasPrefix("{") || text.hasPrefix("/") {
            try self.init(json: Data(text.utf8), named: name)
            return
        }
        let digits = text?.filter { !$0.isWhitespace }
        var data = digits.flatMap { Data(hexDigits: $0) } ?? content.insecureExport()
        defer { data.wipe() }
        do {
            try self.init(binary: data, named: name)
        } catch is ProtobufMessage.Malformed {
            let isAge = text.map { AgeKeyText($0) == .identity } ?? false
            throw AtRestError(
                .invalidArgument,
                text == "" ? "\(name) holds no keyset" : "\(name) is not a Tink keyset, JSON or binary",
                hint: isAge
                    ? "it holds an age identity" : "a JSON keyset must be saved as UTF-8, with nothing around it")
        }
    }

    private init(binary data: Data, named name: String) throws {
        let keyset = try ProtobufMessage(data)
        if keyset.number(1) == 0, !keyset.blob(2).isEmpty, !keyset.blob(3).isEmpty { throw Self.encrypted(name) }
        guard !keyset.allBlobs(2).isEmpty else { throw ProtobufMessage.Malformed() }
        primaryID = UInt32(truncatingIfNeeded: keyset.number(1))
        keys = try keyset.allBlobs(2).map { blob in
            let key = try ProtobufMessage(blob)
            let keyData = try ProtobufMessage(key.blob(1))
            return Key(
                id: UInt32(truncatingIfNeeded: key.number(3)),
                typeURL: String(decoding: keyData.blob(1), as: UTF8.self),
                value: SecretBytes(keyData.blob(2)), status: key.number(2), materialType: keyData.number(3),
                prefixType: key.number(4))
        }
    }

    func binary() -> Data {
        typealias Message = ProtobufMessage
        var result = Message.field(1, number: UInt64(primaryID))
        for key in keys {
            let keyData = [
                Message.field(1, blob: Data(key.typeURL.utf8)), Message.field(2, blob: key.value.insecureExport()),
                Message.field(3, number: key.materialType),
            ]
            let fields = [
                Message.field(1, blob: Data(keyData.joined())), Message.field(2, number: key.status),
                Message.field(3, number: UInt64(key.id)), Message.field(4, number: key.prefixType),
            ]
            result += Message.field(2, blob: Data(fields.joined()))
        }
        return result
    }
}
