import Foundation
import Testing

@testable import AtRest
@testable import AtRestDatabase

/// What may wait for what. Each call here would never return if it waited for the one that is being held.
@Suite struct BusyTests {
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        try vault.files.write("kept".data, named: "a")
        try vault.preferences.set("abc", for: token)
    }

    func holdCatalog(of vault: Vault) throws -> Hold {
        try Hold { pause in
            try vault.preferences.update(token) { value in
                value = "new"
                try pause()
            }
        }
    }

    @Test(arguments: [false, true]) func noReadWaitsForAWriter(isElsewhere: Bool) throws {
        _ = try vault.database(named: "main")
        let writer = try holdCatalog(of: isElsewhere ? fixture.open() : vault)
        #expect(try vault.preferences.value(for: token) == "abc")
        #expect(try vault.preferences.json(named: token.name) == #""abc""#.data)
        #expect(try vault.preferences.names() == [token.name])
        #expect(try vault.files.read(named: "a") == "kept".data)
        #expect(try vault.files.list().map(\.name) == ["a"])
        #expect(try vault.files.totalSize() == 4)
        #expect(try vault.databaseNames() == ["main"])
        #expect(try vault.evictCache(toFit: 0).isEmpty)
        try writer.release()
        #expect(try vault.preferences.value(for: token) == "new")
    }

    /// It writes pages before its commit, some of them again and again.
    @Test(arguments: [false, true]) func aLargeTransactionIsNotSeenUntilItCommits(isRolledBack: Bool) throws {
        @Sendable func fill(_ tables: Tables, with value: Int) throws {
            for number in 0..<6000 {
                let stored = try StoredPreference(encoding: String(repeating: "\(value)", count: 900))
                try tables.preferences.set(stored, named: "p\(number * 7 % 6000)")
            }
        }
        func firstDigits() throws -> Set<Character?> {
            let names = stride(from: 0, to: 6000, by: 500).map { "p\($0)" }
            return Set(try names.map { try (vault.preferences.propertyList(named: $0) as? String)?.first })
        }
        try vault.catalog.write { try fill($0, with: 1) }
        #expect(try firstDigits() == ["1"])
        let before = try fixture.scratch.read("vault/store.db")
        _ = try? vault.catalog.write { tables in
            for value in [2, 3] {
                try fill(tables, with: value)
                let listing = Background { [vault] in try vault.preferences.names() }
                #expect(try listing.value().count == 6001)
                #expect(try firstDigits() == ["1"])
            }
            let onDisk = try OpenFile(vault.folder[.store], .read).bytes(at: 0, count: before.count)
            #expect(Data(onDisk).suffix(4 << 20) != before.suffix(4 << 20))
            if isRolledBack { throw CancellationError() }
        }
        #expect(try firstDigits() == [isRolledBack ? "1" : "3"])
        #expect(try vault.verify().isIntact)
    }

    @Test func aReaderFollowsACatalogThatGrowsAndChangesItsSchema() throws {
        let other = try fixture.open()
        for round in 0..<4 {
            try other.preferences.setPropertyList(Data(count: 100_000), named: "large \(round)")
            try other.executeInCatalog("CREATE TABLE later\(round)(x)")
            try other.files.write("\(round)".data, named: "a")
            let writer = try holdCatalog(of: other)
            #expect(try vault.files.read(named: "a") == "\(round)".data)
            #expect(try vault.preferences.propertyList(named: "large \(round)") as? Data == Data(count: 100_000))
            try writer.release()
        }
    }

    @Test func aQueueAtOneDatabaseDelaysNothingElseAndCanBeLeft() async throws {
        let busy = try vault.database(named: "busy")
        let other = try vault.database(named: "other")
        let holder = try Hold { pause in try busy.write { _ in try pause() } }
        let queued = (0..<600).map { number in Task { try await busy.read { _ in number } } }
        #expect(try await other.read { try $0.first(Int.self, "SELECT 7") } == 7)
        try await vault.files.write("more".data, named: "b")
        #expect(try await vault.files.read(named: "b") == "more".data)
        for task in queued.prefix(300) { task.cancel() }
        for task in queued.prefix(300) { #expect(await asyncFailure { try await task.value }?.code == .cancelled) }
        try holder.release()
        for number in 300..<600 { #expect(try await queued[number].value == number) }
    }

    @Test func handlesThatWaitForOneLockDelayNoOtherDatabase() async throws {
        let other = try vault.database(named: "other")
        let handles = try (0..<9).map { _ in try vault.database(named: "busy") }
        let holder = try Hold { pause in try handles[0].write { _ in try pause() } }
        let waiting = handles.dropFirst().map { handle in Task { try await handle.write { _ in } } }
        try await Task.sleep(for: .milliseconds(20))
        #expect(try await other.read { try $0.first(Int.self, "SELECT 7") } == 7)
        try holder.release()
        for task in waiting { try await task.value }
    }

    @Test func sourcesThatAreOnlySlowDelayNoOtherWrite() async throws {
        struct Slow: ByteRangeSource {
            let length: Int64 = 1 << 40
            let isOver: Locked<Bool>

            func read(at offset: Int64, count: Int) throws -> Data {
                Thread.sleep(forTimeInterval: 0.03)
                if isOver.withValue({ $0 }) { throw CancellationError() }
                return Data(count: count)
            }
        }
        let source = Slow(isOver: Locked(false))
        let slow = (0..<4).map { number in
            Task { try await vault.files.write(.source(source), named: "slow \(number)") }
        }
        try await Task.sleep(for: .milliseconds(20))
        try await vault.files.write("more".data, named: "b")
        source.isOver.withValue { $0 = true }
        for task in slow { await #expect(throws: CancellationError.self) { try await task.value } }
    }

    @Test func aWriterThatWaitsKeepsNoDescriptor() async throws {
        let writer = try vault.files.makeWriter(named: "download")
        try await writer.write(.ramp(600_000))
        let open = try Folders.names(in: "/dev/fd").compactMap {
            try? FileManager.default.destinationOfSymbolicLink(atPath: "/dev/fd/" + $0)
        }
        #expect(open.filter { $0.hasPrefix(vault.folder[.files]) } == [])
        try await writer.finish()
        #expect(try await vault.files.read(named: "download") == .ramp(600_000))
    }

    @Test func aWriteThatWaitsForTheCatalogCanBeCancelled() async throws {
        let holder = try holdCatalog(of: vault)
        let writes = (0..<20).map { number in Task { try await vault.files.write(Data(), named: "new \(number)") } }
        try await Task.sleep(for: .milliseconds(50))
        for task in writes { task.cancel() }
        for task in writes { #expect(await asyncFailure { try await task.value }?.code == .cancelled) }
        try holder.release()
        #expect(try await vault.verify().leftovers == [])
        #expect(try vault.files.list().count == 1)
    }

    @Test func databasesInOppositeOrdersEndInBusy() throws {
        var options = DatabaseOptions()
        options.busyTimeout = .milliseconds(100)
        let databases = try ["a", "b"].map { try vault.database(named: $0, options: options) }
        let inside = Locked(0)
        let threads = [0, 1].map { first in
            Background {
                failure {
                    try databases[first].write { _ in
                        inside.withValue { $0 += 1 }
                        try waitUntil { inside.withValue { $0 } == 2 }
                        try databases[1 - first].write { _ in }
                    }
                }?.code
            }
        }
        #expect(Set(try threads.compactMap { try $0.value() }) == [.busy])
    }

    @Test func aThreadWithNoTransactionOfItsOwnWaitsForItsTurn() throws {
        var options = DatabaseOptions()
        options.busyTimeout = .zero
        let database = try vault.database(named: "a", options: options)
        let holder = try Hold { pause in try database.write { _ in try pause() } }
        let waiter = Background { try database.read { _ in 1 } }
        Thread.sleep(forTimeInterval: 0.1)
        try holder.release()
        #expect(try waiter.value() == 1)
    }

    @Test func optionsKeepTheVaultsTimeoutUnlessTheySetOne() throws {
        var options = DatabaseOptions()
        #expect(try vault.databaseFile(named: "a", options: options).options.busyTimeout == .seconds(120))
        options.busyTimeout = .seconds(5)
        #expect(try vault.databaseFile(named: "a", options: options).options.busyTimeout == .seconds(5))
    }

    @Test func aBackupTakesOneRoundWhateverIsReplacedMeanwhile() throws {
        let names = (0..<5).map { "file \($0)" }
        for name in names { try vault.files.write("old".data, named: name) }
        let other = try fixture.open()
        try vault.backup(to: fixture.scratch["copy"]) { progress in
            guard progress.completedUnitCount > 0 else { return }
            for name in names { try other.files.write("new".data, named: name) }
        }
        let copy = try fixture.open("copy")
        #expect(try names.map(copy.files.read(named:)) == names.map { _ in "old".data })
        #expect(try copy.verify().isIntact)
        #expect(try fixture.storedFiles().count == 6)
        #expect(try WriteMarker.all(for: .backup, in: vault.folder).isEmpty)
    }

    @Test func theMarkerOfADeadBackupKeepsNothing() throws {
        try WriteMarker(for: .backup, creatingIn: vault.folder).abandon()
        try vault.files.delete(named: "a")
        #expect(try fixture.storedFiles() == [])
        _ = try fixture.open()
        #expect(try WriteMarker.all(for: .backup, in: vault.folder).isEmpty)
    }

    @Test func theOrderOfUseOwesNothingToTheClock() throws {
        try vault.cache.write("x".data, named: "oldest")
        try vault.cache.write("x".data, named: "read")
        // As an earlier release leaves them, when the clock was years ahead.
        try vault.executeInCatalog("UPDATE file SET lastUse = lastUse + 4e9")
        try vault.cache.write("x".data, named: "new")
        _ = try vault.cache.read(named: "read")
        #expect(try vault.evictCache(toFit: 0) == ["oldest", "new", "read"])
    }

    @Test(arguments: [1, 3, 10, .max]) func pagesAddUpToTheListing(limit: Int) throws {
        let names = (0..<10).map { "p/é\($0)" } + ["p", "q"]
        try vault.cache.write(Dictionary(uniqueKeysWithValues: names.map { ($0, ByteInput.data(Data())) }))
        for gone in names[2...5] { try Files.remove(#require(try vault.files.stores.file(named: gone)).parts[0].path) }
        var pages: [[VaultFileInfo]] = []
        repeat {
            let last = pages.last?.last?.name.decomposedStringWithCanonicalMapping ?? "a"
            pages.append(try vault.files.list(prefix: "p/", after: last, limit: limit))
        } while pages.last?.count == limit
        #expect(try Array(pages.joined()) == vault.files.list(prefix: "p/"))
        #expect(pages.joined().count == 6)
        #expect(failure { try vault.files.list(limit: 0) }?.code == .invalidArgument)
    }

    @Test func itemsThatShareANameAreNumberedInOrder() throws {
        let numbers = Array(2...40).filter { $0 != 4 }
        let taken = ["n.txt"] + numbers.map { "n (\($0)).txt" }
        try vault.files.write(Dictionary(uniqueKeysWithValues: taken.map { ($0, ByteInput.data(Data())) }))
        let dropBox = try DropBox(at: fixture.url, recipient: vault.inbox.recipient())
        for _ in 0..<3 { try dropBox.drop(.data(Data()), named: "n.txt") }
        #expect(try vault.inbox.drain().arrivals.map(\.name) == ["n (4).txt", "n (41).txt", "n (42).txt"])
    }

    @Test func thousandsOfPreferencesAreEachDecodedOnce() throws {
        struct Counted: Codable {
            static let decodings = Locked(0)

            init(from decoder: any Decoder) { Self.decodings.withValue { $0 += 1 } }
        }
        try vault.executeInCatalog(
            """
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
            INSERT INTO preference SELECT 'p' || i, CAST('{}' AS BLOB) FROM n
            """)
        for _ in 0..<2 {
            for number in 1...3000 { _ = try vault.preferences.value(for: VaultPreferenceKey<Counted>("p\(number)")) }
            try vault.files.write(Data(), named: "unrelated")
        }
        #expect(Counted.decodings.withValue { $0 } == 3000)
    }

    @Test func anObserverOutlastsASuspension() async throws {
        let other = try await Vault.open(at: fixture.url, using: fixture.key)
        let seen = Locked<[String?]>([])
        let observer = Task {
            for try await value in vault.preferences.values(for: token).prefix(2) {
                seen.withValue { $0.append(value) }
            }
        }
        while seen.withValue({ $0.isEmpty }) { try await Task.sleep(for: .milliseconds(2)) }
        vault.suspend()
        try other.preferences.set("meanwhile", for: token)
        try await Task.sleep(for: .milliseconds(100))
        vault.resume()
        try await observer.value
        #expect(seen.withValue { $0 } == ["abc", "meanwhile"])
    }

    @Test func anObserverIsWokenOnlyForItsOwnKey() async throws {
        let watcher = vault.preferences.watcher
        let subscription = watcher.subscribe(to: token.name)
        watcher.note(try vault.preferences.reading(token.name), by: subscription.id)
        let wakeUps = Locked(0)
        let counting = Task { [stream = subscription.wakeUps] in
            for await _ in stream { wakeUps.withValue { $0 += 1 } }
        }
        defer { counting.cancel() }
        let other = try await Vault.open(at: fixture.url, using: fixture.key)
        var values = vault.preferences.values(for: VaultPreferenceKey<Int>("other")).makeAsyncIterator()
        _ = try await values.next()
        for (number, writer) in [vault, other, other].enumerated() {
            try writer.preferences.set(number, for: VaultPreferenceKey<Int>("other"))
            #expect(try await values.next() == number)
        }
        #expect(wakeUps.withValue { $0 } == 0)
        try other.preferences.set("changed", for: token)
        while wakeUps.withValue({ $0 }) == 0 { try await Task.sleep(for: .milliseconds(5)) }
    }
}
