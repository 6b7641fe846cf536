import Foundation
import Testing

@testable import AtRest

/// Rotation, checks and backups of the databases in a registered folder.
@Suite struct RoutedUpkeepTests {
    let it: RoutedFixture
    var scratch: Scratch { it.scratch }
    var key: [Protector] { it.fixture.key }

    /// The container "app" holds the vault and the folder.
    init() throws {
        it = try RoutedFixture()
        let vault = try Vault.create(at: scratch["app/vault"], using: key)
        try vault.encryptDatabases(in: scratch["app/Stores"])
        try Folders.make(scratch["app/Stores/sub"].path)
        try it.open("app/Stores/a").run("PRAGMA auto_vacuum = 2; PRAGMA journal_mode = WAL; \(it.table)")
        try it.open("app/Stores/sub/b").run(fill(5))
        try scratch.write("app/Stores/empty", Data())
    }

    func open(_ name: String = "app/vault") throws -> Vault { try it.fixture.open(name) }
    func move(_ name: String, to newName: String) throws {
        try FileManager.default.moveItem(at: scratch[name], to: scratch[newName])
    }
    func problems(_ report: VaultReport) -> [String] { report.problems.map { "\($0.item) \($0.reason)" } }

    @Test func aRotationRewritesThemBesideTheirOwner() throws {
        let vault = try open()
        try vault.encryptDatabases(in: scratch["app/Stores"])
        do {
            let owner = try it.open("app/Stores/a")
            try owner.run(fill(1))
            try open().rotate()
            #expect(try owner.run("\(fill(1)) SELECT count(*) FROM t; PRAGMA auto_vacuum") == ["203", "2"])
        }
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try scratch.keyVersions(of: "app/Stores/a") == [2])
        #expect(try scratch.keyVersions(of: "app/Stores/sub/b") == [2])
    }

    @Test(arguments: [false, true])
    func theContainerMoves(isCopied: Bool) throws {
        if isCopied { try it.fixture.copy("app", to: "new") } else { try move("app", to: "new") }
        let vault = try open("new/vault")
        try vault.rotate()
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try scratch.keyVersions(of: "new/Stores/a") == [2])
        if isCopied { #expect(try scratch.keyVersions(of: "app/Stores/a") == [1]) }
        try scratch.flip("new/Stores/sub/b", at: 5000)
        #expect(try problems(vault.verify()) == [#"database "Stores/sub/b" altered"#])
        #expect(try problems(Vault.doctor(at: vault.url, using: key).report) == [#"database "Stores/sub/b" altered"#])
    }

    @Test(arguments: ["app/Elsewhere", "other/Stores"])
    func theFolderAloneMoves(place: String) throws {
        try Folders.make(scratch["other"].path)
        try move("app/Stores", to: place)
        let vault = try open()
        try vault.rotate()
        #expect(try problems(vault.verify()) == [#"folder "Stores" missing"#])
        #expect(try vault.unfinishedReencryption() == [#"folder "Stores""#])
        try vault.encryptDatabases(in: scratch[place])
        #expect(try problems(vault.verify()) == [])
        #expect(try scratch.keyVersions(of: place + "/a") == [2])
    }

    @Test func aFolderThatIsGoneCanBeForgotten() throws {
        try FileManager.default.removeItem(at: scratch["app/Stores"])
        let vault = try open()
        #expect(failure { try vault.backup(to: scratch["backup"]) }?.reason == .incompleteBackup)
        try vault.decryptDatabases(in: scratch["app/Stores"])
        #expect(try vault.verify().isIntact)
    }

    @Test func noCopyOfTheVaultTouchesTheOriginalsDatabases() throws {
        try it.fixture.copy("app/vault", to: "app/copy")
        try open().backup(to: scratch["app/backup"])
        let before = try scratch.read("app/Stores/a")
        try open("app/copy").rotate()
        try open("app/backup").rotate()
        #expect(try open("app/backup").unfinishedReencryption() == [])
        try move("app/vault", to: "app/aside")
        try open("app/copy").rotate()
        #expect(try scratch.read("app/Stores/a") == before)
    }

    @Test func aBackupIsRestoredOnANewDevice() throws {
        try open().backup(to: scratch["new/vault"])
        try FileManager.default.removeItem(at: scratch["app"])
        #expect(try it.leaks(in: "new") == [])
        let report = try open("new/vault").verify()
        #expect(report.isIntact)
        #expect(report.leftovers == [])
        try open("new/vault").backup(to: scratch["newer/vault"])

        let light = try Vault.openLightly(at: scratch["newer/vault"], using: key)
        expectRefusal(.notFound, naming: "restored") { try light.encryptDatabases(in: scratch["newer/Stores"]) }
        let vault = try open("newer/vault")
        #expect(try vault.encryptDatabases(in: scratch["newer/Other"]).databases() == [])
        try vault.encryptDatabases(in: scratch["newer/Stores"])
        #expect(try it.rowCount("newer/Stores/a") == 201)
        #expect(try it.rowCount("newer/Stores/sub/b") == 5)
        #expect(try vault.verify().isIntact)

        // What its owner deletes does not come back.
        try FileManager.default.removeItem(at: scratch["newer/Stores/sub"])
        #expect(try vault.encryptDatabases(in: scratch["newer/Stores"]).databases().map(\.lastPathComponent) == ["a"])
    }

    @Test func noFolderGetsTheDatabasesOfItsNamesake() throws {
        let vault = try open()
        try vault.encryptDatabases(in: scratch["app/alice/Stores"])
        try it.open("app/alice/Stores/a").run(fill(3))
        try vault.backup(to: scratch["new/restored"])
        try move("app/vault", to: "app/renamed")
        let renamed = try open("app/renamed")
        try renamed.encryptDatabases(in: scratch["app/carol/Stores"])
        try renamed.decryptDatabases(in: scratch["app/bob/Stores"])
        #expect(try renamed.keys.current().keyring.folders.count == 3)

        let restored = try open("new/restored")
        #expect(try restored.encryptDatabases(in: scratch["new/carol/Stores"]).databases() == [])
        try restored.encryptDatabases(in: scratch["new/alice/Stores"])
        #expect(try it.rowCount("new/alice/Stores/a") == 3)
        #expect(try restored.verify().foldersToRestore.keys.map { $0.hasSuffix("/app/Stores") } == [true])
    }

    @Test func aRestoredVaultAlsoLooksAfterTheFolderThatIsStillThere() throws {
        try open().backup(to: scratch["backup"])
        try it.fixture.copy("backup", to: "app/vault")
        try open().rotate()
        #expect(try scratch.keyVersions(of: "app/Stores/a") == [2])
        try open().backup(to: scratch["new/vault"])
        let names = try open("new/vault").encryptDatabases(in: scratch["new/Stores"]).databases().map(
            \.lastPathComponent)
        #expect(names == ["a", "a.restored", "b", "b.restored"])
    }

    @Test func aDatabaseThatIsHardToRecogniseIsNotPassedOver() throws {
        try open().backup(to: scratch["new/vault"])
        let id = try #require(try Folders.names(in: scratch["new/vault/databases/.folders"].path).first)
        let wreck = Data.random(5000, seed: 1)
        try scratch.write("new/vault/databases/.folders/\(id)/a", wreck)
        #expect(try open("new/vault").verify().problems.map(\.subject.name) == ["Stores/a"])
        try open("new/vault").encryptDatabases(in: scratch["new/Stores"])
        #expect(try scratch.read("new/Stores/a") == wreck)

        try scratch.write("app/Stores/a", Data(count: 1 << 17) + scratch.read("app/Stores/a").suffix(4096))
        #expect(try open().verify().problems.map(\.subject.name) == ["Stores/a"])
    }

    @Test func aLinkInTheFoldersOldPlace() throws {
        try move("app/Stores", to: "moved")
        try FileManager.default.createSymbolicLink(at: scratch["app/Stores"], withDestinationURL: scratch["moved"])
        let vault = try open()
        try vault.encryptDatabases(in: scratch["app/Stores"])
        #expect(try vault.keys.current().keyring.folders.count == 1)
    }

    @Test(arguments: [1, 2])
    func anAppGroupIsRecognisedOnlyWhenThereIsOne(count: Int) throws {
        let vault = try open()
        for number in 1...count {
            try vault.encryptDatabases(in: scratch["Shared/AppGroup/OLD\(number)/Stores"])
            try it.open("Shared/AppGroup/OLD\(number)/Stores/a").run(fill(number))
        }
        try vault.backup(to: scratch["new/vault"])
        try FileManager.default.removeItem(at: scratch["Shared"])
        let restored = try open("new/vault")
        let folder = try restored.encryptDatabases(in: scratch["Shared/AppGroup/NEW/Stores"])
        #expect(try folder.databases().count == (count == 1 ? 1 : 0))
        guard let held = try restored.verify().foldersToRestore.first(where: { $0.key.contains("OLD2") })?.value else {
            return #expect(count == 1)
        }
        try FileManager.default.moveItem(atPath: held + "/a", toPath: folder.url.path + "/a")
        #expect(try it.rowCount("Shared/AppGroup/NEW/Stores/a") == 2)
    }

    @Test func aFolderThatTheVaultHasLeftBehindIsNotForgotten() throws {
        try Folders.make(scratch["other"].path)
        try move("app/vault", to: "other/vault")
        let vault = try open("other/vault")
        try vault.decryptDatabases(in: scratch["other/Stores"])
        try scratch.flip("app/Stores/a", at: 5000)
        #expect(try vault.verify().problems.map(\.subject.name) == ["Stores/a"])
    }

    @Test func aCopyTakesOverOnlyWhatItIsGiven() throws {
        try it.fixture.copy("app/vault", to: "app/copy")
        let copy = try open("app/copy")
        try copy.encryptDatabases(in: scratch["app/Stores/new"])
        try copy.rotate()
        #expect(try scratch.keyVersions(of: "app/Stores/a") == [1])
    }

    @Test func aBackupLeavesAStrangersFolderAlone() throws {
        try open().backup(to: scratch["new/vault"])
        try Folders.make(scratch["new/Stores"].path)
        try scratch.database("new/Stores/foreign").openOrCreate().close()
        #expect(try open("new/vault").verify().isIntact)
    }

    @Test func aSalvageKeepsTheSoundRowsAndReplacesNothing() throws {
        try scratch.flip("app/Stores/a", at: 30_000)
        let damaged = try scratch.read("app/Stores/a")
        #expect(try problems(open().backupReportingDamage(to: scratch["backup"])) == [#"database "Stores/a" altered"#])
        try move("app/vault", to: "app/damaged")
        let report = try Vault.salvage(at: scratch["app/damaged"], to: scratch["app/vault"], using: key)
        #expect(problems(report) == [#"database "Stores/a" altered"#])
        let vault = try open()
        let folder = try vault.encryptDatabases(in: scratch["app/Stores"])
        #expect(try scratch.read("app/Stores/a") == damaged)
        let salvaged = try #require(try it.rowCount("app/Stores/a.restored"))
        #expect((180..<201).contains(salvaged))

        #expect(try !folder.databaseFile(at: scratch["app/Stores/a"]).salvage(to: scratch["app/Stores/c"]).isComplete)
        #expect(try it.rowCount("app/Stores/c") == salvaged)
    }

    @Test func whatIsNotUnderTheVaultsKeys() throws {
        try it.open("plain").run(it.table)
        try it.fixture.copy("plain", to: "app/Stores/plain")
        try scratch.database("app/Stores/foreign").openOrCreate().close()
        try scratch.write("app/Stores/cut", scratch.read("app/Stores/a").prefix(10_001))
        let vault = try open()
        let expected = [#"database "Stores/cut" truncated"#, #"database "Stores/foreign" replaced"#]
        #expect(try problems(vault.verify()) == expected)
        let omitted = try vault.backupReportingDamage(to: scratch["new/vault"]).problems
        #expect(omitted.map(\.subject.name) == ["Stores/cut", "Stores/foreign"])
        #expect(try it.leaks(in: "new") == [])
        try vault.rotate()
        #expect(try vault.unfinishedReencryption() == [#"database "Stores/cut""#])
        let restored = try open("new/vault")
        try restored.encryptDatabases(in: scratch["new/Stores"])
        #expect(try it.rowCount("new/Stores/plain") == 201)
    }

    @Test func aVaultInAnAppGroupFollowsTheAppsContainer() throws {
        let root = try FilePaths.realPath(of: scratch.url.path)
        func place(app: String?) throws -> String? {
            let record = FolderRecord(
                id: "00", path: root + "/old/Stores", vaultPath: root + "/vault", homePath: root + "/old", appID: app)
            return try record.place(forVaultAt: root + "/vault", home: root + "/app")?.path
        }
        #expect(try place(app: Bundle.main.bundleIdentifier) == root + "/app/Stores")
        #expect(try place(app: "an.extension") == nil)
    }
}
