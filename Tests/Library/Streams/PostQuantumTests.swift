import AtRest
import Foundation
import Testing

@testable import AtRestStreams

extension Trait where Self == ConditionTrait {
    static var needsMLKEM: Self {
        .enabled(if: AgeIdentity.supportsPostQuantum, "this system has no ML-KEM: scripts/with-new-openssl runs it")
    }
}

@Suite struct PostQuantumTests {
    let secret = Bech32.encode(.ramp(32), prefix: "age-secret-key-pq-").uppercased()

    @Test(
        .enabled(
            if: ProcessInfo.processInfo.environment["ATREST_NEW_OPENSSL"] != nil, "it is for scripts/with-new-openssl"))
    func theNewOpenSSLIsFound() { #expect(AgeIdentity.supportsPostQuantum) }

    @Test(.enabled(if: !AgeIdentity.supportsPostQuantum, "this system has ML-KEM"))
    func withoutMLKEMTheErrorNamesWhatIsNeeded() throws {
        let need = Crypto.XWing.requirement
        let recipient = try AgeRecipient(Bech32.encode(.ramp(1216), prefix: "age1pq"))
        expectRefusal(.unsupported, naming: need) { try AgeIdentity.generatePostQuantum() }
        expectRefusal(.unsupported, naming: need) { try AgeIdentity.load(from: .data(secret.data)) }
        expectRefusal(.unsupported, naming: need) { try Encryptor(recipients: [recipient]) }
        let both = ByteInput.data("\(secret)\n\(try AgeIdentity.generate().insecureExport())".data)
        #expect(try AgeIdentity.load(from: both).count == 1)
        expectRefusal(.unsupported, naming: need) { try AgeRecipient.load(fromIdentities: both) }
    }

    @Test func aMistypedIdentityIsCalledThatOnAnySystem() {
        expectRefusal(.invalidArgument, naming: "checksum") { try AgeIdentity(String(secret.dropLast())) }
    }

    @Test(.needsMLKEM) func keysAndFiles() throws {
        let first = try AgeIdentity(secret.lowercased())
        let second = try AgeIdentity.generatePostQuantum()
        #expect(first.insecureExport() == secret)
        #expect(try AgeRecipient(second.recipient.description.uppercased()) == second.recipient)
        let file = try Encryptor(recipients: [first.recipient, second.recipient]).encrypt(.ramp(70_000))
        for identity in [first, second] {
            #expect(try Decryptor(identities: [.generate(), identity]).decrypt(file) == .ramp(70_000))
        }
        let stranger = Decryptor(identities: [
            try .generatePostQuantum(), try AgeIdentity(privateKey: first.privateKey),
        ])
        #expect(failure { try stranger.decrypt(file) }?.code == .wrongKey)
        expectRefusal(.invalidArgument, naming: "mixed") {
            try Encryptor(recipients: [first.recipient, AgeIdentity.generate().recipient])
        }
    }

    @Test(.needsMLKEM) func aRecipientThatIsNoKeyIsRefused() throws {
        let good = try AgeIdentity(secret).recipient.publicKey
        for bad in [Data(repeating: 0xFF, count: 1184) + good.suffix(32), good.prefix(1184) + Data(count: 32)] {
            expectRefusal(.invalidArgument, naming: "not a valid key") {
                try Encryptor(recipients: [AgeRecipient(publicKey: bad)]).encrypt(Data())
            }
        }
    }

    @Test(.needsMLKEM) func aVaultUnderBothKinds() throws {
        let fixture = try VaultFixture()
        let recovery = Protector.recoveryKey(try .generatePostQuantum())
        let vault = try fixture.create(recovery)
        try vault.files.write("x".data, named: "a")
        try vault.rotate()
        try vault.backup(to: fixture.scratch["backup"])
        let restored = try Vault.open(at: fixture.scratch["backup"], using: [recovery])
        #expect(try restored.files.read(named: "a") == "x".data)
        try restored.removeProtector(id: restored.protectors()[0].id)
        let keyring = try FileInspection(fileAt: fixture.scratch["backup/keyring.age"])
        #expect(keyring.age?.recipientTypes == ["mlkem768x25519"])
        #expect(try Vault.doctor(at: restored.url, using: [recovery]).report.isIntact)
    }
}
