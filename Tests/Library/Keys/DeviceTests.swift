#if !APPLE
import Foundation
import Testing

@testable import AtRest
@testable import AtRestKeys

/// Against swtpm and gnome-keyring.
@Suite(.needsServices) struct DeviceTests {
    let fixture: VaultFixture
    let tpm = CountedTPM()

    init() throws { fixture = try VaultFixture() }

    func pin(_ text: String, _ policy: PINPolicy? = nil) throws -> Protector {
        .device(tpm, pin: try Passphrase(text), attempts: policy, workFactor: 2)
    }
    func open(_ protector: Protector) throws -> Vault { try Vault.open(at: fixture.url, using: [protector]) }

    @Test func labelsInTheKeyring() throws {
        try checkLabels(DeviceKeys(on: TPM(), in: SecretService(), namespace: UUID().uuidString))
    }

    @Test(arguments: [false, true])
    func namedSecrets(isSealed: Bool) throws {
        let store = SecretService()
        let namespace = UUID().uuidString.lowercased()
        let secrets = Secrets(in: store, sealedBy: isSealed ? TPM() : nil, namespace: namespace)
        for value in [Data([0, 0xFF, 0]), Data(), "a login".data] {
            for name in ["a", "太郎 'b'"] { try secrets.set(SecretBytes(value), named: name) }
            #expect(try secrets.secret(named: "a") == SecretBytes(value))
        }
        let items = try store.names(withPrefix: "atrest.secret." + namespace).sorted()
        let stored = try #require(try store.secret(named: items[0]))
        #expect(try secrets.names() == ["a", "太郎 'b'"])
        #expect(items.count == 2)
        #expect((stored.insecureExport().range(of: "login".data) == nil) == isSealed)
        #expect(
            failure {
                try Secrets(in: store, sealedBy: isSealed ? nil : TPM(), namespace: namespace).secret(named: "a")
            }?.code == .damaged)
        if isSealed {
            try store.setSecret(stored, named: items[1])
            #expect(failure { try secrets.secret(named: "太郎 'b'") }?.code == .damaged)
        }
        for _ in 0..<2 { try secrets.delete(named: "a") }
        #expect(try secrets.secret(named: "a") == nil)
    }

    @Test func aVaultByNameUsesTheKeyring() throws {
        let directory = VaultDirectory(fixture.scratch["accounts"])
        try Vault.openOrCreate(named: "notes", in: directory).preferences.set("abc", for: token)
        #expect(try Vault.open(named: "notes", in: directory).preferences.value(for: token) == "abc")
        let error = failure {
            try Vault.openOrCreate(at: fixture.url, using: [.secretStore(SecretService(libraryName: "libnothing.so"))])
        }
        #expect(error?.hint?.contains("install libsecret") == true)
        #expect(try fixture.scratch.names() == ["accounts"])
    }

    @Test func openingTakesTwoOperationsAndUsingNone() throws {
        _ = try fixture.create(.device(tpm))
        tpm.operations.withValue { $0 = 0 }
        let vault = try open(.device(tpm))
        try vault.files.write(Data(), named: "f")
        try vault.rotate()
        #expect(try vault.verify().isIntact)
        #expect(tpm.operations.withValue { $0 } == 2)
    }

    /// Each is what someone without the hardware would need, to know the key that wraps the identity.
    @Test(arguments: ["public key", "software key", "off the curve", "id"])
    func whatIsPlantedIsRefused(plant: String) throws {
        _ = try Vault.create(at: fixture.url, using: [.device(tpm)])
        var manifest = try #require(JSONValue(parsing: fixture.scratch.read("vault/vault.json")))
        var entry = try #require(manifest["protectors"]?.array?.first)
        let keys = try #require(entry["keys"]?.hexBytes)
        let theirs = try SoftwareKeys().generate(for: .agreement)
        let der = P256Encoding.privateKeyInfo(theirs.handle, point: theirs.publicKey.x963).insecureExport()
        let software = theirs.publicKey.x963 + [0, 0, 0, UInt8(der.count)] + der
        let planted = [
            "public key": theirs.publicKey.x963 + keys.dropFirst(65), "software key": software + software,
            "off the curve": keys.flipping(bit: 99),
        ]
        entry["keys"] = .string((planted[plant] ?? keys).hexDigits)
        if plant == "id" { entry["id"] = .string("another") }
        manifest["protectors"] = .array([entry])
        try fixture.scratch.write("vault/vault.json", manifest.encoded())
        try Files.remove(fixture.scratch["vault/keyring.spare"].path)
        let cause = [
            "public key": "do not agree", "software key": "not one that a TPM holds",
            "off the curve": "not on the curve", "id": "has been changed",
        ]
        let error = failure { try open(.device(tpm)) }
        #expect(error?.message.contains(cause[plant] ?? "?") == true, "\(error?.message ?? "")")
    }

    @Test func aPINIsNotBypassedUnasked() throws {
        #expect(failure { try fixture.create(pin("1234")) }?.code == .invalidArgument)
        let vault = try Vault.create(at: fixture.url, using: [pin("1234"), .recoveryKey(fixture.identity)])
        #expect(failure { try open(.device(tpm)) }?.message.contains("needs its PIN") == true)
        #expect(failure { try open(pin("1235")) }?.code == .wrongKey)
        #expect(failure { try vault.addProtector(.device(tpm)) }?.code == .invalidArgument)
        try vault.replaceProtector(id: vault.protectors()[0].id, with: pin("é"))
        try vault.addProtector(Protector.device(tpm).bypassingPIN)
        #expect(failure { try open(pin("1234")) }?.code == .wrongKey)
        #expect(try open(pin("e\u{301}")).protectors().map(\.needsPIN) == [false, true, false])
    }

    @Test func triesAreCountedBeforeTheyAreMade() throws {
        let store = SecretService()
        let wait = Locked(0.0)
        let policy = PINPolicy(countingIn: store, limit: 4) { failures in
            .seconds(failures < 2 ? 0 : wait.withValue { $0 })
        }
        func refusal(_ text: String) -> (AtRestError.Code?, Int?) {
            let error = failure { try open(pin(text, policy)) }
            return (error?.code, (error?.underlyingError as? PINPolicy.Attempts)?.remaining)
        }
        _ = try Vault.create(at: fixture.url, using: [pin("1234"), .recoveryKey(fixture.identity)])
        #expect(refusal("0") == (.wrongKey, 3))
        #expect(refusal("1234") == (nil, nil))
        #expect(refusal("0") == (.wrongKey, 3))
        tpm.failure.withValue { $0 = AtRestError(.keyUnavailable, "it is busy") }
        #expect(refusal("0") == (.keyUnavailable, nil))
        tpm.failure.withValue { $0 = nil }
        wait.withValue { $0 = 3600 }
        #expect(refusal("0") == (.wrongKey, 2))
        #expect(refusal("1234") == (.keyUnavailable, 2))
        wait.withValue { $0 = 0 }
        // However they race, two tries are left.
        let codes = try (0..<8).map { _ in Background { failure { try open(pin("0", policy)) }?.code } }.map {
            try $0.value()
        }
        #expect((codes + [refusal("0").0, refusal("0").0]).count { $0 == .wrongKey } == 2)
        #expect(refusal("1234") == (.lockedOut, 0))
        let vault = try fixture.open()
        try vault.replaceProtector(id: vault.protectors()[0].id, with: pin("5678"))
        #expect(refusal("5678") == (nil, nil))
        #expect([4, 5, 6, 7, .max].map(PINPolicy.growingDelay).map(\.components.seconds) == [0, 30, 60, 120, 3600])
    }

    @Test func aRightPINCostsAnotherNoTry() throws {
        let policy = PINPolicy(countingIn: MemoryStore(), limit: 2)
        let vault = try fixture.create()
        #expect(failure { try vault.addProtector(pin("1111")) }?.code == .invalidArgument)
        try vault.replaceProtector(id: vault.protectors()[0].id, with: pin("1111"))
        try vault.addProtector(pin("2222"))
        for text in ["2222", "2222", "2222", "1111"] { #expect(failure { try open(pin(text, policy)) } == nil) }
    }

    @Test func theKeyringBearsDeletesByOthers() throws {
        let secrets = Secrets(in: SecretService(), namespace: UUID().uuidString)
        let threads = (0..<6).map { number in
            Background {
                try (0..<4).allSatisfy { _ in
                    try secrets.set(.random(), named: "\(number)")
                    defer { #expect(failure { try secrets.delete(named: "\(number)") } == nil) }
                    return try secrets.names().contains("\(number)")
                }
            }
        }
        #expect(try threads.allSatisfy { try $0.value() })
    }

    @Test func aTryThatNeverEndsStaysCounted() throws {
        let store = MemoryStore()
        let policy = PINPolicy(countingIn: store, limit: 1)
        try policy.counting(under: "v.1", inVault: "v.") {
            // What the next launch would find, were this one killed here.
            #expect(failure { try policy.counting(under: "v.1", inVault: "v.") {} }?.code == .lockedOut)
        }
        store.readFailure.withValue { $0 = AtRestError(.keyUnavailable, "locked") }
        #expect(
            failure { try policy.counting(under: "v.1", inVault: "v.") { Issue.record("it was tried uncounted") } }?
                .code
                == .keyUnavailable)
    }

    @Test(.needsProcesses) func eightThreadsLeakNoSlot() throws {
        let signing = try DeviceKey(generatingOn: TPM(), for: .signing)
        let agreeing = try DeviceKey(generatingOn: TPM(), for: .agreement)
        let peer = try DeviceKey(generatingOn: SoftwareKeys(), for: .agreement)
        let expected = try peer.deriveKey(with: agreeing.publicKey)
        let threads = (0..<8).map { _ in
            Background {
                try (0..<125).allSatisfy { number in
                    switch number % 25 {
                    case 0: try DeviceKey(generatingOn: TPM(), for: .signing).publicKey != signing.publicKey
                    case 1: failure { try TPM().signature(by: .random(), digest: Data(count: 32)) } != nil
                    case 2...12: try signing.publicKey.isValidSignature(signing.signature(for: Data()), for: Data())
                    default: try agreeing.deriveKey(with: peer.publicKey) == expected
                    }
                }
            }
        }
        #expect(try threads.allSatisfy { try $0.value() })
        // Other tests use the TPM meanwhile, so one empty answer is enough.
        try waitUntil {
            try python("import os; exit(os.system('tpm2_getcap handles-transient'))", input: Data()).isEmpty
        }
    }
}
#endif
