import AtRestLegacy
import Foundation
import Testing

@Suite struct FileMigrationTests {
    let old: OldApp
    let fixture: VaultFixture
    let vault: Vault
    let format: LegacyFormat
    var folder: URL { fixture.scratch["old"] }

    init() throws {
        old = OldApp()
        fixture = try VaultFixture()
        vault = try fixture.create()
        format = try old.format.checking(.signature())
        try Folders.make(fixture.scratch["old/sub"].path)
    }

    func photo(_ number: Int) -> Data { pngSignature + "canary".data + Data.ramp(100 + number * 997, start: number) }

    @discardableResult
    func store(_ number: Int, as name: String? = nil) throws -> URL {
        try fixture.scratch.write("old/" + (name ?? "\(number)"), old.encrypt(photo(number)))
    }

    func run(removing: Bool = true, progress: ProgressHandler? = nil) throws -> LegacyReport {
        try LegacyMigration(into: vault, removingOriginals: removing).migrateFolder(
            at: folder, prefix: "p/", progress: progress
        ) {
            $0 == "other" ? nil : format
        }
    }

    func originals() throws -> [String] { try Folders.names(in: folder.path).filter { $0 != "sub" }.sorted() }

    @Test func aBadFileStopsNothingAndIsKept() throws {
        for number in 0..<40 { try store(number, as: "sub/\(number)") }
        try fixture.scratch.write("old/cut", old.encrypt(photo(1)).dropLast())
        try fixture.scratch.write("old/text", old.encrypt("not a photo".data))
        try store(2, as: "other")
        try store(3, as: "taken")
        try vault.files.write("newer".data, named: "p/taken")
        try FileManager.default.createSymbolicLink(atPath: folder.path + "/link", withDestinationPath: "cut")
        let fractions = Locked<[Double]>([])
        let report = try run { progress in fractions.withValue { $0.append(progress.fractionCompleted ?? -1) } }
        #expect(report.migrated.count == 40)
        #expect(report.skipped == ["p/link", "p/other"])
        #expect(
            report.failures.mapValues(\.code) == ["p/cut": .damaged, "p/text": .wrongKey, "p/taken": .alreadyExists])
        #expect(try originals() == ["cut", "link", "other", "taken", "text"])
        #expect(try Folders.names(in: folder.path + "/sub").isEmpty)
        for number in 0..<40 { #expect(try vault.files.read(named: "p/sub/\(number)") == photo(number)) }
        #expect(try vault.files.read(named: "p/taken") == "newer".data)
        #expect(try fixture.storedFiles().count == 41)
        #expect(fractions.withValue { $0 == $0.sorted() && $0.count > 40 && $0.last == 1 })
    }

