#if STAND_INS
import AVFoundation
import AtRestApple
import AtRestLegacy
import CoreGraphics
import Security
import Testing

@Suite struct AppleSamples {
    let sandbox: Sandbox
    var vault: Vault { sandbox.vault }

    init() throws { sandbox = try Sandbox() }

    /// A `SecKey` with real mathematics behind it.
    func makeSecKey() throws -> SecKey {
        let (handle, publicKey) = try SoftwareKeys().generate(for: .agreement)
        return SecKey(standInFor: publicKey.x963) { isSigning, input in
            try isSigning
                ? SoftwareKeys().signature(by: handle, digest: input)
                : SoftwareKeys().sharedSecret(of: handle, with: P256PublicKey(x963: input)).insecureExport()
        }
    }

    @Test(.needsServices) func theKeychain() throws {
        let vault = try Vault.openOrCreate(named: "notes")

        let keychain = Keychain(.prompting(.userPresence(reason: "Open your notes")))
        let guarded = try Vault.openOrCreate(named: "diary", using: [.secretStore(keychain)])
        #expect(try (vault.protectors() + guarded.protectors()).map(\.kind) == ["keychain", "keychain"])
    }

    @Test func theSecureEnclave() throws {
        let secKey = try makeSecKey()
        let protector: Protector = SecureEnclaveKeys.isAvailable ? .device(SecureEnclaveKeys()) : .platformStore
        let key = try DeviceKey(secKey, for: .signing)
        #expect(try vault.addProtector(protector).kind == "secure-enclave")
        #expect(try key.publicKey.isValidSignature(key.signature(for: small), for: small))
    }

    @Test func anAgreedKeyString() throws {
        let firstKeys = try [makeSecKey(), makeSecKey()]
        let secondKeys = try [makeSecKey()]
        let bundleID = "com.example.a-long-bundle-identifier"
        let vendorID = UUID().uuidString
        let pairs = try firstKeys.flatMap { first in
            try secondKeys.map { try (DeviceKey(first, for: .agreement), DeviceKey($0, for: .agreement).publicKey) }
        }
        let old = try LegacyFormat.nsDataAES256(
            agreeingBetween: pairs, sharedInfo: bundleID, iv: vendorID, ivOverflow: .allZeros
        ) {
            pair, info, count in try pair.0.deriveKey(with: pair.1, sharedInfo: info, count: count)
        }.checking(.utf8)
        let writer = try LegacyFormat.nsDataAES256(
            agreeingBetween: [pairs[1]], sharedInfo: bundleID, iv: vendorID, keyOverflow: .truncated,
            ivOverflow: .allZeros
        ) {
            // A NUL may or may not have ended the old app's string, and a writer needs one answer.
            SecretBytes(try $0.0.deriveKey(with: $0.1, sharedInfo: $1, count: $2).insecureExport().prefix { $0 != 0 })
        }
        #expect(try old.decrypt(writer.insecureEncrypt(small)) == small)
    }

    @Test func video() throws {
        try vault.files.write(movie, named: "talk.mp4")
        @Sendable nonisolated func log(_ error: any Error) { Issue.record(error) }
        do {
            let asset = try vault.files.asset(named: "talk.mp4")
            let player = AVPlayer(playerItem: AVPlayerItem(asset: asset))
            player.automaticallyWaitsToMinimizeStalling = false
            player.play()
            #expect(asset.resourceLoader.standInRequest(offset: 0, length: 8) != nil)
        }
        let asset = try vault.files.asset(named: "talk.mp4") { error in log(error) }
        #expect(asset.resourceLoader.standInRequest(offset: 0, length: 8) != nil)
    }

    @Test func imagesAndPDFs() throws {
        try vault.files.write(["report.pdf": .data(small), "photos/1.heic": .data(movie)])
        let document = CGPDFDocument(try vault.files.dataProvider(named: "report.pdf"))

        let photo = try vault.files.dataProvider(named: "photos/1.heic")
        let image = CGImageSourceCreateWithDataProvider(photo, nil).flatMap {
            CGImageSourceCreateImageAtIndex($0, 0, nil)
        }
        #expect(document?.standInBytes == small)
        #expect(image?.standInBytes == movie)
    }
}
#endif
