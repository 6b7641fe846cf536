import AtRest
import Foundation
import Testing

@testable import AtRestStreams

@Suite struct KeyFileTests {
    // The known answer in age's specification.
    static let secret = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
    static let recipient = "age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj"
    static let plugin = Bech32.encode(.ramp(32), prefix: "age-plugin-yubikey-").uppercased()
    static let postQuantum = Bech32.encode(.ramp(32), prefix: "age-secret-key-pq-").uppercased()

    @Test func knownAnswer() throws {
        let identity = try AgeIdentity(privateKey: SecretBytes(Data(repeating: 0x42, count: 32)))
        #expect(identity.insecureExport() == Self.secret)
        #expect(identity.recipient.description == Self.recipient)
    }

    @Test(arguments: ["%@", "\u{FEFF}%@\r\n", "# clé\r\r%@\r", "\n \t%@ \u{A0}\n\n", "%@ # laptop", "#\n\u{FEFF}%@"])
    func filesAsPeopleSaveThem(template: String) throws {
        for change in [{ $0.lowercased() }, { $0.uppercased() }] as [(String) -> String] {
            func file(_ key: String) -> ByteInput {
                .data(template.replacingOccurrences(of: "%@", with: change(key)).data)
            }
            #expect(try AgeIdentity.load(from: file(Self.secret)).map(\.recipient.description) == [Self.recipient])
            #expect(try AgeRecipient.load(from: file(Self.recipient)).map(\.description) == [Self.recipient])
        }
    }

    @Test(arguments: [
        (secret, "secret key"), (secret.lowercased(), "secret key"), (postQuantum, "secret key"),
        (String(secret.dropFirst(4)), "not an age key"), (String(recipient.dropLast()), "checksum"),
        (recipient.replacingOccurrences(of: "zvk", with: "zv1"), "checksum"), ("ssh-ed25519 AAAA", "not supported"),
        (Bech32.encode(.ramp(1249), prefix: "age1tagpq"), "not supported"),
        (String(Bech32.encode(.ramp(1216), prefix: "age1pq").dropLast()), "checksum"),
    ])
    func aBadRecipientIsNamedByLineAndNotEchoed(text: String, cause: String) throws {
        let error = try #require(failure { try AgeRecipient.load(from: .data("\(Self.recipient)\n\n\(text)".data)) })
        #expect(error.code == .invalidArgument)
        #expect(error.message.contains("line 3"))
        #expect(error.message.contains(cause))
        #expect(!error.description.lowercased().contains(text.suffix(12).lowercased()))
    }

    @Test func aWeakRecipientIsRefused() throws {
        let zero = try AgeRecipient(Bech32.encode(Data(count: 32), prefix: "age"))
        #expect(failure { try Encryptor(recipients: [zero]).encrypt(Data()) }?.code == .invalidArgument)
    }

    @Test func unsupportedIdentitiesAreSkippedOnlyWhereNoOneIsLeftOut() throws {
        let mixed = ByteInput.data("\(Self.plugin)\n\(Self.secret)\n".data)
        #expect(try AgeIdentity.load(from: mixed).count == 1)
        #expect(failure { try AgeRecipient.load(fromIdentities: mixed) }?.message.contains("line 1") == true)
        for text in ["", "# only a comment", Self.plugin, Self.recipient] {
            #expect(failure { try AgeIdentity.load(from: .data(text.data)) }?.code == .invalidArgument)
        }
    }

    @Test(arguments: [true, false])
    func aProtectedIdentityFile(armored: Bool) throws {
        let encryptor = try Encryptor(passphrase: Passphrase("right"), workFactor: 2, armored: armored)
        let file = ByteInput.data(try encryptor.encrypt(Self.secret.data))
        #expect(try AgeIdentity.load(from: file) { try Passphrase("right") }.first?.insecureExport() == Self.secret)
        #expect(failure { try AgeIdentity.load(from: file) { try Passphrase("wrong") } }?.code == .wrongKey)
        #expect(failure { try AgeIdentity.load(from: file) }?.code == .keyMissing)
    }

