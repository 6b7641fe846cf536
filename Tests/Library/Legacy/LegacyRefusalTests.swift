import AtRestLegacy
import Foundation
import Testing

@Suite struct LegacyRefusalTests {
    let old = OldApp()
    let passphrase: Passphrase

    init() throws { passphrase = try Passphrase("pass") }

    @Test func unusableParameters() {
        let short = SecretBytes(Data.ramp(5))
        expectRefusal(.invalidArgument, naming: "has 5") { try LegacyFormat.cbc(key: short, iv: old.iv) }
        expectRefusal(.invalidArgument, naming: "32 bytes each") {
            try LegacyFormat.rnCryptor(key: short, hmacKey: old.key)
        }
        expectRefusal(.invalidArgument, naming: "not 100") {
            try LegacyFormat.openSSL(passphrase: passphrase, keyBits: 100)
        }
        expectRefusal(.invalidArgument, naming: "a salt") {
            try LegacyFormat.openSSL(passphrase: passphrase, salt: .inHeader(length: 0))
        }
        expectRefusal(.invalidArgument, naming: "not base64") { try LegacyFormat.nsDataAES256(base64Key: "?") }
    }

    @Test(.needsProcesses) func unusableInput() throws {
        let salted = try openSSLEncrypt(.ramp(40), "-aes-256-cbc", "-pbkdf2", "-pass", "pass:pass")
        expectRefusal(.damaged, naming: "header is cut short") {
            try LegacyFormat.openSSL(passphrase: passphrase).decrypt(salted.prefix(12))
        }
        expectRefusal(.invalidArgument, naming: "salt of its own") {
            try LegacyFormat.openSSL(passphrase: passphrase, salt: .unsalted).decrypt(salted)
        }
        expectRefusal(.damaged, naming: "at least 28") {
            try LegacyFormat.sealedBox(key: old.key).decrypt(.ramp(27, start: 200))
        }
        expectRefusal(.unsupported, naming: "version 1") {
            try LegacyFormat.rnCryptor(passphrase: passphrase).decrypt([1, 1] + Data.ramp(80))
        }
        expectRefusal(.damaged, naming: "stray") {
            try old.format.decrypt((String(repeating: "A", count: 100) + "+_AA").data)
        }
    }

    @Test func rnCryptorsSecondKeyIsNamed() throws {
        let body = try Data([3, 0]) + old.iv + old.encrypt(.ramp(40))
        let stored = try body + body.withBuffer { try Crypto.hmac(.sha256, key: old.key, message: $0) }.insecureExport()
        #expect(try LegacyFormat.rnCryptor(key: old.key, hmacKey: old.key).decrypt(stored) == .ramp(40))
        expectRefusal(.wrongKey, naming: "the HMAC key fits") {
            try LegacyFormat.rnCryptor(key: SecretBytes(Data.ramp(32, start: 1)), hmacKey: old.key).decrypt(stored)
        }
    }

    @Test func aValueThatDoesNotDecodeOrThatChangesIsKept() throws {
        let fixture = try VaultFixture()
        let migration = LegacyMigration(into: try fixture.create(), removingOriginals: true)
        nonisolated(unsafe) let defaults = try #require(MemoryDefaults(suiteName: "atrest-test"))
        defaults.values["key"] = Data([0xFF])
        let changing = PlaintextDecoder { plaintext in
            defaults.values["key"] = Data([0xFE])
            return plaintext
        }
        let reports = [
            ("not UTF-8", try migration.migrateDefaults(["key"], from: defaults, format: .unencrypted, as: .text)),
            (
                "not JSON",
                try migration.migrateDefaults(["key"], from: defaults, format: .unencrypted, as: .json([Int].self))
            ),
            ("changed", try migration.migrateDefaults(["key"], from: defaults, format: .unencrypted, as: changing)),
        ]
        for (cause, report) in reports { #expect(report.failures["key"]?.message.contains(cause) == true, "\(report)") }
        #expect(defaults.values["key"] as? Data == Data([0xFE]))
    }
}
