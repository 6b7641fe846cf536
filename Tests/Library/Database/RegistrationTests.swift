import AtRest
import AtRestCSQLite
import Foundation
import Testing

/// Registering a folder, the way back, and what happens without its keys.
@Suite struct RegistrationTests {
    let it: RoutedFixture
    let settings = "PRAGMA page_size; PRAGMA auto_vacuum; PRAGMA journal_mode; PRAGMA user_version"

    init() throws { it = try RoutedFixture() }

    @Test func plainDatabasesAreConvertedAndCanGoBack() async throws {
        try Folders.make(it.scratch["Stores/sub"].path)
        try it.open("Stores/sub/b").run(it.table)
        do {
            let live = try it.open("live")
            try live.run(
                "PRAGMA page_size = 8192; PRAGMA auto_vacuum = 2; PRAGMA journal_mode = WAL; PRAGMA user_version = 7")
            try live.run(it.table)
            try it.scratch.snapshot(of: "live", as: "Stores/a")
        }
        try it.scratch.write("Stores/photo", .ramp(4096))
        try it.scratch.write("Stores/gone-atrest-draft", Data(count: 512) + it.canary.data)
        let fractions = Locked<[Double?]>([])
        let folder = try await it.vault.encryptDatabases(in: it.url) { progress in
            fractions.withValue { $0.append(progress.fractionCompleted) }
        }
        let seen = fractions.withValue { $0.compactMap { $0 } }
        #expect(seen == seen.sorted())
        #expect(seen.count > 2)
        #expect(seen.last == 1)
        #expect(try it.leaks() == [])
        #expect(try folder.databases().map(\.lastPathComponent) == ["a", "b"])
        #expect(try it.open().run("SELECT count(*) FROM t; " + settings) == ["201", "8192", "2", "wal", "7"])

        try await it.vault.decryptDatabases(in: it.url)
        #expect(try it.leaks().sorted() == ["a", "sub/b"])
        #expect(try it.open().run("SELECT count(*) FROM t; " + settings) == ["201", "8192", "2", "wal", "7"])
        #expect(try it.scratch.read("Stores/photo") == .ramp(4096))
        try FileManager.default.removeItem(at: it.url)
        #expect(try await it.vault.verify().isIntact)
    }

    @Test func aPlainDatabaseThatArrivesLaterIsConvertedWhenItIsOpened() throws {
        let folder = try it.vault.encryptDatabases(in: it.url)
        try it.open("seed").run(it.table)
        try it.fixture.copy("seed", to: "Stores/a")
        expectRefusal(.notEncrypted, naming: "plain") { try folder.check() }
        #expect(try it.vault.verify().plaintext == [folder.url.path + "/a"])
        let counts = (0..<4).map { [it] _ in Background { try it.rowCount() } }
        #expect(try counts.map { try $0.value() } == [201, 201, 201, 201])
        #expect(try it.leaks() == [])
        try folder.check()
    }

    @Test func oneDatabaseThatIsInUseStopsNoOther() throws {
        var options = DatabaseOptions()
        options.busyTimeout = .milliseconds(20)
        try it.open("Stores/b").run(it.table)
        do {
            let user = try it.open()
            try user.run("PRAGMA journal_mode = WAL; \(fill(3))")
            #expect(failure { try it.vault.encryptDatabases(in: it.url, options: options) }?.code == .busy)
            #expect(sqliteCode { try it.open() } == SQLITE_BUSY)
            #expect(try it.leaks() == [])
            try user.run(fill(1))
        }
        #expect(try it.rowCount() == 4)
        let open = try it.open("Stores/b")
        expectRefusal(.busy, naming: "is open") { try it.vault.decryptDatabases(in: it.url) }
        #expect(try open.run("SELECT count(*) FROM t") == ["201"])
        #expect(try it.leaks() == [])
    }

