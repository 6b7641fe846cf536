import AtRest
import Foundation
import Testing

@Suite struct ReaderTests {
    final class CountingSource: ByteRangeSource {
        let data: Data
        let fetched = Locked(0)
        var length: Int64 { Int64(data.count) }

        init(_ data: Data) { self.data = data }

        func read(at offset: Int64, count: Int) throws -> Data {
            fetched.withValue { $0 += count }
            return data[Int(offset)..<Int(offset) + count]
        }
    }

    struct Source: ByteRangeSource {
        let length: Int64
        let answer: @Sendable (Int) throws -> Data

        func read(at offset: Int64, count: Int) throws -> Data { try answer(count) }
    }

    @Test(arguments: Format.seekable)
    func rangesOutOfOrderFromEightThreads(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let plaintext = Data.ramp(format == .tinySegments ? 30_000 : 3_000_000)
        let scratch = try Scratch()
        let reader = try decryptor.reader(for: .file(scratch.write("f", encryptor.encrypt(plaintext))))
        #expect(reader.length == plaintext.count)
        let group = DispatchGroup()
        let matches = Locked(0)
        for seed in 0..<8 as Range<UInt64> {
            group.enter()
            Thread.detachNewThread {
                defer { group.leave() }
                var generator = SeededGenerator(state: seed)
                for _ in 0..<100 {
                    let offset = Int.random(in: 0...plaintext.count, using: &generator)
                    let count = Int.random(in: 0...plaintext.count, using: &generator) >> Int(generator.next() % 16)
                    guard
                        (try? reader.read(at: Int64(offset), count: count)) == plaintext.dropFirst(offset).prefix(count)
                    else { continue }
                    matches.withValue { $0 += 1 }
                }
            }
        }
        group.wait()
        #expect(matches.withValue { $0 } == 800)
    }

    @Test(arguments: Format.allCases)
    func rangesAtTheEdges(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        for size in [0, format.boundaries[1], format.boundaries[1] + 5] {
            let plaintext = Data.ramp(size)
            let input = ByteInput.data(try encryptor.encrypt(plaintext))
            let reader = format == .armor ? nil : try decryptor.reader(for: input)
            let edge = format.boundaries[0]
            for offset in [0, 1, edge - 1, edge, edge + 1, max(0, size - 1), size, size + 1, .max] {
                for count in [0, 1, 2, edge, .max] {
                    let expected = plaintext.dropFirst(min(offset, size)).prefix(min(count, size))
                    let copied = released {
                        try decryptor.decrypt(input, to: $0, offset: Int64(offset), length: Int64(count))
                    }
                    #expect(copied.bytes == expected)
                    #expect(copied.error == nil)
                    if let reader { #expect(try reader.read(at: Int64(offset), count: count) == expected) }
                }
            }
        }
    }

    @Test func negativeRangesArmorAndPipesAreRefused() throws {
        let (encryptor, decryptor) = try Format.age.keys()
        let reader = try decryptor.reader(for: .data(encryptor.encrypt(.ramp(9))))
        #expect(failure { try reader.read(at: -1, count: 1) }?.code == .invalidArgument)
        #expect(failure { try reader.read(at: 0, count: -1) }?.code == .invalidArgument)
        let armored = try Format.armor.keys().encryptor.encrypt(Data())
        #expect(failure { try decryptor.reader(for: .data(armored)) }?.code == .unsupported)
        #expect(failure { try decryptor.reader(for: .handle(Pipe().fileHandleForReading)) }?.code == .unsupported)
    }

    @Test(arguments: [Format.age, .tink])
    func onlyTheNeededSegmentsAreFetchedAndOpened(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let plaintext = Data.ramp(5_000_000)
        let source = CountingSource(try encryptor.encrypt(plaintext).flipping(bit: 8 * 1_000_000))
        let reader = try decryptor.reader(for: .source(source))
        #expect(source.fetched.withValue { $0 } < 140_000)

        source.fetched.withValue { $0 = 0 }
        for offset in stride(from: 3_000_000, to: 3_060_000, by: 1000) {
            #expect(try reader.read(at: Int64(offset), count: 1000) == plaintext[offset..<offset + 1000])
        }
        #expect(source.fetched.withValue { $0 } <= 2 * 65552)
        #expect(failure { try reader.read(at: 999_000, count: 10) }?.code == .damaged)
        #expect(try reader.read(at: 5, count: 5) == plaintext[5..<10])
    }

    @Test func aSourceThatMisbehavesIsAnErrorAndItsOwnErrorsPassThrough() throws {
        let decryptor = try Format.age.keys().decryptor
        for change in [-1, 1] {
            let source = Source(length: 9999) { Data(count: $0 + change) }
            #expect(failure { try decryptor.reader(for: .source(source)) }?.code == .io)
        }
        for length in [-1, Int64.max] {
            let source = Source(length: length) { Data(count: $0) }
            #expect(failure { try decryptor.reader(for: .source(source)) }?.code == .invalidArgument)
        }
        struct Offline: Error {}
        #expect(throws: Offline.self) { try decryptor.reader(for: .source(Source(length: 9) { _ in throw Offline() })) }
    }

    @Test func aReaderOutlivesReplacementAndNoticesACut() throws {
        let (encryptor, decryptor) = try Format.age.keys()
        let scratch = try Scratch()
        try encryptor.encrypt(.data(.ramp(300_000)), to: .file(scratch["f"]))
        let reader = try decryptor.reader(for: .file(scratch["f"]))
        let handle = try FileHandle(forWritingTo: scratch["f"])
        try encryptor.encrypt(.data(Data()), to: .file(scratch["f"]))
        #expect(try reader.read(at: 0, count: 9) == .ramp(9))
        try handle.truncate(atOffset: 100_000)
        #expect(failure { try reader.read(at: 100_000, count: 9) }?.code == .damaged)
    }

    @Test func aHandleIsReadFromItsPosition() throws {
        let (encryptor, decryptor) = try Format.tink.keys()
        let scratch = try Scratch()
        let handle = try FileHandle(forReadingFrom: scratch.write("f", "prefix".data + encryptor.encrypt(.ramp(99))))
        try handle.seek(toOffset: 6)
        #expect(try decryptor.reader(for: .handle(handle)).read(at: 0, count: 200) == .ramp(99))
    }
}
