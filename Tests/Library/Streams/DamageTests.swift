import AtRest
import Foundation
import Testing

@Suite struct DamageTests {
    let refusals: [AtRestError.Code?] = [.damaged, .wrongKey, .unsupported]

    @Test(arguments: Format.allCases)
    func everyFlippedBitAndEveryCutIsRefused(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let plaintext = Data.ramp(format == .tinySegments ? 150 : 20)
        // Armor's final line end is optional.
        let file = try encryptor.encrypt(plaintext).dropLast(format == .armor ? 1 : 0)
        let variants = file.damagedCopies + [file + Data([0])]
        for (number, variant) in variants.enumerated() {
            let (bytes, error) = released { try decryptor.decrypt(.data(variant), to: $0) }
            #expect(refusals.contains(error?.code), "\(number)")
            #expect(plaintext.starts(with: bytes), "\(number)")
            let seeking = failure { try decryptor.reader(for: .data(variant)).read(at: 0, count: .max) }
            #expect(refusals.contains(seeking?.code), "\(number)")
        }
    }

    @Test(arguments: Format.allCases)
    func aCutIsDamageExceptInsideTinksFirstSegment(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let file = try encryptor.encrypt(.ramp(format == .tinySegments ? 300 : 10))
        for length in 0..<file.count - 1 {
            let looksLikeWrongKey = (format == .tink || format == .tinySegments) && (56..<100).contains(length)
            let error = failure { try decryptor.decrypt(file.prefix(length)) }
            #expect(error?.code == (looksLikeWrongKey ? .wrongKey : .damaged), "\(length)")
        }
    }

    @Test(arguments: Format.seekable)
    func segmentsCannotBeDroppedRepeatedOrSwapped(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let size = format.boundaries[1] - format.boundaries[0] + 16
        let file = try encryptor.encrypt(.ramp(format.boundaries[2] + size - 16))
        let parts = [file.dropLast(3 * size)] + (0..<3).map { file.suffix((3 - $0) * size).prefix(size) }
        #expect(Data(parts.joined()) == file)
        for order in [[0], [0, 1], [0, 1, 2], [0, 1, 3], [0, 2, 1, 3], [0, 1, 1, 2, 3], [0, 1, 2, 3, 3]] {
            let changed = Data(order.map { parts[$0] }.joined())
            #expect(failure { try decryptor.decrypt(changed) }?.code == .damaged, "\(order)")
            #expect(failure { try decryptor.reader(for: .data(changed)).read(at: 0, count: .max) }?.code == .damaged)
        }
        #expect(failure { try decryptor.decrypt(parts[0] + parts[1]) }?.message.contains("is cut short") == true)
    }

    @Test func workersReleaseExactlyWhatLiesBeforeTheFirstDamage() throws {
        let (encryptor, decryptor) = try Format.tink.keys()
        let plaintext = Data.ramp(6 << 20)
        let file = try encryptor.encrypt(plaintext)
        for segment in 40..<56 {
            let changed = file.flipping(bit: (segment * 65536 + 9) * 8).flipping(bit: (segment + 4) * 65536 * 8)
            let (bytes, error) = released { try decryptor.decrypt(.data(changed), to: $0) }
            #expect(bytes == plaintext.prefix(segment * 65520 - 40))
            #expect(error?.message.contains("segment \(segment),") == true)
        }
    }
}