    @Test func aRerunUndoesNothingThatTheAppDid() throws {
        for number in 0..<4 { try store(number) }
        #expect(try run(removing: false).migrated.count == 4)
        #expect(try originals().count == 4)
        try vault.files.delete(named: "p/0")
        try vault.files.write("edited".data, named: "p/1")
        #expect(try run(removing: false).superseded == ["p/0", "p/1"])
        try vault.files.write(photo(2).flipping(bit: 9000), named: "p/2")
        let report = try run()
        #expect(report.superseded == ["p/0", "p/1", "p/2"])
        #expect(report.migrated == ["p/3"])
        #expect(report.failures.isEmpty)
        #expect(try originals() == ["0", "1", "2"])
        #expect(try vault.files.info(named: "p/0") == nil)
        let migration = LegacyMigration(into: vault, removingOriginals: true)
        let listed = try migration.migrateFiles(
            ["3", "9"].map { LegacyFile(at: folder.appendingPathComponent($0), format: format, named: "p/" + $0) })
        #expect(listed.migrated == ["p/3"])
        #expect(listed.missing == ["p/9"])
        try migration.migrateFile(at: fixture.scratch["old/0"], format: format, named: "p/0")
        #expect(try vault.files.read(named: "p/0") == photo(0))
        #expect(
            failure { try migration.migrateFile(at: fixture.scratch["old/typo"], format: format, named: "p/0") }?.code
                == .notFound)
    }

    @Test func aLuckyWrongKeyLosesNothing() throws {
        let url = try store(1)
        let wrong = try old.luckyWrongKey(for: Data(contentsOf: url))
        let removing = LegacyMigration(into: vault, removingOriginals: true)
        #expect(failure { try removing.migrateFile(at: url, format: wrong, named: "p/1") }?.code == .invalidArgument)
        #expect(
            failure { try removing.migrateFile(at: url, format: wrong.checking(.signature()), named: "p/1") }?.code
                == .wrongKey)
        // Rubbish from a run with no check must not count as the copy.
        try LegacyMigration(into: vault).migrateFile(at: url, format: wrong, named: "p/1")
        for removes in [false, true] { #expect(try run(removing: removes).failures["p/1"]?.code == .alreadyExists) }
        try vault.files.delete(named: "p/1")
        #expect(try run().migrated == ["p/1"])
        #expect(try vault.files.read(named: "p/1") == photo(1))
    }

    @Test func aCacheFileIsNoCopy() throws {
        try store(1)
        try vault.cache.write(photo(1), named: "p/1")
        #expect(try run().failures["p/1"]?.code == .alreadyExists)
        #expect(try originals() == ["1"])
    }

    @Test func twoFilesOfOneNameAndAFileOfTheVault() throws {
        let files = try [1, 2].map { LegacyFile(at: try store($0), format: format, named: "same") }
        let report = try LegacyMigration(into: vault, removingOriginals: true).migrateFiles(
            files + [LegacyFile(at: fixture.scratch["vault/keyring.age"], format: .unencrypted, named: "keyring")])
        #expect(report.migrated == ["same"])
        #expect(report.failures.mapValues(\.code) == ["same": .alreadyExists, "keyring": .invalidArgument])
        #expect(try originals() == ["2"])
        #expect(try fixture.open().files.read(named: "same") == photo(1))
    }

    @Test(arguments: [0.2, 1.0]) func anOriginalThatChangesMeanwhileIsKept(at fraction: Double) throws {
        let url = try store(600)
        let newer = try old.encrypt(photo(600).flipping(bit: 200))
        let isDone = Locked(false)
        let report = try run { progress in
            guard progress.fractionCompleted ?? 0 >= fraction - 0.01, !isDone.withValue({ $0 }) else { return }
            isDone.withValue { $0 = true }
            Thread.sleep(forTimeInterval: 0.02)
            try FileHandle(forWritingTo: url).write(contentsOf: newer)
        }
        #expect(report.failures["p/600"]?.code == .io)
        #expect(try Data(contentsOf: url) == newer)
        #expect(try fixture.storedFiles().count == (fraction < 1 ? 0 : 1))
    }

    @Test func aFailureAtAnyCallLosesAndLeaksNothing() throws {
        var step = 0
        var wasHit = true
        while wasHit {
            let name = "\(step)"
            let failing = step
            try store(1, as: name)
            let system = FaultyFileSystem { _, number in if number == failing { throw POSIXError(.EIO) } }
            _ = try? system.run { try run() }
            #expect(try originals() == [name] || vault.files.read(named: "p/" + name) == photo(1))
            #expect(try run().failures.isEmpty)
            #expect(try originals().isEmpty)
            #expect(try vault.files.read(named: "p/" + name) == photo(1))
            wasHit = system.calls.count > step
            step += 1
        }
        #expect(step > 20)
        #expect(try !fixture.tree().values.contains { $0.range(of: "canary".data) != nil })
    }

    @Test func aLockedVaultStopsTheRun() async throws {
        try store(1)
        vault.lock()
        let format = format
        let error = await asyncFailure {
            try await LegacyMigration(into: vault).migrateFolder(at: folder) { @Sendable _ in format }
        }
        #expect(error?.code == .keyUnavailable)
    }
}
