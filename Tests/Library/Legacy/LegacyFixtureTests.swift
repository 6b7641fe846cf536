import Foundation
import Testing

@testable import AtRestLegacy

@Suite(.needsTestData) struct LegacyFixtureTests {
    struct Manifest: Decodable { let fixtures: [Fixture] }

    struct Fixture: Decodable, CustomTestStringConvertible {
        struct Secret: Decodable { let passphrase, keyHex, hmacKeyHex, secretSalt: String? }
        struct Parameters: Decodable {
            let keyBits, iterations, saltLength, stretchingCount: Int?
            let kdf, digest, salt, saltHex, ivHex, padding, algorithm, associatedDataHex, mode, nestedUnder: String?
        }

        let file, kind: String
        let secret: Secret
        let params: Parameters
        let plaintext: FixtureTests.Fixture.Plaintext

        var testDescription: String { file }
        var expected: Data { plaintext.utf8?.data ?? .ramp(plaintext.length, start: plaintext.rampStart ?? 0) }
        func stored() throws -> Data { try TestData.read("fixtures/legacy/" + file) }

        func format() throws -> LegacyFormat {
            let passphrase = try Passphrase(secret.passphrase ?? "-")
            let key = SecretBytes(try hex(secret.keyHex ?? ""))
            let salt = try hex(params.saltHex ?? "")
            let iv = try hex(params.ivHex ?? "")
            switch kind {
            case "openssl-enc":
                let digests: [String?: LegacyDigest] = [
                    "md5": .md5, "sha1": .sha1, "sha256": .sha256, "sha512": .sha512,
                ]
                return try .openSSL(
                    passphrase: passphrase, digest: #require(digests[params.digest]),
                    pbkdf2Iterations: params.kdf == "pbkdf2" ? params.iterations : nil,
                    keyBits: #require(params.keyBits),
                    salt: params.salt == "header" ? .inHeader(length: #require(params.saltLength)) : .given(salt))
            case "raw-cbc": return try .cbc(key: key, iv: iv, isPadded: params.padding == "pkcs7")
            case "rncryptor-password": return .rnCryptor(passphrase: passphrase)
            case "rncryptor-key": return try .rnCryptor(key: key, hmacKey: SecretBytes(hex(secret.hmacKeyHex ?? "")))
            case "combined-box":
                return try .sealedBox(
                    key: key, cipher: params.algorithm == "AES-GCM" ? .aesGCM : .chaCha20Poly1305,
                    associatedData: hex(params.associatedDataHex ?? ""))
            case "recipe-a": return try .pbkdf2CBC(passphrase: passphrase, salt: salt, iv: iv)
            default:
                return .defaultsDictionary(
                    passphrase: passphrase, mode: params.mode == "ecb" ? .ecb : .cbc, entry: params.nestedUnder)
            }
        }
    }

    static func fixtures(where isWanted: (String) -> Bool) throws -> [Fixture] {
        try (TestData.decode("fixtures/legacy/manifest.json") as Manifest).fixtures.filter { isWanted($0.kind) }
    }

    @Test(arguments: try fixtures { $0 != "search-hash" })
    func opens(_ fixture: Fixture) throws {
        let format = try fixture.format()
        let stored = try fixture.stored()
        #expect(try format.decrypt(stored) == fixture.expected)
        #expect(
            try ByteOutput.collecting(capacity: 0) { try format.decrypt(.data(stored), to: $0) } == fixture.expected)
        let reader = try format.reader(for: .data(stored))
        #expect(reader.length == fixture.expected.count)
        #expect(try reader.read(at: 17, count: 30) == fixture.expected.dropFirst(17).prefix(30))
        #expect(reader.isAuthenticated == (fixture.kind.hasPrefix("rncryptor") || fixture.kind == "combined-box"))
    }

    @Test(arguments: try fixtures { $0 == "recipe-b" })
    func aDictionaryWithNoModeIsNeverGuessed(_ fixture: Fixture) throws {
        let format = LegacyFormat.defaultsDictionary(passphrase: try Passphrase(#require(fixture.secret.passphrase)))
        guard fixture.file.contains("ambiguous") else {
            return #expect(try format.decrypt(fixture.stored()) == fixture.expected)
        }
        let error = try #require(failure { try format.decrypt(fixture.stored()) })
        #expect(error.code == .invalidArgument)
        #expect(error.message.contains("ECB and CBC"))
        let isRight = ContentCheck { try $0.read(at: 0, count: 3) == fixture.expected.prefix(3) }
        #expect(try format.checking(isRight).decrypt(fixture.stored()) == fixture.expected)
    }

    @Test(arguments: try fixtures { $0 == "search-hash" })
    func searchHash(_ fixture: Fixture) throws {
        let hash = try LegacySearchHash(
            salt: #require(fixture.secret.secretSalt), stretchingCount: #require(fixture.params.stretchingCount))
        #expect(try hash.hash(of: #require(fixture.plaintext.utf8)).data == fixture.stored().prefix(64))
    }

    @Test(arguments: ["v2/kdf", "v2/password", "v3/kdf", "v3/key", "v3/password"])
    func rnCryptorVectors(_ file: String) throws {
        let text = String(decoding: try TestData.read("vectors/rncryptor/" + file), as: UTF8.self)
        let records = text.components(separatedBy: "\n\n").map { record in
            record.split(separator: "\n").filter { !$0.hasPrefix("#") }.reduce(into: [String: String]()) {
                let name = $1.prefix { $0 != ":" }
                $0[String(name)] = $1.dropFirst(name.count + 1).trimmingCharacters(in: .whitespaces)
            }
        }.filter { $0["title"] != nil }
        #expect(records.count == text.components(separatedBy: "\ntitle:").count - 1)
        for record in records {
            func bytes(_ name: String) throws -> Data {
                try hex(#require(record[name + "_hex"]).filter { !$0.isWhitespace })
            }
            if file.hasSuffix("kdf") {
                let key = try RNCryptor.key(
                    from: SecretBytes(#require(record["password"]).data), salt: bytes("salt"),
                    version: file.hasPrefix("v2") ? 2 : 3)
                #expect(try key.insecureExport() == bytes("key"))
                continue
            }
            let format: LegacyFormat =
                try record["password"].map { .rnCryptor(passphrase: try Passphrase($0)) }
                ?? .rnCryptor(key: SecretBytes(bytes("enc_key")), hmacKey: SecretBytes(bytes("hmac_key")))
            #expect(try format.decrypt(bytes("ciphertext")) == bytes("plaintext"))
        }
    }
}