    @Test(arguments: ["locked", "suspended", "destroyed", "released", "closed", "locked before"])
    func itFailsClosed(state: String) throws {
        var vault: Vault? = try it.fixture.open()
        if state == "locked before" {
            vault?.lock()
            #expect(failure { try vault?.encryptDatabases(in: it.url) }?.code == .keyUnavailable)
        } else {
            let folder = try vault?.encryptDatabases(in: it.url)
            try it.open().run(it.table)
            if state == "closed" { folder?.close() }
        }
        if state == "locked" { vault?.lock() }
        if state == "suspended" { vault?.suspend() }
        if state == "destroyed" { try Vault.destroy(at: it.fixture.url, deletingKeysFrom: []) }
        if state == "released" { vault = nil }
        let before = try it.fixture.tree()
        #expect(sqliteCode { try it.open() } == SQLITE_AUTH)
        #expect(sqliteCode { try it.open("Stores/new") } == SQLITE_AUTH)
        #expect(try it.fixture.tree() == before)

        guard state != "destroyed" else { return }
        withExtendedLifetime(vault) {}
        try it.vault.encryptDatabases(in: it.url)
        try it.open().run(fill(1))
        #expect(try it.rowCount() == (state == "locked before" ? 1 : 202))
    }

    @Test(arguments: ["delete", "wal"])
    func anOpenConnectionObeysTheVault(journal: String) throws {
        try it.vault.encryptDatabases(in: it.url)
        let owner = try it.open()
        try owner.run("PRAGMA journal_mode = \(journal); \(it.table)")
        if journal == "delete" { try owner.run("BEGIN IMMEDIATE; DELETE FROM t") }
        #expect(it.vault.suspend())
        #expect([SQLITE_INTERRUPT, SQLITE_IOERR].contains(sqliteCode { try owner.run("DELETE FROM t; COMMIT") }))
        it.vault.resume()
        _ = try? owner.run("ROLLBACK")
        it.vault.lock()
        #expect(sqliteCode { try owner.run("SELECT count(*) FROM t") } == SQLITE_IOERR)
        try it.vault.unlock(using: it.fixture.key)
        #expect(try owner.run("SELECT count(*) FROM t") == ["201"])
    }

    @Test func theRouteFollowsAFolderThatIsMoved() throws {
        try it.vault.encryptDatabases(in: it.scratch["outer/Stores"])
        try FileManager.default.moveItem(at: it.scratch["outer/Stores"], to: it.scratch["moved"])
        try FileManager.default.removeItem(at: it.scratch["outer"])
        try FileManager.default.moveItem(at: it.scratch["moved"], to: it.scratch["outer"])
        try it.open("outer/a").run(it.table)
        #expect(try it.leaks(in: "outer") == [])
    }

    @Test func noOtherVFSGetsIn() throws {
        let early = try BareConnection("file:\(it.scratch["outside"].path)?vfs=unix")
        let folder = try it.vault.encryptDatabases(in: it.url)
        for vfs in ["unix", "unix-none", "unix-excl"] {
            #expect(sqliteCode { try BareConnection("file:\(it.url.path)/a?vfs=\(vfs)") } == SQLITE_AUTH)
        }
        #expect(sqliteCode { try early.run("ATTACH '\(it.url.path)/a' AS a") } == SQLITE_AUTH)
        #expect(folder.lastError?.message.contains("does not encrypt") == true)
        #expect(try Folders.names(in: it.url.path) == [])
    }

    @Test(.needsProcesses, arguments: ["delete", "wal"])
    func aProcessWithoutTheKeysLosesNoCommit(journal: String) throws {
        try it.vault.encryptDatabases(in: it.url)
        let owner = try it.open("Stores/live")
        try owner.run(
            "PRAGMA journal_mode = \(journal); \(it.table) PRAGMA cache_size = 2; BEGIN; UPDATE t SET body = ''")
        try it.scratch.snapshot(of: "Stores/live", as: "Stores/a")
        let script = """
            import sqlite3, sys
            try:
                sqlite3.connect(sys.stdin.read()).execute("SELECT * FROM t")
            except sqlite3.DatabaseError:
                print("refused")
            """
        #expect(try python(script, input: it.scratch["Stores/a"].path.data) == "refused\n".data)
        #expect(try it.open().run("SELECT count(*) FROM t WHERE body != ''") == ["201"])
    }

