import AtRestCSQLite
import Foundation
import Testing

@testable import AtRest

@Suite struct SuspensionTests {
    static let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n, t"
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func database(_ mode: String) throws -> EncryptedDatabase {
        let database = try vault.database(named: "d")
        try database.run("PRAGMA journal_mode = \(mode); \(fill(10))")
        return database
    }

    func count(_ database: EncryptedDatabase) throws -> Int? {
        try database.read { try $0.first(Int.self, "SELECT count(*) FROM t") }
    }

    /// Each operation on a vault is admitted, and an app does millions.
    @Test func admittingGetsNoDeeperWithUse() throws {
        let gate = VaultLifecycle(of: Data(), allowsThreads: true)
        let depths = Locked<Set<Int>>([])
        gate.checkPresence { _ = depths.withValue { $0.insert(Thread.callStackReturnAddresses.count) } }
        for _ in 0..<5 { try gate.admit() }
        #expect(depths.withValue { $0.count } == 1)
    }

    @Test(.needsProcesses, arguments: ["DELETE", "TRUNCATE", "WAL"], [false, true])
    func aTransactionThatWaitsInTheAppsCodeLosesItsLocks(mode: String, writes: Bool) throws {
        let database = try database(mode)
        let step = Locked(0)
        let body: @Sendable (SQLTransaction) throws -> Void = { transaction in
            if writes { try transaction.execute("PRAGMA cache_size = 5; " + fill(2000)) }
            let rows = try transaction.rows("SELECT * FROM t")
            step.withValue { $0 = 1 }
            try waitUntil { step.withValue { $0 == 2 } }
            for _ in rows {}
        }
        let work = Background { try writes ? database.write(body) : database.read(body) }
        try waitUntil { step.withValue { $0 == 1 } }
        #expect(try fixture.lockedNames().contains("d.db"))
        #expect(vault.suspend())
        #expect(vault.isSuspended)
        #expect(try fixture.lockedNames() == [])
        try fixture.open().database(named: "d").run(fill(1))
        vault.resume()
        step.withValue { $0 = 2 }
        let error = failure { try work.value() }
        #expect(error?.code == .suspended)
        #expect(error?.isRetryable == true)
        #expect(try count(database) == 11)
        #expect(try vault.verify().isIntact)
    }

    @Test(arguments: ["DELETE", "WAL"])
    func aStatementIsInterrupted(mode: String) throws {
        let database = try database(mode)
        for _ in 0..<20 {
            let started = Locked(false)
            let work = Background {
                try database.write {
                    try $0.execute(fill(1))
                    started.withValue { $0 = true }
                    try $0.execute(Self.endless)
                }
            }
            try waitUntil { started.withValue { $0 } }
            #expect(vault.suspend())
            #expect(failure { try work.value() }?.code == .suspended)
            vault.resume()
        }
        #expect(try count(database) == 10)
    }

