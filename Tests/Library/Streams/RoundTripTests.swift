import AtRest
import Foundation
import Testing

@testable import AtRestStreams

@Suite struct RoundTripTests {
    @Test(arguments: Format.allCases)
    func sizesAroundSegmentsAndBatches(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let batchEnds = [262_144, 262_040, 262_040 + 262_080, 3120 * 84 - 40, 2 << 20]
        for size in [0, 1, 3 << 20] + (format.boundaries + batchEnds).flatMap({ [$0 - 1, $0, $0 + 1] }) {
            let plaintext = Data.ramp(size)
            let whole = try encryptor.encrypt(plaintext)
            let pushed = released { try encryptor.withWriter(to: $0) { try $0.write(plaintext) } }.bytes
            #expect(whole.count == pushed.count, "\(size)")
            #expect(try decryptor.decrypt(whole) == plaintext, "\(size)")
            #expect(try decryptor.decrypt(pushed) == plaintext, "\(size)")
        }
    }

    @Test func aFullSegmentIsNotFollowedByAnEmptyOne() throws {
        #expect(try Format.age.keys().encryptor.encrypt(.ramp(65536)).count == 168 + 16 + 65536 + 16)
        #expect(try Format.tink.keys().encryptor.encrypt(.ramp(65480)).count == 65536)
    }

    @Test func tinkAcceptsAnEmptyLastSegment() throws {
        let keyset = try TinkKeyset.load(from: .data(keysetJSON(segmentSize: 100)))
        let (header, scheme) = try TinkFormat.begin(key: keyset.primaryKey, associatedData: Data())
        let codec = try SegmentCodec(scheme)
        let file = try [Data.ramp(44), Data()].enumerated().reduce(header) { file, segment in
            let batch = SegmentBatch(
                firstIndex: Int64(segment.offset), bytes: ByteBuffer(copying: segment.element),
                endsStream: segment.offset == 1)
            return file + Data(try codec.seal(batch, into: ByteBuffer(count: 100)))
        }
        #expect(try Decryptor(keyset: keyset).decrypt(file) == .ramp(44))
        #expect(try Decryptor(keyset: keyset).reader(for: .data(file)).read(at: 0, count: 99) == .ramp(44))
    }

    @Test func aNonceIsNeverReusedAfterTinksLastIndex() throws {
        let scheme = try TinkFormat.begin(key: TinkKeyset.generate().primaryKey, associatedData: Data()).1
        let batch = SegmentBatch(firstIndex: 1 << 32, bytes: .empty, endsStream: true)
        #expect(failure { try SegmentCodec(scheme).seal(batch, into: ByteBuffer(count: 16)) }?.code == .limitExceeded)
    }

    @Test func armorAtEveryLengthAndWithEitherLineEnd() throws {
        let (encryptor, decryptor) = try Format.armor.keys()
        for size in Array(0...150) + Array(48_900...49_000) {
            let text = String(decoding: try encryptor.encrypt(.ramp(size)), as: UTF8.self)
            let body = text.split(separator: "\n", omittingEmptySubsequences: false).dropFirst().dropLast(2)
            #expect(body.dropLast().allSatisfy { $0.utf8.count == 64 })
            #expect(body.last?.isEmpty == false)
            let fromWindows = "\u{FEFF}\r\n" + text.replacingOccurrences(of: "\n", with: "\r\n") + " \r\n"
            #expect(try decryptor.decrypt(text.data) == .ramp(size))
            #expect(try decryptor.decrypt(fromWindows.data) == .ramp(size))
        }
    }

    @Test(arguments: Format.allCases)
    func everyFileGetsItsOwnKey(_ format: Format) throws {
        let encryptor = try format.keys().encryptor
        #expect(try encryptor.encrypt(Data(count: 99)).suffix(99) != encryptor.encrypt(Data(count: 99)).suffix(99))
    }

    @Test func dataThatIsASliceWorks() throws {
        let (encryptor, decryptor) = try Format.age.keys()
        let slice = Data.ramp(500).dropFirst(100)
        #expect(try decryptor.decrypt((Data(count: 7) + encryptor.encrypt(slice)).dropFirst(7)) == slice)
    }

    @Test func eachOfManyRecipientsOpensTheFile() throws {
        let identities = try (0..<20).map { _ in try AgeIdentity.generate() }
        let file = try Encryptor(recipients: identities.map(\.recipient)).encrypt("hi".data)
        for identity in identities {
            #expect(try Decryptor(identities: [.generate(), identity]).decrypt(file) == "hi".data)
        }
        #expect(failure { try Decryptor(identities: [.generate()]).decrypt(file) }?.code == .wrongKey)
        #expect(failure { try Decryptor().decrypt(file) }?.code == .keyMissing)
        #expect(failure { try Encryptor(recipients: []) }?.code == .invalidArgument)
    }

    @Test func aPassphraseIsWrittenAsGivenAndReadInEitherForm() throws {
        let composed = "\u{E9}\u{E9}"
        let decomposed = "e\u{301}e\u{301}"
        let mixed = "\u{E9}e\u{301}"
        func opens(written: String, typed: String) throws -> Bool {
            let file = try Encryptor(passphrase: Passphrase(written), workFactor: 2).encrypt("hi".data)
            return failure { try Decryptor(passphrase: Passphrase(typed)).decrypt(file) } == nil
        }
        #expect(try opens(written: composed, typed: decomposed))
        #expect(try opens(written: decomposed, typed: composed))
        #expect(try opens(written: mixed, typed: mixed))
        #expect(try !opens(written: mixed, typed: composed))
    }

    @Test func associatedDataMustMatchAndMayBeLong() throws {
        let keyset = try TinkKeyset.generate()
        let context = Data.ramp(100_000)
        let file = try Encryptor(keyset: keyset, associatedData: context).encrypt("hi".data)
        #expect(try Decryptor(keyset: keyset, associatedData: context).decrypt(file) == "hi".data)
        let other = Decryptor(keyset: keyset, associatedData: context.flipping(bit: 799_999))
        #expect(failure { try other.decrypt(file) }?.code == .wrongKey)
    }
}
