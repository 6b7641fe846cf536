import AtRest
import Foundation
import Testing

@Suite struct RecognitionTests {
    static let mp3Frame = Data([0xFF, 0xFB, 0x90, 0x00]) + Data(count: 413)
    static let samples: [(FileType, Data)] = [
        (.png, [0x89] + "PNG\r\n\u{1A}\n".data), (.jpeg, Data([0xFF, 0xD8, 0xFF, 0xE0])), (.gif, "GIF89a\0".data),
        (.heic, "\0\0\0\u{18}ftypheic\0\0\0\0mif1heic".data), (.webp, "RIFF\0\0\0\0WEBPVP8 ".data),
        (.pdf, "%PDF-1.7\n".data), (.zip, "PK\u{3}\u{4}".data), (.gzip, Data([0x1F, 0x8B, 8, 0])),
        (.mp4, "\0\0\0\u{14}ftypisom\0\0\0\0mp41".data), (.mov, "\0\0\0\u{14}ftypqt  \0\0\0\0qt  ".data),
        (.mov, "\0\0\0\u{8}wide\0\0\0\0mdat".data), (.mp3, "ID3\u{4}\0".data), (.mp3, mp3Frame + mp3Frame),
        (.sqlite, "SQLite format 3\0".data), (.propertyList, "bplist00".data),
        (.propertyList, "<?xml version=\"1.0\"?>\n<plist version=\"1.0\">".data), (.text, "\u{FEFF}こんにちは\r\n".data),
        (.text, "The wide world of <plist> files".data), (.age, "age-encryption.org/v1\n".data),
        (.age, "\r\n-----BEGIN AGE ENCRYPTED FILE-----\r\n".data), (.openSSL, "Salted__12345678".data),
        (.openSSL, "U2FsdGVkX18AAAAA\n".data), (.rnCryptor, [3, 1] + Data.random(80, seed: 1)),
        (.unknown, [3, 1] + Data.random(81, seed: 1)), (.unknown, mp3Frame + Data(count: 9)), (.unknown, Data()),
        (.unknown, "\0\0\0\u{18}ftypavif\0\0\0\0mif1avif".data), (.unknown, "caf".data + [0xE9]),
    ]

    @Test(arguments: samples)
    func signatures(type: FileType, content: Data) throws {
        #expect(try FileInspection(of: .data(content)).type == type)
        // No cut of it may trap.
        for length in 0..<content.count { _ = FileType(recognizing: content.prefix(length), fileSize: nil) }
    }

    @Test func textMayBeSampledInTheMiddleOfACharacter() throws {
        for padding in 0..<4 {
            let text = String(repeating: "a", count: padding) + String(repeating: "😀", count: 20_000)
            #expect(try FileInspection(of: .data(text.data)).type == .text)
        }
    }

    @Test func bytesWithNoSignatureAreUnknownAndMayLookRandom() throws {
        for seed in 0..<50 as Range<UInt64> {
            let file = try FileInspection(of: .data(.random(1026, seed: seed)))
            #expect(file.type == .unknown)
            #expect(file.looksRandom)
        }
        #expect(try !FileInspection(of: .data(Data(count: 1026))).looksRandom)
        #expect(try !FileInspection(of: .data(.random(20, seed: 1))).looksRandom)
    }

    @Test(arguments: [
        ("a.jpg", nil), ("A.JPEG", nil), ("a", nil), ("a.dat", nil), ("dir.png/a", nil), (".png", nil),
        ("a.PNG", FileType.png), ("a.jpg.age", .age), ("a.txt", .text),
    ])
    func extensions(name: String, contradicted: FileType?) throws {
        let jpeg = Data([0xFF, 0xD8, 0xFF, 0xE0])
        #expect(try FileInspection(of: .data(jpeg), named: name).contradictedType == contradicted)
    }

    @Test func anAgeFileDescribesItself() throws {
        let file = try Encryptor(passphrase: Passphrase("p"), workFactor: 3).encrypt(.ramp(70_000))
        let age = try #require(FileInspection(of: .data(file)).age)
        #expect(age.recipientTypes == ["scrypt"])
        #expect(age.scryptWorkFactor == 3)
        #expect(age.plaintextLength == 70_000)
        #expect(try FileInspection(of: .data(file.prefix(60))).problem?.code == .damaged)
    }
}