    @Test func aBareKey() throws {
        try it.open().run(it.table)
        try testKey.encryptDatabases(in: it.url)
        try it.open("Stores/b").run(it.table)
        #expect(try it.leaks() == [])
        #expect(try it.scratch.database("Stores/b").verify().isIntact)
        expectRefusal(.wrongKey, naming: "another key") { try otherKey.encryptDatabases(in: it.url) }
        expectRefusal(.alreadyExists, naming: "other keys") { try it.vault.encryptDatabases(in: it.url) }
        #expect(failure { try otherKey.decryptDatabases(in: it.url) }?.code == .wrongKey)
        #expect(try it.rowCount() == 201)
        try testKey.decryptDatabases(in: it.url)
        #expect(try it.leaks().sorted() == ["a", "b"])
    }

    @Test func aNewVaultDoesNotAdoptTheDatabasesOfADestroyedOne() throws {
        try it.vault.encryptDatabases(in: it.url)
        try it.open().run(it.table)
        try Vault.destroy(at: it.fixture.url, deletingKeysFrom: [])
        let new = try it.fixture.create()
        expectRefusal(.wrongKey, naming: "another key") { try new.encryptDatabases(in: it.url) }
        try FileManager.default.removeItem(at: it.url)
        try new.encryptDatabases(in: it.url)
        try it.open().run(fill(2))
        #expect(try new.verify().isIntact)
    }

    @Test func places() throws {
        try it.scratch.write("file", Data())
        expectRefusal(.invalidArgument, naming: "own folder") {
            try it.vault.encryptDatabases(in: it.scratch["vault/files"])
        }
        expectRefusal(.invalidArgument, naming: "not a folder") {
            try it.vault.encryptDatabases(in: it.scratch["file"])
        }

        // A folder may hold the vault.
        try it.vault.database(named: "own").run(fill(1))
        let outer = try it.vault.encryptDatabases(in: it.scratch.url)
        try it.open("b").run(it.table)
        #expect(try outer.databases().map(\.lastPathComponent) == ["b"])
        #expect(try it.vault.verify().isIntact)
        expectRefusal(.invalidArgument, naming: "not in") { try outer.databaseFile(at: URL(fileURLWithPath: "/a")) }
    }

    @Test(arguments: [["Stores", "Stores/in"], ["Stores/in", "Stores"]])
    func oneFolderInsideAnother(order: [String]) throws {
        for name in order { try it.vault.encryptDatabases(in: it.scratch[name]) }
        for name in ["Stores/a", "Stores/in/b"] { try it.open(name).run(it.table) }
        try Folders.make(it.scratch["Stores/other"].path)
        expectRefusal(.alreadyExists, naming: "other keys") {
            try testKey.encryptDatabases(in: it.scratch["Stores/other"])
        }
        try it.open("Stores/other/c").run(it.table)
        expectRefusal(.invalidArgument, naming: "inside") { try it.vault.decryptDatabases(in: it.scratch["Stores/in"]) }

        try it.vault.backup(to: it.scratch["new/vault"])
        let restored = try it.fixture.open("new/vault")
        #expect(try restored.verify().foldersToRestore.count == 1)
        #expect(try restored.encryptDatabases(in: it.scratch["new/Stores/in"]).databases().count == 1)
        #expect(try restored.encryptDatabases(in: it.scratch["new/Stores"]).databases().count == 3)

        try it.vault.decryptDatabases(in: it.url)
        #expect(try it.leaks().sorted() == ["a", "in/b", "other/c"])
        #expect(try it.rowCount("Stores/in/b") == 201)
    }

    @Test(arguments: ["cancelled", "keyring lost", "bad options"])
    func aCallThatFailsEarlyStillClosesTheFolder(cause: String) async throws {
        if cause == "keyring lost" { try Folders.removeTree(it.fixture.url.path) }
        let task = Task { [it] in
            if cause == "cancelled" { withUnsafeCurrentTask { $0?.cancel() } }
            guard cause == "bad options" else { return try await it.vault.encryptDatabases(in: it.url) }
            return try await testKey.encryptDatabases(in: it.url, options: DatabaseOptions(format: .sqlCipher()))
        }
        #expect(await asyncFailure { try await task.value } != nil)
        #expect(sqliteCode { try it.open() } == SQLITE_AUTH)
    }

