import AtRest
import Foundation
import Testing

@Suite struct LimitTests {
    func raised(_ limit: WritableKeyPath<Limits, Int>) -> Limits {
        var limits = Limits()
        limits[keyPath: limit] = .max
        return limits
    }

    @Test func recipients() throws {
        let identities = try (0..<1025).map { _ in try AgeIdentity.generate() }
        let recipients = identities.map(\.recipient)
        let first = [identities[0]]
        let limits = raised(\.ageRecipients)
        #expect(failure { try Encryptor(recipients: recipients) }?.code == .limitExceeded)
        let atLimit = try Encryptor(recipients: recipients.dropLast()).encrypt("hi".data)
        #expect(try Decryptor(identities: first).decrypt(atLimit) == "hi".data)
        let over = try Encryptor(recipients: recipients, limits: limits).encrypt("hi".data)
        #expect(failure { try Decryptor(identities: first).decrypt(over) }?.code == .limitExceeded)
        #expect(try Decryptor(identities: first, limits: limits).decrypt(over) == "hi".data)
    }

    @Test(arguments: ["a", String(repeating: "A", count: 64) + "\n"])
    func anEndlessHeaderIsRefusedWithoutBeingRead(filler: String) throws {
        let start = "age-encryption.org/v1\n-> x\n".data
        let source = ReaderTests.CountingSource(start + String(repeating: filler, count: (3 << 20) / filler.count).data)
        #expect(failure { try Decryptor().reader(for: .source(source)) }?.code == .limitExceeded)
        #expect(source.fetched.withValue { $0 } < 1_300_000)
        #expect(failure { try Decryptor(limits: raised(\.ageHeaderBytes)).decrypt(source.data) }?.code == .damaged)
    }

    @Test func scryptCostIsCheckedBeforeThePassphraseIsAskedFor() throws {
        struct Asked: Error {}
        let passphrase = try Passphrase("p")
        var file = try Encryptor(passphrase: passphrase, workFactor: 10).encrypt(Data())
        file.replaceSubrange(try #require(file.range(of: " 10\n".data)), with: " 21\n".data)
        #expect(failure { try Decryptor { throw Asked() }.decrypt(file) }?.code == .limitExceeded)
        #expect(throws: Asked.self) {
            try Decryptor(limits: raised(\.scryptWorkFactor)) { throw Asked() }.decrypt(file)
        }
        #expect(failure { try Encryptor(passphrase: passphrase, workFactor: 21) }?.code == .limitExceeded)
        #expect(failure { try Encryptor(passphrase: passphrase, workFactor: 0) }?.code == .invalidArgument)
    }

    @Test func tinkSegments() throws {
        let large = ByteInput.data(keysetJSON(segmentSize: (16 << 20) + 1))
        #expect(failure { try TinkKeyset.load(from: large) }?.code == .limitExceeded)
        let keyset = try TinkKeyset.load(from: large, limits: raised(\.tinkSegmentBytes))
        #expect(try Decryptor(keyset: keyset).decrypt(Encryptor(keyset: keyset).encrypt("hi".data)) == "hi".data)
        let absurd = ByteInput.data(keysetJSON(segmentSize: .max))
        #expect(
            failure { try TinkKeyset.load(from: absurd, limits: raised(\.tinkSegmentBytes)) }?.code == .limitExceeded)
    }
}
