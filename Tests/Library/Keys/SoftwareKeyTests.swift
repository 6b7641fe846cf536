import AtRest
import Foundation
import Testing

@Suite struct SoftwareKeyTests {
    /// Made by Apple's implementation: from its Security project's tests, and from jedda/ecies.
    @Test(arguments: [
        (
            ECIES.zeroIV, "a1b07236b45ca13e319812152616bc1a03fd964329e1efb740a9288a860d25df",
            "044ec858559c71a225ee7eca7df83943ebe424c24556c1cff02e42fc03f35ba823510ca72464681b8570e1412c1538bfc9f510613495ed5bf5f025c4ff721e7060",
            "082ee2e9703692c52c3316aaf09aa09c4aa4916d849ab7ef07b9a2aad7d0aae0", "KNOWN PLAINTEXT\0"
        ),
        (
            .variableIV, "71a1c67a6ede41bf9d6e68cc3649f934c542f2fa3329c2710583ea31d5e29d14",
            "048eac0421b27fdd7a190495dc31cebe61713a6cdb57da6ad3cc1c39d29a7a93f6fd0b5ea63f4cef57589335dfe8ea88b2d0f2c952317e700c7d4a71673a021c36",
            "da958473cf086a1f083b2ba44d975176f4f55d2cdb491f8f7cc8949f9685bf", "P256-SHA256-VIV"
        ),
    ])
    func applesECIES(form: ECIES, scalar: String, share: String, rest: String, plaintext: String) throws {
        let key = try softwareKey(scalar)
        let message = try hex(share + rest)
        #expect(try key.open(message, as: form) == plaintext.data)
        #expect(try key.open(key.publicKey.seal(Data(), as: form), as: form) == Data())
        #expect(failure { try key.open(message, as: form == .zeroIV ? .variableIV : .zeroIV) }?.code == .wrongKey)
        for copy in message.damagedCopies {
            #expect([.damaged, .wrongKey].contains(failure { try key.open(copy, as: form) }?.code))
        }
    }

    @Test func publicKeysInEveryFormAndNoneOffTheCurve() throws {
        let key = try DeviceKey(generatingOn: SoftwareKeys(), for: .signing).publicKey
        let typed = "\u{FEFF}\r\n " + key.pem.replacingOccurrences(of: "\n", with: " \r\n\r\n")
        #expect(
            try [P256PublicKey(pem: typed), P256PublicKey(der: key.der), P256PublicKey(x963: key.compressed)] == [
                key, key, key,
            ])
        for bad in [key.x963.flipping(bit: 300), Data([0]), [6] + key.x963.dropFirst(), [4] + Data(count: 64), Data()] {
            #expect(failure { try P256PublicKey(x963: bad) }?.code == .invalidArgument)
        }
        for bad in key.der.damagedCopies { #expect(failure { try P256PublicKey(der: bad) }?.code == .invalidArgument) }
    }

    @Test func aSignatureIsGoodOnlyWhole() throws {
        let key = try DeviceKey(generatingOn: SoftwareKeys(), for: .signing)
        let signature = try key.signature(for: .ramp(200_000))
        #expect(try key.publicKey.isValidSignature(signature, for: .ramp(200_000)))
        #expect(try !key.publicKey.isValidSignature(signature, for: .ramp(5)))
        let short = try key.signature(for: Data())
        for copy in short.damagedCopies + [short + [0]] {
            #expect((try? key.publicKey.isValidSignature(copy, for: Data())) != true)
        }
        #expect(failure { try key.publicKey.isValidSignature(short.dropLast(), for: Data()) }?.code == .damaged)
    }

    @Test func aKeyHasOneUsageAndSaysThatItIsSoftware() throws {
        let signing = try DeviceKey(generatingOn: SoftwareKeys(), for: .signing)
        let agreeing = try DeviceKey(generatingOn: SoftwareKeys(), for: .agreement)
        let file = try ByteOutput.collecting(capacity: 0, signing.insecureExport)
        let loaded = try DeviceKey.load(from: .data(file))
        #expect(loaded.publicKey == signing.publicKey)
        #expect("\(loaded)" == "DeviceKey(software, for signing)")
        let forged = String(decoding: file, as: UTF8.self).replacingOccurrences(of: "software", with: "tpm")
        #expect(try !DeviceKey.load(from: .data(forged.data)).device.isHardware)
        let refused: [() throws -> Any] = [
            { try loaded.deriveKey(with: agreeing.publicKey) }, { try agreeing.signature(for: Data()) },
            { try Decryptor(identityFiles: [.data(file)]) { _ in try Passphrase("") } },
            { try DeviceKey.load(from: .data(forged.data), on: Platform.hardware) },
            { try agreeing.deriveKey(with: loaded.publicKey, count: 0) },
            { try Vault.temporary().addProtector(.device(SoftwareKeys())) },
            { try Secrets(in: MemoryStore(), sealedBy: SoftwareKeys()).set(.random(), named: "a") },
        ]
        for attempt in refused { #expect(failure(of: attempt)?.code == .invalidArgument) }
    }

    @Test func labelsInAFolder() throws {
        let scratch = try Scratch()
        try checkLabels(DeviceKeys(on: SoftwareKeys(), inFolder: scratch["keys"]))
    }

    @Test func aVaultsSecretsDieWithIt() throws {
        let fixture = try VaultFixture()
        let store = MemoryStore()
        let vault = try fixture.create()
        try vault.secrets(in: store).set(SecretBytes("a login".data), named: "token")
        try vault.rotate()
        #expect(try fixture.open().secrets(in: store).secret(named: "token") == SecretBytes("a login".data))
        #expect(store.items.withValue { $0.values.allSatisfy { $0.insecureExport().range(of: "login".data) == nil } })
        // The app is deleted and installed again, and the store has survived.
        try fixture.copy("vault", to: "old")
        try Folders.removeTree(fixture.url.path)
        #expect(try fixture.create().secrets(in: store).names() == [])
        try Vault.destroy(at: fixture.scratch["old"], deletingKeysFrom: [store])
        #expect(store.items.withValue { $0.isEmpty })
    }
}

func checkLabels(_ keys: DeviceKeys) throws {
    #expect(try keys.find(labeled: "../é") == nil)
    #expect(try keys.labels() == [])
    let racing = try (0..<6).map { _ in
        Background { try keys.findOrCreate(labeled: "../e\u{301}", for: .signing).publicKey }
    }.map { try $0.value() }
    #expect(failure { try keys.create(labeled: "../é", for: .signing) }?.code == .alreadyExists)
    #expect(failure { try keys.findOrCreate(labeled: "../é", for: .agreement) }?.code == .invalidArgument)
    let key = try #require(try keys.find(labeled: "../é"))
    #expect(Set(racing) == [key.publicKey])
    #expect(try key.publicKey.isValidSignature(key.signature(for: Data()), for: Data()))
    _ = try keys.create(labeled: "B", for: .agreement)
    #expect(try keys.labels() == ["../é", "B"])
    for _ in 0..<2 { try keys.delete(labeled: "../é") }
    #expect(try keys.labels() == ["B"])
}
