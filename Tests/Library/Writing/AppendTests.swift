import Foundation
import Testing

@testable import AtRest

@Suite struct AppendTests {
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    /// Three parts of 100,000 bytes, which are not merged.
    func grown() throws -> Data {
        let content = Data.random(300_000, seed: 1)
        for start in [0, 100_000, 200_000] { try vault.files.append(content[start..<start + 100_000], named: "f") }
        try #require(try vault.storedParts(of: "f").count == 3)
        return content
    }

    @Test(arguments: [false, true]) func aGrownFileReadsAsAnyOther(inCache: Bool) throws {
        let files = inCache ? vault.cache : vault.files
        var generator = SeededGenerator(state: 21)
        var model = Data()
        for round in 0..<60 {
            let size = try #require(
                [0, 1, 100, 9000, 33_000, 65_496, 70_000, 300_000].randomElement(using: &generator))
            let piece = Data.ramp(size, start: round)
            try files.append(piece, named: "f")
            model += piece
            let start = Int.random(in: 0...model.count, using: &generator)
            let expected = model.dropFirst(start).prefix(150_000)
            #expect(try files.reader(named: "f").read(at: Int64(start), count: 150_000) == expected)
            #expect(try files.info(named: "f")?.size == Int64(model.count))
        }
        #expect(try files.read(named: "f") == model)
        try files.move(named: "f", to: "g")
        try files.read(named: "g", to: .file(fixture.scratch["range"]), offset: 77, length: 1_999_923)
        #expect(try fixture.scratch.read("range") == model[77..<2_000_000])
        #expect(try vault.verify().isIntact)
        #expect(try vault.verify().leftovers == [])
        #expect(try vault.storedParts(of: "g").count < 20)
        try files.delete(named: "g")
        #expect(try fixture.storedFiles() == [])
        #expect(try vault.verify().leftovers == [])
    }

    @Test func addingToALargeFileLeavesItsBytesAlone() throws {
        try vault.files.write(.ramp(2 << 20), named: "f")
        let first = try vault.storedPath(of: "f")
        for _ in 0..<20 { try vault.files.append(.ramp(100), named: "f") }
        #expect(try vault.storedParts(of: "f").first == first)
        #expect(try fixture.storedFiles().count == 2)
    }

    @Test func additionsFromTwoVaultsAreNeitherMixedNorLost() throws {
        let vaults = [vault, try fixture.open()]
        let writers = (0..<4).map { writer in
            Background {
                for line in 0..<15 { try vaults[writer % 2].files.append("\(writer) \(line)\n".data, named: "log") }
            }
        }
        for writer in writers { try writer.value() }
        let lines = String(decoding: try vault.files.read(named: "log"), as: UTF8.self).split(separator: "\n")
        for writer in 0..<4 {
            #expect(lines.filter { $0.hasPrefix("\(writer) ") } == (0..<15).map { "\(writer) \($0)" })
        }
        #expect(try vault.verify().leftovers == [])
    }

    @Test func aKillKeepsWhatWasFlushed() throws {
        let appender = try vault.files.makeAppender(named: "talk")
        try appender.write(.ramp(200_000))
        try appender.flush()
        try appender.write(.ramp(900_000))
        try fixture.copy("vault", to: "killed")
        let killed = try fixture.open("killed")
        let resumed = try killed.files.makeAppender(named: "talk")
        #expect(resumed.length == 200_000)
        try resumed.write("end".data)
        try resumed.flush()
        #expect(try killed.files.read(named: "talk") == .ramp(200_000) + "end".data)
    }

    @Test func anAppenderOutlastsASuspensionAndNotALock() throws {
        let appender = try vault.files.makeAppender(named: "talk")
        try appender.write("a".data)
        vault.suspend()
        #expect(failure { try appender.flush() }?.code == .suspended)
        vault.resume()
        try appender.flush()
        try appender.write("b".data)
        vault.lock()
        try vault.unlock(using: fixture.key)
        #expect(failure { try appender.flush() } != nil)
        #expect(appender.length == 1)
        #expect(try vault.files.read(named: "talk") == "a".data)
    }

    @Test func anEmptyAdditionThatLosesARaceDoesNoHarm() throws {
        let empty = try Append.makeWriter(for: "f", in: vault.files, after: 0)
        try vault.files.write(.ramp(40_000), named: "f")
        try empty.finish()
        try vault.files.append("x".data, named: "f")
        #expect(try vault.files.read(named: "f") == .ramp(40_000) + "x".data)
        #expect(try vault.verify().leftovers == [])
    }

    @Test(arguments: [100, 100_000]) func anEvictedDownloadDoesNotGoOnWithoutItsStart(size: Int) throws {
        let appender = try vault.cache.makeAppender(named: "f")
        try appender.write(.ramp(size))
        try appender.flush()
        try appender.write("tail".data)
        try vault.evictCache(toFit: 0)
        #expect(failure { try appender.flush() }?.code == .notFound)
        #expect(try vault.cache.list() == [])
    }

    @Test(arguments: [false, true]) func aTornDownloadStartsAgain(isPartGone: Bool) throws {
        for _ in 0..<2 { try vault.cache.append(.ramp(40_000), named: "f") }
        let part = "vault/cache/" + (try #require(try vault.files.stores.file(named: "f")).record.parts[1].id)
        if isPartGone { try Files.remove(fixture.scratch[part].path) } else { try fixture.scratch.flip(part, at: 900) }
        let appender = try vault.cache.makeAppender(named: "f")
        #expect(appender.length == 0)
        try appender.write("again".data)
        try appender.flush()
        #expect(try vault.cache.read(named: "f") == "again".data)
    }

    @Test func aReaderKeepsItsContent() throws {
        try vault.files.append("one".data, named: "f")
        let reader = try vault.files.reader(named: "f")
        try vault.files.append("two".data, named: "f")
        #expect(try reader.read(at: 0, count: 99) == "one".data)
    }

    @Test func aBackupAndARotationKeepEveryPart() throws {
        let content = try grown()
        try vault.rotate()
        try vault.backup(to: fixture.scratch["copy"])
        #expect(try fixture.open("copy").files.read(named: "f") == content)
        #expect(try fixture.open("copy").verify().leftovers == [])
    }

    @Test func partsThatAreSwappedAreRefused() throws {
        _ = try grown()
        let parts = try vault.storedParts(of: "f")
        try fixture.copy("vault/" + parts[1], to: "vault/" + parts[2])
        #expect(failure { try vault.files.read(named: "f") }?.code == .damaged)
        #expect(try vault.verify().problems.count == 1)
    }

    @Test func aLostPartCostsOnlyItsOwnBytes() throws {
        var content = try grown()
        try Files.remove(fixture.scratch["vault/" + vault.storedParts(of: "f")[1]].path)
        #expect(failure { try vault.files.read(named: "f") }?.reason == .missing)
        let report = try vault.files.salvage(named: "f", to: .file(fixture.scratch["out"]))
        content.resetBytes(in: 100_000..<200_000)
        #expect(report.lostRanges == [100_000..<200_000])
        #expect(try fixture.scratch.read("out") == content)
    }

    @Test func aLostFirstPageOfTheCatalogCostsNoPart() throws {
        let content = try grown()
        try fixture.copy("vault", to: "damaged")
        try fixture.scratch.flip("damaged/store.db", at: 2000)
        #expect(try Vault.repair(at: fixture.scratch["damaged"], using: fixture.key).isIntact)
        #expect(try fixture.open("damaged").files.read(named: "f") == content)
    }

    @Test func theCacheCannotAddToAFileThatIsKept() throws {
        try vault.files.write("kept".data, named: "f")
        #expect(failure { try vault.cache.append("x".data, named: "f") }?.code == .alreadyExists)
    }
}
