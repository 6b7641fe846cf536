#if !APPLE
import AtRest
import Foundation
import Testing

@Suite(.needsServices) struct DeviceSamples {
    let sandbox: Sandbox
    var vault: Vault { sandbox.vault }

    init() throws { sandbox = try Sandbox() }

    @Test func protectingAVault() throws {
        let notes = try Vault.openOrCreate(named: "notes")
        let ledger = try Vault.openOrCreate(named: "ledger", using: [.device(TPM())])
        #expect(try (notes.protectors() + ledger.protectors()).map(\.kind) == ["secret-service", "tpm"])
    }

    @Test func aPIN() throws {
        var seen: [String] = []
        func enter(_ vault: Vault) { seen.append("open") }
        func show(_ remaining: Int?, _ next: Date) { seen.append("\(remaining ?? -1) left") }
        for typed in ["1234", "0000", "1234"] {
            let attempts = PINPolicy(countingIn: SecretService(), limit: 10)
            do {
                let vault = try Vault.openOrCreate(
                    named: "wallet", using: [.device(TPM(), pin: Passphrase(typed), attempts: attempts)])
                enter(vault)
            } catch let error as AtRestError {
                if let state = error.underlyingError as? PINPolicy.Attempts { show(state.remaining, state.nextDate) }
            }
        }
        #expect(seen == ["open", "9 left", "open"])
    }

    @Test func smallSecrets() throws {
        let token = small
        let secrets = Secrets(in: SecretService(), sealedBy: TPM())
        try secrets.set(SecretBytes(token), named: "account.token")
        let stored = try secrets.secret(named: "account.token")

        let owned = vault.secrets(in: SecretService())
        #expect(stored == SecretBytes(token))
        #expect(try owned.names().isEmpty)
    }

    @Test func keys() throws {
        let report = try sandbox.file("report")
        let info = small
        let data = small
        let server = try DeviceKey(generatingOn: SoftwareKeys(), for: .agreement)
        let serverKey = server.publicKey
        let mail = try DeviceKeys(on: TPM(), in: store).findOrCreate(labeled: "mail", for: .agreement).publicKey
        let fromServer = try Encryptor(recipients: [AgeRecipient(mail)]).encrypt(small)
        var sent = ""
        func send(_ pem: String) { sent = pem }
        let keys = DeviceKeys(on: TPM(), in: SecretService())
        let login = try keys.findOrCreate(labeled: "login", for: .signing)
        let signature = try login.signature(for: .file(report))
        send(login.publicKey.pem)

        let key = try keys.findOrCreate(labeled: "mail", for: .agreement)
        let shared = try key.deriveKey(with: serverKey, sharedInfo: info)
        let message = try key.open(key.publicKey.seal(data))
        let recipient = AgeRecipient(key.publicKey)
        let file = try Decryptor(deviceKeys: [key]).decrypt(fromServer)
        #expect(try P256PublicKey(pem: sent).isValidSignature(signature, for: movie))
        #expect(try shared == server.deriveKey(with: mail, sharedInfo: info))
        #expect(message == data)
        #expect(recipient == AgeRecipient(mail))
        #expect(file == small)
    }
}
#endif
