import Foundation
import Testing

@testable import AtRest

@Suite struct CacheTests {
    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    func filled() throws -> Vault {
        let vault = try fixture.create()
        try vault.files.write(Data(count: 1000), named: "kept")
        for name in ["t/a", "t/b", "t/c", "u"] { try vault.cache.write(Data(count: 100), named: name) }
        return vault
    }

    @Test func theLeastRecentlyUsedGoFirstAndNothingElse() throws {
        let vault = try filled()
        let store = try fixture.scratch.read("vault/store.db")
        _ = (try vault.cache.read(named: "t/b"), try vault.files.reader(named: "t/a"), try vault.verify())
        #expect(try fixture.scratch.read("vault/store.db") == store)
        #expect(try vault.cache.totalSize() == 400)
        #expect(try vault.files.totalSize() == 1400)
        #expect(try vault.cache.totalSize(prefix: "t/") == 300)
        #expect(try vault.evictCache(toFit: 400) == [])
        #expect(try vault.evictCache(toFit: 299) == ["t/c", "u"])
        #expect(try vault.evictCache(toFit: 0) == ["t/b", "t/a"])
        #expect(try vault.files.list().map(\.name) == ["kept"])
        #expect(try Folders.names(in: fixture.scratch["vault/cache"].path).allSatisfy { $0.hasPrefix("index.db") })
        #expect(failure { try vault.evictCache(toFit: -1) }?.code == .invalidArgument)
    }

    @Test func theCacheSeesOnlyItsOwnFiles() throws {
        let vault = try filled()
        try vault.files.write(Data(), named: "t/kept")
        #expect(failure { try vault.cache.write(Data(), named: "kept") }?.code == .alreadyExists)
        #expect(failure { try vault.cache.move(named: "u", to: "kept", replacing: true) }?.code == .alreadyExists)
        #expect(failure { try vault.cache.delete(named: "kept") }?.code == .notFound)
        #expect(failure { try vault.cache.read(named: "kept") }?.code == .notFound)
        #expect(failure { try vault.cache.move(named: "kept", to: "x") }?.code == .notFound)
        #expect(try vault.cache.deleteAll(prefix: "t/") == 3)
        #expect(try vault.files.list().map(\.isCache) == [false, false, true])
        try vault.files.write(Data(count: 5), named: "u")
        #expect(try vault.evictCache(toFit: 0) == [])
        #expect(try vault.verify().leftovers == [])
    }

    @Test(arguments: ["read", "list", "size", "evict", "move"])
    func aVaultWithoutItsCacheIsWhole(firstUse: String) throws {
        let vault = try filled()
        try Folders.removeTree(fixture.scratch["vault/cache"].path)
        #expect(try vault.verify().isIntact)
        switch firstUse {
        case "read": #expect(failure { try vault.files.read(named: "u") }?.code == .notFound)
        case "list": #expect(try vault.files.list().map(\.name) == ["kept"])
        case "size": #expect(try vault.cache.totalSize() == 0)
        case "evict": #expect(try vault.evictCache(toFit: 100) == [])
        default: try vault.files.move(named: "kept", to: "u")
        }
        try vault.preferences.set("a write", for: token)
        #expect(try vault.files.stores.file(named: "u")?.record.isCache != true)
        try vault.cache.write("again".data, named: "t/a")
        #expect(try vault.cache.read(named: "t/a") == "again".data)
        #expect(try vault.evictCache(toFit: 5) == [])
    }

    @Test func aBackupLeavesTheCacheOut() throws {
        try filled().backup(to: fixture.scratch["copy"])
        #expect(try fixture.open("copy").verify().isIntact)
        #expect(try fixture.open("copy").files.list().count == 1)
    }

    @Test(arguments: [false, true]) func whatIsTornIsAMiss(isIndex: Bool) throws {
        let path = try filled().storedPath(of: "u")
        try fixture.scratch.flip("vault/" + (isIndex ? "cache/index.db" : path), at: 90)
        let vault = try fixture.open()
        #expect(try vault.verify().isIntact)
        #expect(failure { try vault.cache.read(named: "u") }?.code == .notFound)
        try vault.cache.write("again".data, named: "u")
        #expect(try vault.cache.read(named: "u") == "again".data)
        #expect(try vault.cache.list().count == (isIndex ? 1 : 4))
        #expect(try vault.verify().leftovers == [])
    }

    /// At each step of a commit, with its locks held, a reader gets the last finished one at once.
    @Test func aReadDoesNotWaitForACommit() throws {
        let reader = try filled()
        try Files.remove(#require(try reader.files.stores.file(named: "u")).parts[0].path)
        let isArmed = Locked(false)
        let seen = Locked<[Int]>([])
        let system = FaultyFileSystem { call, _ in
            guard call.hasPrefix("sqlite"), call != "sqlite read", isArmed.withValue({ $0 }) else { return }
            let look = Background { (try reader.files.read(named: "kept"), try reader.files.list().count).1 }
            let count = try look.value()
            seen.withValue { $0.append(count) }
        }
        try system.run {
            let writer = try fixture.open()
            isArmed.withValue { $0 = true }
            try writer.files.write(Dictionary(uniqueKeysWithValues: (0..<60).map { ("\($0)", .data(Data())) }))
        }
        #expect(seen.withValue { $0.count > 20 && Set($0) == [4] })
        #expect(try reader.files.list().count == 64)
    }

    @Test func aReadNeverGoesBackInTime() throws {
        let reader = try fixture.create()
        let writer = try fixture.open()
        let written = Locked(0)
        try writer.cache.write("0".data, named: "f")
        let writing = Background {
            for number in 1...100 {
                try writer.cache.write("\(number)".data, named: "f")
                written.withValue { $0 = number }
            }
        }
        while !writing.isDone {
            let least = written.withValue { $0 }
            #expect(try Int(String(decoding: reader.files.read(named: "f"), as: UTF8.self)) ?? -1 >= least)
        }
        try writing.value()
    }
}
