import AtRest
import Foundation
import Testing

@Suite struct FileSalvageTests {
    let scratch: Scratch
    let plain = Data.ramp(400_000, start: 1).map { $0 | 1 }

    init() throws { scratch = try Scratch() }

    /// Every byte is the original, or else is a zero in a range that the report names.
    private func check(_ report: FileSalvageReport, mostLost: Int) throws {
        var expected = Data(plain.prefix(Int(report.length)))
        for range in report.lostRanges { expected.resetBytes(in: Int(range.lowerBound)..<Int(range.upperBound)) }
        #expect(try scratch.read("out") == expected)
        #expect(report.lostRanges.map(\.count).reduce(0, +) <= mostLost)
    }

    @Test(arguments: [false, true]) func eachLostBlockCostsItsSegments(isTink: Bool) throws {
        let identity = try AgeIdentity.generate()
        let keyset = try TinkKeyset.generate()
        let encryptor = try isTink ? Encryptor(keyset: keyset) : Encryptor(recipients: [identity.recipient])
        let decryptor = isTink ? Decryptor(keyset: keyset) : Decryptor(identities: [identity])
        let sealed = try encryptor.encrypt(Data(plain))
        func salvage(after harm: Harm) throws -> FileSalvageReport {
            try scratch.write("in", sealed)
            try scratch.harm("in", harm)
            return try decryptor.salvage(.file(scratch["in"]), to: .file(scratch["out"]))
        }
        #expect(try salvage(after: .cut(to: sealed.count)).isComplete)
        for block in stride(from: 1, through: sealed.count / 4096, by: 3) {
            let report = try salvage(after: .scrambled(block: block))
            #expect(report.lostRanges.count == 1)
            #expect(report.length == plain.count)
            try check(report, mostLost: 2 << 16)
        }
        for size in [sealed.count - 1, sealed.count / 2] {
            let report = try salvage(after: .cut(to: size))
            #expect(!report.isLengthKnown)
            try check(report, mostLost: 1 << 16)
        }
        let before = try scratch.read("out")
        #expect(failure { try salvage(after: .zeroed(block: 0)) }?.code == .damaged)
        #expect(try scratch.read("out") == before)
        expectRefusal(.invalidArgument, naming: "cannot replace") {
            try decryptor.salvage(.file(scratch["in"]), to: .file(scratch["in"]))
        }
    }

    @Test func armorIsReadUpToItsFirstFault() throws {
        let identity = try AgeIdentity.generate()
        try scratch.write("in", Encryptor(recipients: [identity.recipient], armored: true).encrypt(Data(plain)))
        try scratch.harm("in", .zeroed(block: 100))
        let report = try Decryptor(identities: [identity]).salvage(.file(scratch["in"]), to: .file(scratch["out"]))
        #expect(report.length > 4 << 16)
        #expect(!report.isLengthKnown)
        try check(report, mostLost: 1 << 16)
    }

    @Test func aWrongKeysetWritesNothing() throws {
        let sealed = try Encryptor(keyset: .generate()).encrypt(Data(plain))
        let written = Locked(0)
        let output = ByteOutput.pieces { piece in written.withValue { $0 += piece.count } }
        #expect(failure { try Decryptor(keyset: .generate()).salvage(.data(sealed), to: output) }?.code == .wrongKey)
        #expect(written.withValue { $0 } == 0)
    }

    @Test func aVaultKnowsTheHeaderAndTheLength() throws {
        let vault = try Vault.create(at: scratch["vault"], using: [.identity(.generate())])
        try vault.files.write(Data(plain), named: "f")
        let path = try "vault/" + vault.storedPath(of: "f")
        let sealed = try scratch.read(path)
        for harm in [Harm.zeroed(block: 0), .scrambled(block: 50), .cut(to: sealed.count - 1), .cut(to: 0)] {
            try scratch.write(path, sealed)
            try scratch.harm(path, harm)
            let report = try vault.files.salvage(named: "f", to: .file(scratch["out"]))
            #expect(report.length == plain.count)
            #expect(report.lostRanges.count == 1)
            if case .cut(to: 0) = harm {
                try check(report, mostLost: plain.count)
            } else {
                try check(report, mostLost: 1 << 16)
            }
        }

        try scratch.write(path, sealed + [1, 2, 3])
        #expect(try vault.files.salvage(named: "f", to: .file(scratch["out"]), offset: 70_000, length: 5).isComplete)
        #expect(try scratch.read("out") == Data(plain[70_000..<70_005]))
    }

    @Test func aBlockThatCannotBeReadIsLikeOneThatIsWrong() throws {
        struct BadDisk: ByteRangeSource {
            let data: Data
            var length: Int64 { Int64(data.count) }

            func read(at offset: Int64, count: Int) throws -> Data {
                let range = Int(offset)..<Int(offset) + count
                if range.contains(100_000) { throw AtRestError(.io, "bad block").because(.unreadable) }
                return data.subdata(in: range)
            }
        }
        let keyset = try TinkKeyset.generate()
        let source = BadDisk(data: try Encryptor(keyset: keyset).encrypt(Data(plain)))
        let report = try Decryptor(keyset: keyset).salvage(.source(source), to: .file(scratch["out"]))
        #expect(report.lostRanges.count == 1)
        try check(report, mostLost: 1 << 16)
    }
}
