import Foundation
import Testing

@testable import AtRest

@Suite struct VaultFileTests {
    let fixture: VaultFixture
    let vault: Vault
    var files: VaultFiles { vault.files }

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    @Test func everyWayInAndOut() throws {
        for size in [0, 1, 65480, 65481, 3_000_000] {
            let content = Data.ramp(size)
            try files.write(content, named: "a")
            try files.importFile(at: fixture.scratch.write("in", content), named: "b")
            try files.withWriter(named: "c") { try $0.write(content) }
            for name in ["a", "b", "c"] {
                #expect(try files.read(named: name) == content)
                #expect(try files.info(named: name)?.size == Int64(size))
                #expect(
                    released { try files.read(named: name, to: $0, offset: 65000, length: 999) }.bytes
                        == content.dropFirst(65000).prefix(999))
            }
        }
        #expect(try fixture.storedFiles().count == 3)
        #expect(try vault.verify().leftovers == [])
        #expect(failure { try files.read(named: "none") }?.code == .notFound)
    }

    @Test func namesTypesAndContentAreOnlyInsideAndTheFolderCanMove() throws {
        try files.write("%PDF-secret-content".data, named: "secret-name")
        try vault.preferences.set("secret-value", for: VaultPreferenceKey("secret-key"))
        try vault.database(named: "d").run("CREATE TABLE t AS SELECT 'secret-row'")
        for (path, bytes) in try fixture.tree() {
            #expect(!path.contains("secret"))
            #expect(bytes.range(of: "secret".data) == nil)
        }
        try FileManager.default.moveItem(at: fixture.url, to: fixture.scratch["moved"])
        #expect(try fixture.open("moved").files.list().map(\.type) == [.pdf])
        #expect(try fixture.open("moved").verify().isIntact)
    }

    @Test func listingMovingAndDeleting() throws {
        let names = ["a%", "a/1", "a/\u{10FFFF}", "a_", "b", "e\u{301}"]
        try files.write(Dictionary(uniqueKeysWithValues: names.map { ($0, .data($0.data)) }))
        #expect(try files.list(prefix: "a/").map(\.name) == ["a/1", "a/\u{10FFFF}"])
        #expect(try files.list(prefix: "a%").count == 1)
        #expect(try files.read(named: "\u{E9}") == "e\u{301}".data)
        #expect(failure { try files.move(named: "b", to: "a_") }?.code == .alreadyExists)
        #expect(failure { try files.move(named: "none", to: "a_", replacing: true) }?.code == .notFound)
        #expect(failure { try files.delete(named: ["b", "none"]) }?.code == .notFound)
        #expect(try files.list().map(\.name) == names)
        try files.move(named: "b", to: "b")
        try files.move(named: "b", to: "a_", replacing: true)
        try files.delete(named: "a%")
        #expect(try files.read(named: "a_") == "b".data)
        #expect(try fixture.storedFiles().count == 4)
        for (name, code) in [
            ("", AtRestError.Code.invalidArgument), ("a\0", .invalidArgument),
            (String(repeating: "語", count: 342), .limitExceeded),
        ] {
            #expect(failure { try files.write(Data(), named: name) }?.code == code)
        }
    }

    @Test func manyFilesGoInTogetherOrNotAtAll() throws {
        var batch = Dictionary(uniqueKeysWithValues: (0..<100).map { ("\($0)", ByteInput.data(.ramp($0))) })
        batch["50"] = .file(fixture.scratch["missing"])
        #expect(failure { try files.write(batch) }?.code == .notFound)
        #expect(try files.list() == [])
        #expect(try fixture.storedFiles() == [])
        batch["50"] = nil
        // The first commit also writes the reserve for a full disk.
        try vault.preferences.set("abc", for: token)
        let system = FaultyFileSystem()
        try system.run { try files.write(batch) }
        #expect(try files.list().count == 99)
        #expect(try files.read(named: "77") == .ramp(77))
        #expect(
            try #require(system.calls.lastIndex(of: "write")) < #require(system.calls.firstIndex(of: "sync volume")))
    }

    @Test func aReaderKeepsItsContent() throws {
        try files.write(.ramp(300_000), named: "f")
        let reader = try files.reader(named: "f")
        try files.write(Data(), named: "f")
        try vault.rotate()
        #expect(try reader.read(at: 0, count: .max) == .ramp(300_000))
    }

    @Test func adoptedFilesAreVerifiedKeptAsTheyAreAndCannotBeSwapped() throws {
        let keyset = try TinkKeyset.load(from: .data(keysetJSON()))
        let sent = try (0..<2).map {
            try Encryptor(keyset: keyset, associatedData: "c".data).encrypt(.ramp(9000, start: $0))
        }
        #expect(failure { try files.adopt(.data(sent[0]), named: "a", keyset: keyset) }?.code == .wrongKey)
        let changed = sent[0].flipping(bit: 8 * 5000)
        #expect(
            failure { try files.adopt(.data(changed), named: "a", keyset: keyset, associatedData: "c".data) }?.code
                == .damaged)
        #expect(try fixture.storedFiles() == [])
        for (name, file) in zip(["a", "b"], sent) {
            try files.adopt(.data(file), named: name, keyset: keyset, associatedData: "c".data)
        }
        #expect(try files.read(named: "b") == .ramp(9000, start: 1))
        #expect(try Set(fixture.storedFiles().map(fixture.scratch.read)) == Set(sent))

        let paths = try fixture.storedFiles()
        let contents = try fixture.storedFiles().map(fixture.scratch.read)
        for (path, content) in zip(paths, contents.reversed()) { try fixture.scratch.write(path, content) }
        #expect(failure { try files.read(named: "a") }?.code == .damaged)
        #expect(failure { try files.reader(named: "b") }?.code == .damaged)
    }

    @Test(
        arguments: ["file", "store.db", "keyring.age", "databases/d.db"], ["emptied", "deleted", "changed", "swapped"])
    func lossIsDamageAndNothingIsSwept(part: String, harm: String) throws {
        try files.write(.ramp(999), named: "f")
        for name in ["d", "e"] { try vault.database(named: name).run(fill(1)) }
        let path = try part == "file" ? fixture.storedFiles()[0] : "vault/" + part
        switch harm {
        case "emptied": try fixture.scratch.write(path, Data())
        case "deleted": try Files.remove(fixture.scratch[path].path)
        case "changed": try fixture.scratch.write(path, fixture.scratch.read(path).flipping(bit: 8 * 300))
        default: try fixture.scratch.write(path, fixture.scratch.read("vault/databases/e.db"))
        }
        let before = try fixture.tree()
        let hasSecondCopy = part == "keyring.age" || (part, harm) == ("store.db", "changed")
        let error = failure {
            let vault = try Vault.openOrCreate(at: fixture.url, using: fixture.key)
            let item = ["file": "file \"f\"", "databases/d.db": "database \"d\""][part] ?? part
            #expect(try vault.verify().problems.map(\.item) == [item])
            let backup = failure { try vault.backup(to: fixture.scratch["copy"]) }
            #expect(backup?.reason == (hasSecondCopy ? nil : .incompleteBackup))
            try FileManager.default.removeItem(at: fixture.scratch["copy"])
            _ = try (vault.files.read(named: "f"), vault.database(named: "d"))
        }
        #expect(error?.code == (hasSecondCopy ? nil : .damaged))
        #expect(try fixture.tree() == before)
    }

    @Test(arguments: ["DELETE", "WAL"])
    func aDatabaseEmptiedWhileOpenIsNotTakenForNew(mode: String) throws {
        let database = try vault.database(named: "d")
        try database.run("PRAGMA journal_mode = \(mode); \(fill(50)) PRAGMA wal_checkpoint(TRUNCATE)")
        try FileHandle(forWritingTo: fixture.scratch["vault/databases/d.db"]).truncate(atOffset: 0)
        #expect(failure { try database.run(fill(1)) }?.code == .damaged)
        #expect(try vault.verify().problems.map(\.item) == ["database \"d\""])
    }

    @Test func anExportStaysInsideItsFolderAndReplacesNothing() throws {
        let refused = ["../x", "/x", "a/../../x", "a//b", "dir/", "link/x", "good/inner/below", "taken"]
        try files.write(Dictionary(uniqueKeysWithValues: (refused + ["good/inner"]).map { ($0, .data("new".data)) }))
        try Folders.make(fixture.scratch["out"].path)
        try FileManager.default.createSymbolicLink(
            at: fixture.scratch["out/link"], withDestinationURL: fixture.scratch.url)
        try fixture.scratch.write("out/taken", "old".data)
        #expect(try Set(files.exportFolder(to: fixture.scratch["out"]).failures.keys) == Set(refused))
        #expect(try fixture.scratch.names() == ["out", "vault"])
        #expect(try fixture.scratch.read("out/taken") == "old".data)
        #expect(try fixture.scratch.read("out/good/inner") == "new".data)
    }

    @Test(arguments: ["DELETE", "WAL"])
    func rotationRewritesDatabasesUnderOpenConnectionsAndNoFile(mode: String) throws {
        try files.write(.ramp(99), named: "f")
        let stored = try fixture.scratch.read(fixture.storedFiles()[0])
        let file = try vault.databaseFile(named: "d")
        let connection = try BareConnection(file)
        try connection.run(
            "PRAGMA journal_mode = \(mode); CREATE TABLE r(x); INSERT INTO r(rowid) VALUES (70); \(fill(3000))")
        try fixture.open().rotate()
        #expect(
            try connection.run("INSERT INTO r DEFAULT VALUES; SELECT rowid FROM r; PRAGMA journal_mode") == [
                "70", "71", mode.lowercased(),
            ])
        #expect(try fixture.scratch.read(fixture.storedFiles()[0]) == stored)
        #expect(try vault.verify().isIntact)
        #expect(failure { try file.convert(to: file) }?.code == .invalidArgument)
    }

    @Test func databaseNamesAndImports() throws {
        try BareConnection(fixture.scratch["plain"].path).run(fill(5))
        try vault.importDatabase(.plain(at: fixture.scratch["plain"]), named: "Notes")
        #expect(try vault.database(named: "Notes").values("SELECT count(*) FROM t") == [[.integer(5)]])
        #expect(
            failure { try vault.importDatabase(.plain(at: fixture.scratch["plain"]), named: "Notes") }?.code
                == .alreadyExists)
        #expect(failure { try vault.database(named: "notes") }?.code == .alreadyExists)
        #expect(failure { try vault.database(named: "../x") }?.code == .invalidArgument)
        #expect(failure { try vault.databaseFile(named: "x", creating: false) }?.code == .notFound)
        #expect(try vault.databaseNames() == ["Notes"])
    }

    @Test func aBackupTakesTheCatalogAgainWhenAFileVanishes() throws {
        for name in ["a", "b", "c"] { try files.write("old".data, named: name) }
        let other = try fixture.open()
        let hasInterfered = Locked(false)
        try vault.backup(to: fixture.scratch["copy"]) { progress in
            guard progress.completedUnitCount > 0, !hasInterfered.withValue({ $0 }) else { return }
            hasInterfered.withValue { $0 = true }
            try other.files.write(["a": .data("new".data), "b": .data("new".data), "c": .data("new".data)])
            try other.files.store.sweeper.removeDeletedDespiteBackups()
            try other.rotate()
        }
        let copy = try fixture.open("copy")
        #expect(try ["a", "b", "c"].map(copy.files.read(named:)) == Array(repeating: "new".data, count: 3))
        #expect(try copy.verify().isIntact)
        #expect(try copy.verify().leftovers == [])
    }
}
