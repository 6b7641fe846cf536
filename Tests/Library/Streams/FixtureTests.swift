import AtRest
import Foundation
import Testing

@Suite(.needsTestData) struct FixtureTests {
    struct Manifest: Decodable { let fixtures: [Fixture] }

    struct Fixture: Decodable, CustomTestStringConvertible {
        struct Secret: Decodable {
            let identities: [String]?
            let passphrase, keysetJson, keysetBinary: String?
            let p256PrivateHex: String?
        }
        struct Parameters: Decodable {
            let armored: Bool?
            let identityFile, associatedDataHex: String?
        }
        struct Plaintext: Decodable {
            let length: Int
            let rampStart: Int?
            let utf8: String?
        }

        let file, kind: String
        let secret: Secret
        let params: Parameters
        let plaintext: Plaintext

        var testDescription: String { file }
        var expected: Data { plaintext.utf8?.data ?? .ramp(plaintext.length, start: plaintext.rampStart ?? 0) }
    }

    static func fixtures(_ folder: String, kinds: String...) throws -> [Fixture] {
        let manifest: Manifest = try TestData.decode("fixtures/\(folder)/manifest.json")
        return manifest.fixtures.filter { kinds.isEmpty || kinds.contains($0.kind) }
    }

    func check(_ fixture: Fixture, in folder: String, with decryptor: Decryptor) throws {
        let input = ByteInput.file(try TestData.url("fixtures/\(folder)/\(fixture.file)"))
        #expect(try ByteOutput.collecting(capacity: 0) { try decryptor.decrypt(input, to: $0) } == fixture.expected)
        guard fixture.params.armored != true, fixture.kind != "scrypt" else { return }
        #expect(try decryptor.reader(for: input).read(at: 0, count: .max) == fixture.expected)
    }

    @Test(arguments: try fixtures("age", kinds: "x25519", "mixed"))
    func x25519(_ fixture: Fixture) throws {
        for text in try #require(fixture.secret.identities) {
            try check(fixture, in: "age", with: Decryptor(identities: [AgeIdentity(text)]))
        }
        if let name = fixture.params.identityFile {
            let identities = try AgeIdentity.load(from: .file(TestData.url("fixtures/age/" + name)))
            try check(fixture, in: "age", with: Decryptor(identities: identities))
        }
    }

    @Test(.serialized, arguments: try fixtures("age", kinds: "scrypt"))
    func scrypt(_ fixture: Fixture) throws {
        try check(fixture, in: "age", with: Decryptor(passphrase: Passphrase(#require(fixture.secret.passphrase))))
    }

    @Test(arguments: try fixtures("age", kinds: "p256tag", "mixed"))
    func p256tag(_ fixture: Fixture) throws {
        guard fixture.kind != "mixed" || fixture.secret.p256PrivateHex != nil else { return }
        try check(
            fixture, in: "age", with: Decryptor(deviceKeys: [softwareKey(#require(fixture.secret.p256PrivateHex))]))
    }

    @Test(.needsMLKEM, arguments: try fixtures("age", kinds: "mlkem768x25519"))
    func postQuantum(_ fixture: Fixture) throws {
        for text in try #require(fixture.secret.identities) {
            try check(fixture, in: "age", with: Decryptor(identities: [AgeIdentity(text)]))
        }
    }

    @Test(arguments: try fixtures("age", kinds: "mlkem768x25519", "p256tag"))
    func otherRecipientsMatchNoIdentity(_ fixture: Fixture) throws {
        let file = try TestData.read("fixtures/age/" + fixture.file)
        #expect(failure { try Decryptor(identities: [.generate()]).decrypt(file) }?.code == .wrongKey)
    }

    @Test(arguments: try fixtures("tink"))
    func tink(_ fixture: Fixture) throws {
        let binary = try TestData.read("fixtures/tink/" + #require(fixture.secret.keysetBinary))
        let json = try TestData.read("fixtures/tink/" + #require(fixture.secret.keysetJson))
        for file in [binary, json] {
            let keyset = try TinkKeyset.load(from: .data(file))
            #expect(released { try keyset.insecureExport(to: $0, as: .binary) }.bytes == binary)
            let decryptor = Decryptor(
                keyset: keyset, associatedData: try hex(#require(fixture.params.associatedDataHex)))
            let error = failure { try check(fixture, in: "tink", with: decryptor) }
            #expect(error?.code == (fixture.kind == "disabled-key" ? .wrongKey : nil))
        }
    }
}
