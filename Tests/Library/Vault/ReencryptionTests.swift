import Foundation
import Testing

@testable import AtRest

/// A change of keys that has taken effect returns, and what it could not re-encrypt is done later.
@Suite struct ReencryptionTests {
    enum Change: CaseIterable { case passphrase, replace, remove, rotate }

    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create(quickPassphrase("old"))
        for name in ["a", "b"] { try vault.database(named: name).run(fill(100)) }
    }

    func make(_ change: Change, in vault: Vault) throws {
        let old = try vault.protectors()[1].id
        switch change {
        case .passphrase: try vault.changePassphrase(to: Passphrase("new"), workFactor: 2)
        case .replace: try vault.replaceProtector(id: old, with: quickPassphrase("new"))
        case .remove: try vault.removeProtector(id: old)
        case .rotate: try vault.rotate()
        }
    }

    func versions(_ name: String) throws -> Set<UInt8> { try fixture.scratch.keyVersions(of: "vault/" + name) }

    @Test(arguments: Change.allCases)
    func aDamagedDatabaseIsReportedAndDoneOnceMended(_ change: Change) throws {
        try fixture.scratch.flip("vault/databases/a.db", at: 9000)
        try make(change, in: vault)
        let oldOpens = failure { try Vault.open(at: fixture.url, using: [quickPassphrase("old")]) } == nil
        #expect(oldOpens == (change == .rotate))
        #expect(try versions("databases/b.db") == [2])
        #expect(try versions("store.db") == [2])
        #expect(try fixture.open().verify().unfinishedReencryption == [#"database "a""#])

        let done = try fixture.scratch.read("vault/databases/b.db")
        expectRefusal(.damaged, naming: #"database "a" is not yet under the new key"#) {
            try vault.finishReencryption()
        }
        try fixture.scratch.flip("vault/databases/a.db", at: 9000)
        #expect(try Vault.openLightly(at: fixture.url, using: fixture.key).unfinishedReencryption().count == 1)
        _ = try fixture.open()
        #expect(try versions("databases/a.db") == [2])
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try fixture.scratch.read("vault/databases/b.db") == done)
    }

    @Test func aBusyDatabaseHoldsUpNeitherTheChangeNorAnOpen() throws {
        try vault.database(named: "a").write { _ in
            try vault.changePassphrase(to: Passphrase("new"), workFactor: 2)
            #expect(try fixture.open().unfinishedReencryption() == [#"database "a""#])
        }
        vault.lock()
        try vault.unlock(using: [quickPassphrase("new")])
        #expect(try versions("databases/a.db") == [2])
    }

    @Test(arguments: Change.allCases)
    func aSuspensionLeavesTheRestToTheResume(_ change: Change) throws {
        let target = Locked<Vault?>(nil)
        let suspension = Locked<Background<Bool>?>(nil)
        let system = FaultyFileSystem { call, _ in
            guard call == "sqlite write", let vault = target.withValue({ exchange(&$0, with: nil) }) else { return }
            suspension.withValue { $0 = Background { vault.suspend() } }
            try waitUntil { vault.isSuspended }
        }
        let vault = try system.run { try fixture.open() }
        target.withValue { $0 = vault }
        try system.run { try make(change, in: vault) }
        #expect(try suspension.withValue { $0 }?.value() == true)
        #expect(try self.vault.unfinishedReencryption().count == 4)
        vault.resume()
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try versions("databases/b.db") == [2])
    }

    @Test func aLargeDatabaseIsDoneOnAnotherThread() throws {
        try vault.database(named: "a").run("INSERT INTO t(body) VALUES (zeroblob(17000000))")
        try KeyChange.rotate.apply(to: vault.keys)
        try fixture.open().waitForReencryption()
        #expect(try versions("databases/a.db") == [2])
    }

    @Test func aChangeThatHasReachedOnlyTheSpareIsFinishedAtTheNextOpening() throws {
        let renames = Locked(0)
        let system = FaultyFileSystem { call, _ in
            if call == "rename" { renames.withValue { $0 += 1 } }
            if call == "rename", renames.withValue({ $0 > 1 }) { throw POSIXError(.ENOSPC) }
        }
        try system.run { try make(.remove, in: vault) }
        #expect(try Vault.protectors(at: fixture.url).count == 1)
        #expect(try Vault.doctor(at: fixture.url).report.problems.map(\.item) == ["vault.json", "keyring.age"])
        _ = try fixture.open()
        #expect(try Vault.doctor(at: fixture.url).report.problems == [])
    }

    @Test(arguments: [false, true])
    func theInboxsStoredRecipientFollows(isOpenedByTheStore: Bool) throws {
        let store = MemoryStore()
        try vault.inbox.keepRecipient(in: store)
        if isOpenedByTheStore { try vault.addProtector(.secretStore(store)) }
        let dropBox = try DropBox(at: fixture.url, recipientIn: store)
        let oldIdentity = try vault.inbox.keys.identity(version: 1)
        try make(.remove, in: isOpenedByTheStore ? Vault.open(at: fixture.url, using: [.secretStore(store)]) : vault)

        try dropBox.drop(.data("later".data), named: "message")
        let name = try #require(Folders.names(in: fixture.url.path + "/inbox").first { $0.hasSuffix(".age") })
        let envelope = try fixture.scratch.read("vault/inbox/" + name)
        #expect(failure { try Decryptor(identities: [oldIdentity]).decrypt(envelope) }?.code == .wrongKey)
        #expect(try vault.inbox.drain().arrivals.map(\.name) == ["message"])
    }

    @Test func aWALDatabaseIsNotDoneWhileAReaderKeepsItsOldPages() throws {
        let reader = try BareConnection(vault.databaseFile(named: "a"))
        try reader.run("PRAGMA journal_mode = WAL; BEGIN; SELECT count(*) FROM t")
        try vault.rotate()
        #expect(try vault.unfinishedReencryption() == [#"database "a""#])
        try reader.run("COMMIT")
        try vault.finishReencryption()
        #expect(try versions("databases/a.db") == [2])
        #expect(try fixture.scratch.read("vault/databases/a.db-wal").isEmpty)
    }
}
