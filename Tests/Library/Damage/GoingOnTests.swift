import AtRest
import Foundation
import Testing

/// Today's calls go on past a damaged item, and say so.
@Suite struct GoingOnTests {
    let full: FullVault
    var scratch: Scratch { full.scratch }

    init() throws { full = try FullVault(seed: 7, fileCount: 60) }

    private func path(of name: String) throws -> String {
        "vault/" + (try #require(full.owners.first { $0.value == "file \(quoted(name))" }?.key))
    }

    @Test func aBackupLeavesOutWhatIsDamagedAndSaysSo() async throws {
        try scratch.flip(path(of: "film"), at: 200_000)
        try scratch.flip(path(of: "photos/3"), at: 42)
        try scratch.harm("vault/databases/plain.db", .zeroed(block: 3))
        try scratch.harm("vault/store.db", .zeroed(block: 0))
        let vault = try full.fixture.open()

        let error = await asyncFailure { try await vault.backup(to: scratch["first"]) }
        #expect(error?.code == .damaged)
        #expect(error?.reason == .incompleteBackup)
        #expect(error?.mayHaveTakenEffect == true)
        let report = try await vault.backupReportingDamage(to: scratch["second"])
        #expect(Set(report.problems.map(\.item)) == ["file \"film\"", "file \"photos/3\"", "database \"plain\""])
        #expect(report.mended.map(\.item) == ["store.db"])

        var rest = full.contents
        rest.items["file \"film\""] = nil
        rest.items["file \"photos/3\""] = nil
        rest.items["file \"thumbnail\""] = nil
        rest.rows["plain"] = nil
        for name in ["first", "second"] {
            let doctor = try await Vault.doctor(at: scratch[name], using: full.fixture.key).report
            #expect(doctor.problems == [])
            #expect(doctor.leftovers == [])
            #expect(try VaultContents(of: full.fixture.open(name)) == rest)
        }
    }

    @Test func anExportWritesWhatIsLeftOfACatalogThatHasLostBothCopies() throws {
        for block in try full.fixture.open().firstLeaves(of: ["file", "fileSpare"]) {
            try scratch.harm("vault/store.db", .zeroed(block: block))
        }
        let vault = try full.fixture.open()
        #expect(failure { try vault.files.list() }?.item?.kind == .catalog)
        // An answer that may be wrong is never given.
        #expect(failure { try vault.files.read(named: "empty") }?.code == .damaged)

        let report = try vault.files.exportFolder(to: scratch["out"])
        #expect(report.failures["store.db"]?.code == .damaged)
        let written = try full.tree(of: "out")
        #expect(!written.isEmpty)
        for (name, content) in written { #expect(content == full.contents.items["file \(quoted(name))"]) }
    }

    @Test func errorsNameTheItemAndTheReason() throws {
        let vault = try full.fixture.open()
        func expect<Result>(_ item: String, _ reason: AtRestError.Reason, _ body: () throws -> Result) {
            let error = failure(of: body)
            #expect(error?.item?.description == item)
            #expect(error?.reason == reason, "\(error as Any)")
        }
        try scratch.harm(path(of: "photos/1"), .removed)
        try scratch.harm(path(of: "photos/2"), .cut(to: 45))
        try scratch.harm(path(of: "photos/3"), .older, older: path(of: "later"))
        try scratch.flip(path(of: "film"), at: 100_000)
        expect("file \"photos/1\"", .missing) { try vault.files.read(named: "photos/1") }
        expect("file \"photos/2\"", .truncated) { try vault.files.read(named: "photos/2") }
        expect("file \"photos/3\"", .replaced) { try vault.files.read(named: "photos/3") }
        expect("file \"film\"", .altered) { try vault.files.read(named: "film") }
        expect("file \"film\"", .altered) { try vault.files.reader(named: "film").read(at: 100_000, count: 1) }

        try scratch.harm("vault/databases/plain.db", .zeroed(block: 1))
        expect("database \"plain\"", .altered) {
            try vault.database(named: "plain").values("SELECT sum(id + length(body)) FROM t NOT INDEXED")
        }
        try scratch.harm("vault/databases/plain.db", .older, older: "vault/databases/logged.db")
        expect("database \"plain\"", .replaced) { try vault.database(named: "plain") }
        try scratch.harm("vault/databases/plain.db", .removed)
        expect("database \"plain\"", .missing) { try vault.database(named: "plain") }

        try scratch.harm("vault/store.db", .zeroed(block: 0))
        expect("store.db", .altered) { try vault.preferences.set("x", for: token) }
        #expect(failure { try vault.files.read(named: "nothing") }?.reason.description == "notFound")
    }

    @Test func aRotationIsFinishedOnceTheDamageIsGone() throws {
        try scratch.harm("vault/databases/plain.db", .zeroed(block: 3))
        try scratch.harm("vault/store.db", .zeroed(block: 4))
        let vault = try full.fixture.open()
        try vault.rotate()
        #expect(try vault.unfinishedReencryption() == ["store.db", "database \"plain\""])
        #expect(try Vault.repair(at: vault.url, using: full.fixture.key).problems.map(\.item) == ["database \"plain\""])
        try vault.deleteDatabase(named: "plain")
        try vault.finishReencryption()
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try scratch.keyVersions(of: "vault/store.db") == [3])
    }

    @Test func copiesThatDisagreeAreReportedAndNeverRepairedOver() throws {
        try full.fixture.open().executeInCatalog("DELETE FROM preferenceSpare WHERE name = 'token'")
        let report = try Vault.repair(at: full.fixture.url, using: full.fixture.key)
        #expect(report.problems.map(\.reason) == [.inconsistent])
        #expect(report.problems.map(\.remedy) == [.salvageVault])
        #expect(try !Vault.salvage(at: full.fixture.url, to: scratch["new"], using: full.fixture.key).isIntact)
        #expect(try VaultContents(of: full.fixture.open("new")) == full.contents)
    }

    @Test func anOlderPageOfTheCatalogIsNoticedAndCostsNoFile() throws {
        let fixture = try VaultFixture()
        let vault = try fixture.create()
        for name in ["replaced", "deleted"] { try vault.files.write("old".data, named: name) }
        let older = try fixture.scratch.read("vault/store.db")
        try vault.files.delete(named: "deleted")
        for name in ["replaced", "added"] { try vault.files.write("new".data, named: name) }
        var noticedCount = 0
        for start in stride(from: 4096, to: older.count, by: 4096) {
            for name in ["new", "backup", "out"] { try? FileManager.default.removeItem(at: fixture.scratch[name]) }
            try fixture.copy("vault", to: "work")
            var store = try fixture.scratch.read("work/store.db")
            store[start..<start + 4096] = older[start..<start + 4096]
            try fixture.scratch.write("work/store.db", store)

            let lost = try Vault.salvage(at: fixture.scratch["work"], to: fixture.scratch["new"], using: fixture.key)
            let saved = try VaultContents(of: fixture.open("new")).items
            #expect(saved == ["file \"replaced\"": "new".data, "file \"added\"": "new".data])
            #expect(!lost.problems.contains { $0.reason == .keyLost })
            let work = try fixture.open("work")
            #expect(try work.backupReportingDamage(to: fixture.scratch["backup"]).isIntact == lost.isIntact)
            #expect(try fixture.open("backup").verify().isIntact)
            #expect(try work.files.exportFolder(to: fixture.scratch["out"]).failures.isEmpty == lost.isIntact)
            if !lost.isIntact { noticedCount += 1 }
        }
        #expect(noticedCount == 2)
    }

    @Test func aDoctorExplainsAVaultThatWillNotOpen() throws {
        full.store.items.withValue { $0 = [:] }
        let diagnosis = try Vault.doctor(
            at: full.fixture.url, using: [.secretStore(full.store), quickPassphrase("no")])
        #expect(diagnosis.protectors.map(\.info.kind) == ["identity", "passphrase", "memory"])
        #expect(diagnosis.protectors.map(\.failure?.code) == [nil, .wrongKey, .keyMissing])
        #expect(diagnosis.openingFailure?.code == .wrongKey)
        #expect(!diagnosis.wasOpened)
        #expect(diagnosis.report.isIntact)

        let opened = try Vault.doctor(at: full.fixture.url, using: full.protectors)
        #expect(opened.protectors.map(\.isUsable) == [true, true, false])
        #expect(opened.openingFailure == nil)

        for name in ["keyring.age", "keyring.spare"] { try scratch.harm("vault/" + name, .removed) }
        let lost = try Vault.doctor(at: full.fixture.url, using: full.protectors)
        #expect(lost.openingFailure?.reason == .missing)
        #expect(lost.report.problems.first?.remedy == .restoreVault)
    }

    @Test func aDoctorAndASalvageRecoverNoCrashInPlace() throws {
        let vault = try full.fixture.open()
        try vault.database(named: "logged").withoutTransaction { logged in
            try logged.execute("UPDATE t SET body = 'committed' WHERE id = 1")
            try vault.database(named: "plain").withoutTransaction { plain in
                try plain.execute("PRAGMA cache_size = 1; BEGIN; UPDATE t SET body = 'not committed' || body")
                try full.fixture.copy("vault", to: "crashed")
                try plain.execute("ROLLBACK")
            }
        }
        let before = try full.tree(of: "crashed")
        #expect(before["databases/plain.db-journal"]?.isEmpty == false)
        #expect(before["databases/logged.db-wal"]?.isEmpty == false)
        #expect(try Vault.doctor(at: scratch["crashed"], using: full.fixture.key).report.problems == [])
        #expect(try Vault.salvage(at: scratch["crashed"], to: scratch["new"], using: full.fixture.key).isIntact)
        #expect(try full.tree(of: "crashed") == before)
        var expected = full.contents
        expected.rows["logged"]?[1] = "committed"
        #expect(try VaultContents(of: full.fixture.open("new")) == expected)
    }

    @Test func aCancelledSalvageLeavesNothing() throws {
        let before = try scratch.names()
        #expect(throws: CancellationError.self) {
            try Vault.salvage(at: full.fixture.url, to: scratch["new"], using: full.fixture.key) { progress in
                if progress.completedUnitCount > 0 { throw CancellationError() }
            }
        }
        #expect(try scratch.names() == before)
    }
}
