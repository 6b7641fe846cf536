import Foundation

/// The rules that look at a dictionary's or a row's members together.
enum RecordRules {
    private static let ciphertextWords: [String] = ["cipher", "encrypt", "sealed", "payload", "暗号", "шифр"]

    struct Finding {
        let rule: AuditRule
        let preview: String
    }

    static func finding(in members: [Value.Member], meanings: [Meaning?]) -> Finding? {
        func bytes(_ name: String) -> ByteBuffer? { members.first { $0.name == name }?.value.bytes }
        guard members.count >= 2 else { return nil }
        if let data = bytes("EncryptionData"), bytes("EncryptionSalt") != nil {
            let repeats = data.repeatedCipherBlocks() > 0 ? ", with repeated blocks" : ""
            return Finding(rule: .legacyDictionary, preview: "\(data.count) bytes" + repeats)
        }
        if let type = bytes("typeUrl"), type.contains("google.crypto.tink."), Pattern.isSecretTinkType(type),
            bytes("value") != nil
        {
            return Finding(rule: .tinkKeyset, preview: "a key's material")
        }
        if bytes("kty") != nil, bytes("d") != nil || bytes("k") != nil {
            return Finding(rule: .privateKey, preview: "a JSON Web Key")
        }
        return keyBesideCiphertext(in: members, meanings: meanings)
    }

    private static func keyBesideCiphertext(in members: [Value.Member], meanings: [Meaning?]) -> Finding? {
        let key = members.indices.first { index in
            guard meanings[index]?.rule == .key, let value = decoded(members[index].value) else { return false }
            return [16, 24, 32].contains(value.count) && !value.isSealedField
        }
        guard let key else { return nil }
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
        guard let ciphertext else { return nil }
        let preview = Place.clipped(members[key].name) + " beside " + Place.clipped(members[ciphertext].name)
        return Finding(rule: .keyBesideCiphertext, preview: preview)
    }

    private static func decoded(_ value: Value) -> ByteBuffer? {
        guard case .text(let text) = value else { return value.bytes }
        return text.isUUID ? nil : text.decodedHex() ?? text.decodedBase64()
    }
}
