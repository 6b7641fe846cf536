import AtRest
import Foundation
import Testing

@Suite struct RetiredDatabaseTests {
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    @Test(arguments: ["DELETE", "WAL"], [false, true])
    func anOldConnectionFailsAndSparesTheNewDatabase(mode: String, isSetAside: Bool) throws {
        let other = try fixture.open()
        let file = try other.databaseFile(named: "d")
        let old = try file.open()
        try old.run("PRAGMA journal_mode = \(mode);" + fill(30))
        var bare: BareConnection? = try BareConnection(file)
        try bare?.run("BEGIN; DELETE FROM t")

        if isSetAside { try vault.setAsideDatabase(named: "d") } else { try vault.deleteDatabase(named: "d") }
        #expect(try vault.databaseNames() == [])
        let new = try vault.database(named: "d")
        try new.run("PRAGMA journal_mode = \(mode);" + fill(5))
        try new.withoutTransaction { sql in
            try sql.execute("PRAGMA cache_size = 1; BEGIN;" + fill(200))
            let before = try fixture.tree().filter { $0.key.hasPrefix("vault/databases/d.db") }
            #expect(throws: BareConnection.Failure.self) { try bare?.run("COMMIT") }
            bare = nil
            #expect(failure { try old.values("SELECT * FROM t") }?.reason == .deleted)
            #expect(failure { try old.run("DELETE FROM t") }?.code == .notFound)
            try old.close()
            #expect(try fixture.tree().filter { $0.key.hasPrefix("vault/databases/d.db") } == before)
            try sql.execute("COMMIT")
        }
        #expect(failure { try file.open() }?.reason == .deleted)
        #expect(try other.database(named: "d").values("SELECT count(*) FROM t") == [[.integer(205)]])
        #expect(try vault.verify().isIntact)
        #expect(try vault.verify().leftovers == [])
        guard isSetAside else { return }
        #expect(try vault.database(named: ".aside-1-d").values("SELECT count(*) FROM t") == [[.integer(30)]])
    }

    @Test func aDamagedOneIsSetAsideAndSalvaged() throws {
        try vault.database(named: "d").run(fill(100))
        try fixture.scratch.harm("vault/databases/d.db", .zeroed(block: 4))
        let damaged = try fixture.scratch.read("vault/databases/d.db")
        let aside = try vault.setAsideDatabase(named: "d")
        let report = try vault.salvageDatabase(named: aside, as: "d")
        #expect(report.tables.map(\.isComplete) == [false])
        #expect(
            try vault.database(named: "d").values("SELECT count(*) FROM t") == [[.integer(report.tables[0].rowCount)]])
        #expect(try fixture.scratch.read("vault/databases/\(aside).db") == damaged)
        #expect(try vault.listDatabases().map(\.isSetAside) == [true, false])
        expectRefusal(.alreadyExists, naming: "already") { try vault.salvageDatabase(named: aside, as: "d") }

        try vault.rotate()
        #expect(try vault.unfinishedReencryption() == [])
        #expect(try vault.verify().isIntact)
        try vault.backup(to: fixture.scratch["backup"])
        #expect(try fixture.open("backup").listDatabases().map(\.name) == ["d"])
        try vault.deleteDatabase(named: aside)
        #expect(try Folders.names(in: fixture.scratch["vault/databases"].path) == ["d.db"])
        expectRefusal(.notFound, naming: "no database") { try vault.deleteDatabase(named: aside) }
    }

    @Test(arguments: [false, true]) func aFailureAtAnyCallLeavesItWholeOrGone(isSetAside: Bool) throws {
        try vault.database(named: "d").run(fill(3))
        for chosen in 0... {
            try fixture.copy("vault", to: "work")
            let isArmed = Locked<Int?>(nil)
            let system = FaultyFileSystem { _, number in
                if let first = isArmed.withValue({ $0 }), number >= first + chosen { throw POSIXError(.EIO) }
            }
            let error = try system.run {
                let work = try fixture.open("work")
                isArmed.withValue { $0 = system.calls.count }
                return failure {
                    if isSetAside { try work.setAsideDatabase(named: "d") } else { try work.deleteDatabase(named: "d") }
                }
            }
            let after = try fixture.open("work")
            let names = try after.listDatabases().map(\.name)
            if error == nil { #expect(names != ["d"]) }
            if error?.mayHaveTakenEffect == false { #expect(names == ["d"]) }
            #expect(names == ["d"] || names == (isSetAside ? [".aside-1-d"] : []))
            for name in names {
                #expect(try after.database(named: name).values("SELECT count(*) FROM t") == [[.integer(3)]])
            }
            #expect(try Folders.names(in: fixture.scratch["work/databases"].path) == names.map { $0 + ".db" })
            if system.calls.count <= (isArmed.withValue { $0 } ?? 0) + chosen { break }
        }
    }
}
