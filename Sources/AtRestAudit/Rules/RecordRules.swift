import Foundation

/// The rules that look at a dictionary's or a row's members together.
enum RecordRules {
    private static let ciphertextWords: [String] = ["cipher", "encrypt", "sealed", "payload", "暗号", "шифр"]

    static func finding(in members: [Value.Member], meanings: [Meaning?]) -> (AuditRule, preview: String)? {
        func bytes(_ name: String) -> ByteBuffer? { members.first { $0.name == name }?.value.bytes }
        guard members.count >= 2 else { return nil }
        if let data = bytes("EncryptionData"), bytes("EncryptionSalt") != nil {
            return (
                .legacyDictionary,
                "\(data.count) bytes" + (data.repeatedCipherBlocks() > 0 ? ", with repeated blocks" : "")
            )
        }
        if let type = bytes("typeUrl"), type.contains("google.crypto.tink."), Pattern.isSecretTinkType(type),
            bytes("value") != nil
        {
            return (.tinkKeyset, "a key's material")
        }
        if bytes("kty") != nil, bytes("d") ?? bytes("k") != nil { return (.privateKey, "a JSON Web Key") }
        guard
            let key = members.indices.first(where: {
                meanings[$0]?.rule == .key
                    && decoded(members[$0].value).map { [16, 24, 32].contains($0.count) && !$0.isSealedField } == true
            })
        else { return nil }
        let hasIV = members.contains { ["iv", "ziv", "nonce"].contains(Names.words(in: $0.name).last) }
        let ciphertext = members.indices.first { index in
            let name = members[index].name.lowercased()
            guard index != key, meanings[index]?.rule != .key,
                !["iv", "nonce", "salt", "tag"].contains(where: name.hasSuffix),
                let value = decoded(members[index].value), value.looksLikeCiphertext,
                [.unknown, .openSSL, .rnCryptor].contains(FileType(recognizing: Data(value.prefix(64)), fileSize: nil))
            else { return false }
            return hasIV || ciphertextWords.contains(where: name.contains)
                || (["data", "zdata", "blob"].contains(name) && value.count.isMultiple(of: 16))
        }
        return ciphertext.map {
            (.keyBesideCiphertext, Place.clipped(members[key].name) + " beside " + Place.clipped(members[$0].name))
        }
    }

    private static func decoded(_ value: Value) -> ByteBuffer? {
        guard case .text(let text) = value else { return value.bytes }
        return text.isUUID ? nil : text.decodedHex() ?? text.decodedBase64()
    }
}