    @Test(.needsProcesses) func everyCallIsRefusedUntilItIsResumed() throws {
        let database = try database("WAL")
        try vault.files.write("hello".data, named: "f")
        let reader = try vault.files.reader(named: "f")
        let writer = try vault.files.makeWriter(named: "w")
        let uses: [() throws -> Void] = [
            { _ = try count(database) }, { _ = try vault.preferences.value(for: token) },
            { _ = try vault.files.list() },
            { _ = try vault.files.read(named: "f") }, { try vault.cache.write(Data(), named: "g") },
            { try vault.rotate() },
            { _ = try vault.database(named: "e") }, { _ = try vault.verify() }, { try vault.inbox.drain() },
            { try vault.evictCache(toFit: 0) }, { try vault.backup(to: fixture.scratch[UUID().uuidString]) },
        ]
        for use in uses { try use() }
        #expect(vault.suspend())
        #expect(vault.suspend())
        for use in uses { #expect(failure(of: use)?.code == .suspended) }
        // These hold no lock.
        #expect(try reader.read(at: 0, count: 5) == "hello".data)
        try writer.write("kept".data)
        #expect(failure { try writer.finish() }?.code == .suspended)
        #expect(try fixture.lockedNames() == [])
        vault.resume()
        for use in uses { try use() }
        try writer.finish()
        #expect(try vault.files.read(named: "w") == "kept".data)
    }

    @Test func anImportStopsAndLeavesNoBytes() throws {
        let reached = Locked<Int64>(0)
        let error = failure {
            try vault.files.write(.data(Data(count: 16 << 20)), named: "f") { [vault] progress in
                reached.withValue { $0 = progress.completedUnitCount }
                if progress.completedUnitCount > 0 { vault.suspend() }
            }
        }
        #expect(error?.code == .suspended)
        #expect(reached.withValue { $0 } < 1 << 20)
        #expect(try fixture.storedFiles() == [])
    }

    @Test(.needsProcesses) func itWaitsForOurOwnConnectionsInWALModeToClose() throws {
        try database("WAL").close()
        let file = try vault.databaseFile(named: "d")
        let isChecking = Locked(false)
        let check = Background {
            try file.verify { progress in
                guard progress.completedUnitCount > 0, !isChecking.withValue({ exchange(&$0, with: true) }) else {
                    return
                }
                Thread.sleep(forTimeInterval: 0.5)
            }
        }
        try waitUntil { isChecking.withValue { $0 } }
        try waitUntil { vault.suspend() }
        #expect(try fixture.lockedNames() == [])
        #expect(failure { try check.value() }?.code == .suspended)
    }

    @Test func waitingForAnotherProcessEnds() throws {
        let other = try fixture.open()
        let folder = try OpenFile(fixture.url.path, .folder)
        #expect(try folder.tryLock())
        try other.preferences.update(token) { [vault] _ in
            let waits = [Background { try vault.rotate() }, Background { try vault.preferences.set("x", for: token) }]
            Thread.sleep(forTimeInterval: 0.1)
            #expect(vault.suspend())
            for wait in waits { #expect(failure { try wait.value() }?.code == .suspended) }
        }
        try folder.close()
    }

    @Test(
        .needsProcesses,
        arguments: [
            "BEGIN; SELECT count(*) FROM t", "BEGIN IMMEDIATE", "BEGIN; " + fill(1),
            "PRAGMA cache_size = 5; BEGIN; " + fill(2000),
        ], ["COMMIT", "ROLLBACK"])
    func aConnectionByURILosesItsLocksAndHarmsNoOne(start: String, end: String) throws {
        _ = try database("DELETE")
        let bare = try BareConnection(vault.databaseFile(named: "d"))
        try bare.run(start)
        #expect(try fixture.lockedNames() == ["d.db"])
        #expect(vault.suspend())
        #expect(try fixture.lockedNames() == [])
        vault.resume()
        let other = try fixture.open().database(named: "d")
        try other.write {
            try $0.execute("PRAGMA cache_size = 5; " + fill(1000))
            // It must neither roll back over this transaction, nor delete its journal.
            let ended = Result { try bare.run(end) }
            if start.contains("INSERT"), end == "COMMIT" {
                #expect(throws: BareConnection.Failure.self) { try ended.get() }
            }
            #expect(try Files.status(of: fixture.scratch["vault/databases/d.db-journal"].path) != nil)
        }
        if sqlite3_get_autocommit(bare.handle) == 0 { try bare.run("ROLLBACK") }
        #expect(try bare.run("\(fill(1)) SELECT count(*) FROM t") == ["1011"])
        #expect(try vault.verify().isIntact)
    }

    @Test func aConnectionByURIInWALModeKeepsOnlyItsIdleLock() throws {
        let other = try fixture.open()
        let file = try vault.databaseFile(named: "d")
        try database("WAL").close()
        let bare = try BareConnection(file)
        try bare.run("BEGIN; SELECT count(*) FROM t")
        let writer = try other.database(
            named: "d",
            options: {
                var options = DatabaseOptions()
                options.busyTimeout = .zero
                return options
            }())
        let isHeldUp = { try writer.withoutTransaction { try $0.first(Bool.self, "PRAGMA wal_checkpoint(TRUNCATE)") } }
        try writer.run(fill(1))
        #expect(try isHeldUp() == true)
        #expect(vault.suspend())
        #expect(try isHeldUp() == false)
        try bare.run("COMMIT")
        #expect { try bare.run(fill(1)) } throws: { ($0 as? BareConnection.Failure)?.code == SQLITE_INTERRUPT }
        #expect(file.lastError?.code == .suspended)
        vault.resume()
        #expect(try bare.run("BEGIN IMMEDIATE; SELECT count(*) FROM t") == ["11"])
        // Only its owner can end a write in WAL mode.
        #expect(!vault.suspend())
        try bare.run("ROLLBACK")
        #expect(vault.suspend())
    }

    /// What a call says is what happened, wherever the suspension falls.
    @Test(.needsProcesses, arguments: ["DELETE", "TRUNCATE", "WAL"])
    func atRandomNothingIsLostOrDoubled(mode: String) throws {
        let database = try database(mode)
        let isOver = Locked(false)
        let counter = VaultPreferenceKey<Int>("n").withDefault(0)
        let file = try vault.databaseFile(named: "by-uri")
        try file.open().run(fill(10))
        func repeating(_ work: @escaping @Sendable (Int) throws -> Void) -> Background<Int> {
            Background {
                var done = 0
                while !isOver.withValue({ $0 }) {
                    do {
                        try work(done)
                        done += 1
                    } catch let error as AtRestError where error.code == .suspended {
                        Thread.sleep(forTimeInterval: 0.001)
                    }
                }
                return done
            }
        }
        let workers = [
            repeating { _ in _ = try database.write { try $0.execute(fill(3)) } },
            repeating { [vault] _ in try vault.preferences.update(counter) { $0 += 1 } },
            repeating { [vault] in try vault.files.write("x".data, named: "\($0)") },
            repeating { _ in
                do { try BareConnection(file).run("PRAGMA busy_timeout = 60000; " + fill(1)) } catch is BareConnection
                    .Failure
                {
                    throw VaultLifecycle.State.suspended.error
                }
            },
            repeating { [vault] _ in
                Thread.sleep(forTimeInterval: 0.05)
                _ = try vault.verify()
                try vault.rotate()
            },
        ]
        var generator = SeededGenerator(state: 5)
        for round in 0..<(isThorough ? 1500 : 60) {
            Thread.sleep(forTimeInterval: .random(in: 0...0.03, using: &generator))
            // False only says that a sync was slow.
            try waitUntil { vault.suspend() }
            if round % 10 == 0 { #expect(try fixture.lockedNames() == []) }
            vault.resume()
        }
        isOver.withValue { $0 = true }
        let done = try workers.map { try $0.value() }
        #expect(try count(database) == 10 + 3 * done[0])
        #expect(try vault.preferences.value(for: counter) == done[1])
        #expect(try vault.files.list().count == done[2])
        #expect(try count(file.open()) == 10 + done[3])
        #expect(try vault.verify().isIntact)
        #expect(done[0] > 0)
    }
}