    @Test func anIdleConnectionKeepsItsPlainDatabase() throws {
        let idle = try it.open()
        try idle.run(it.table)
        expectRefusal(.busy, naming: "is open") { try it.vault.encryptDatabases(in: it.url) }
        #expect(try idle.run("SELECT count(*) FROM t") == ["201"])
    }

    @Test func namesThatLookLikeOthers() throws {
        for name in ["Stores/travel", "Stores/shop"] { try Folders.make(it.scratch[name].path) }
        try it.scratch.write("Stores/shop/vault.json", Data())
        for name in ["Stores/travel-journal", "Stores/shop/store.db"] { try it.open(name).run(it.table) }
        expectRefusal(.alreadyExists, naming: "part of a vault") { try it.vault.encryptDatabases(in: it.url) }
        #expect(try it.leaks() == ["shop/store.db"])
        try FileManager.default.removeItem(at: it.scratch["Stores/shop/vault.json"])
        #expect(try it.vault.encryptDatabases(in: it.url).databases().count == 2)
        #expect(try it.leaks() == [])
        try it.scratch.database("Stores/foreign").openOrCreate().close()
        expectRefusal(.wrongKey, naming: "foreign") { try it.vault.decryptDatabases(in: it.url) }
        #expect(try it.leaks() == [])
        try FileManager.default.removeItem(at: it.scratch["Stores/foreign"])
        try it.vault.decryptDatabases(in: it.url)
        #expect(try it.leaks().count == 2)
    }

    @Test func aSchemaThatNeedsTheAppsFunction() throws {
        let register: @Sendable (OpaquePointer?) -> Void = { handle in
            let flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS
            sqlite3_create_function(
                handle, "one", 1, flags, nil, { result, _, _ in sqlite3_result_int(result, 1) }, nil, nil)
        }
        do {
            let owner = try it.open()
            register(owner.handle)
            try owner.run("\(it.table) CREATE INDEX i ON t(one(body))")
        }
        expectRefusal(.invalidArgument, naming: "Stores/a") { try it.vault.encryptDatabases(in: it.url) }
        var options = DatabaseOptions()
        options.configure = { register($0) }
        try it.vault.encryptDatabases(in: it.url, options: options)
        #expect(try it.leaks() == [])
    }

    @Test func anExtensionSharesTheFolderButConvertsNothing() throws {
        try it.open().run(it.table)
        let light = try Vault.openLightly(at: it.fixture.url, using: it.fixture.key)
        expectRefusal(.notEncrypted, naming: "lightly") { try light.encryptDatabases(in: it.url) }
        #expect(sqliteCode { try it.open() } == SQLITE_AUTH)
        try it.fixture.open().encryptDatabases(in: it.url)
        try light.encryptDatabases(in: it.url)
        #expect(try it.rowCount() == 201)
        #expect(try light.verify().isIntact)
    }

    @Test(arguments: [false, true])
    func aFaultAtEachCallLosesNothing(decrypting: Bool) throws {
        try it.open().run(it.table)
        if decrypting { try it.fixture.open().encryptDatabases(in: it.url) }
        for name in ["vault", "Stores"] { try it.fixture.copy(name, to: name + ".start") }
        func attempt(failing fails: @escaping @Sendable (Int) -> Bool) throws -> [String] {
            for name in ["vault", "Stores"] { try it.fixture.copy(name + ".start", to: name) }
            let system = FaultyFileSystem { _, number in if fails(number) { throw POSIXError(.EIO) } }
            _ = failure {
                try system.run {
                    let vault = try it.fixture.open()
                    if decrypting {
                        try vault.decryptDatabases(in: it.url)
                    } else {
                        try vault.encryptDatabases(in: it.url)
                    }
                }
            }
            let vault = try it.fixture.open()
            try vault.encryptDatabases(in: it.url)
            #expect(try it.rowCount() == 201)
            #expect(try it.leaks() == [])
            #expect(try vault.verify().isIntact)
            return system.calls
        }
        for (failing, call) in try attempt(failing: { _ in false }).enumerated() {
            let isChange = ["sync", "rename", "link"].contains { call.contains($0) }
            guard isThorough || isChange else { continue }
            _ = try attempt { $0 >= failing }
        }
    }
}