    @Test func aLockedOrUnsupportedIdentityFileDoesNotBlockAUsableOne() throws {
        let locked = try AgeIdentity.generate()
        let plain = try AgeIdentity(Self.secret)
        let protected = try Encryptor(passphrase: Passphrase("p"), workFactor: 2).encrypt(locked.insecureExport().data)
        let asked = Locked(0)
        let decryptor = try Decryptor(
            identityFiles: [protected, Self.postQuantum.data, Self.secret.data].map { .data($0) }
        ) { _ in
            asked.withValue { $0 += 1 }
            return try Passphrase("p")
        }
        for (identity, prompts) in [(plain, 0), (locked, 1)] {
            #expect(try decryptor.decrypt(Encryptor(recipients: [identity.recipient]).encrypt("hi".data)) == "hi".data)
            #expect(asked.withValue { $0 } == prompts)
        }
    }

    @Test func exportingAKeyNeverReplacesAFile() throws {
        let scratch = try Scratch()
        let output = ByteOutput.file(try scratch.write("key", "the only copy".data))
        #expect(failure { try AgeIdentity.generate().insecureExport(to: output) }?.code == .alreadyExists)
        #expect(failure { try TinkKeyset.generate().insecureExport(to: output) }?.code == .alreadyExists)
        #expect(failure { try SecretBytes.random().insecureExportHex(to: output) }?.code == .alreadyExists)
        #expect(try scratch.read("key") == "the only copy".data)
    }

    @Test func keysetsAsPeopleSaveThem() throws {
        let json = String(decoding: keysetJSON(), as: UTF8.self)
        func binary(_ file: Data) throws -> Data {
            let keyset = try TinkKeyset.load(from: .data(file))
            return released { try keyset.insecureExport(to: $0, as: .binary) }.bytes
        }
        let expected = try binary(json.data)
        let variants = [
            "\u{FEFF}\r\n " + json.replacingOccurrences(of: "\n", with: "\r\n"), "# server key\n" + json + "\n# end",
            json.replacingOccurrences(of: "4000000001", with: "\"4000000001\""),
            json.replacingOccurrences(of: "\"ENABLED\"", with: "1").replacingOccurrences(of: "=", with: ""),
            "// server key\n" + json, json.replacingOccurrences(of: "primaryKeyId", with: "primary_key_id"),
            json.replacingOccurrences(of: "4000000001", with: "-294967295"), expected.hexDigits.uppercased() + "\r\n",
        ]
        for variant in variants { #expect(try binary(variant.data) == expected) }
        #expect(try binary(expected + [0x79] + Data(count: 8)) == expected)
    }

    @Test(arguments: [
        (Data(), "no keyset"), ("{".data, "not valid JSON"), ("{}".data, "no keys"), (secret.data, "age identity"),
        (#"{"encryptedKeyset": "AA==", "keysetInfo": {}}"#.data, "encrypted keyset"),
        (Data([0x12, 1, 0xFF, 0x1A, 1, 0]), "encrypted keyset"), (Data([0xFF, 0xFE, 0x7B, 0]), "UTF-8"),
        (keysetJSON(segmentSize: 56), "too small"), (keysetJSON(keySize: 24), "not 16 or 32"),
        (keysetJSON(hash: 2), "hash"), (keysetJSON(material: .ramp(16)), "shorter"),
        (keysetJSON(version: 1), "version"),
    ])
    func unusableKeysets(file: Data, cause: String) throws {
        let error = try #require(failure { try TinkKeyset.load(from: .data(file)) })
        #expect(error.code == .invalidArgument)
        #expect(error.description.contains(cause))
    }

    @Test func noChangeToAKeysetTrapsOrEchoesTheKey() throws {
        let keyset = try TinkKeyset.load(from: .data(keysetJSON(material: Data(repeating: 0x42, count: 32))))
        for encoding in [TinkKeyset.Encoding.json, .binary] {
            let file = released { try keyset.insecureExport(to: $0, as: encoding) }.bytes
            for variant in file.damagedCopies {
                let text = failure { try TinkKeyset.load(from: .data(variant)) }?.description ?? ""
                #expect(!text.contains("BBB"))
                #expect(!text.contains("QkJC"))
                #expect(!text.contains("CQkJ"))
            }
        }
    }
}
