import AtRest
import Foundation
import Testing

/// Counts what a call asks of the disk. `make bench` counts the system calls themselves.
@Suite struct FlushTests {
    enum Call: CaseIterable {
        case newFile, replacedFile, cacheFile, append, preference, change, commit, commitInWAL, creation

        var mostFlushes: Int {
            switch self {
            case .newFile, .replacedFile, .append, .change: 5
            case .cacheFile: 0
            case .preference, .commit: 3
            case .commitInWAL: 1
            case .creation: 15
            }
        }
    }

    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    func flushes(of call: Call, withCheapBarriers: Bool) throws -> [String] {
        let system = FaultyFileSystem()
        system.claimsCheapBarriers.withValue { $0 = withCheapBarriers }
        return try system.run {
            let vault = try fixture.create()
            var options = DatabaseOptions()
            options.usesWAL = call == .commitInWAL
            let database = try vault.database(named: "d", options: options)
            try database.write { try $0.execute("CREATE TABLE t(x)") }
            try vault.files.write(.ramp(30_000), named: "old")
            try vault.cache.write(Data(), named: "cached")
            let start = system.calls.count
            switch call {
            case .newFile: try vault.files.write(.ramp(30_000), named: "new")
            case .replacedFile: try vault.files.write(.ramp(30_000), named: "old")
            case .cacheFile: try vault.cache.write(.ramp(30_000), named: "cached")
            case .append: try vault.files.append(.ramp(100), named: "old")
            case .preference: try vault.preferences.set("abc", for: token)
            case .commit, .commitInWAL: try database.write { _ = try $0.execute("INSERT INTO t VALUES (1)") }
            case .creation: _ = try Vault.create(at: fixture.scratch["other"], using: fixture.key).database(named: "d")
            case .change:
                var change = VaultChange()
                change.write(Data(), named: "new")
                change.delete(named: "old")
                try change.set("abc", for: token)
                try vault.commit(change)
            }
            return system.calls[start...].filter { $0.contains("sync") || $0 == "barrier" }
        }
    }

    @Test(arguments: Call.allCases) func aCallKeepsToItsBudget(_ call: Call) throws {
        let found = try flushes(of: call, withCheapBarriers: false)
        #expect(found.count <= call.mostFlushes, "\(found)")
        #expect(found.isEmpty == (call == .cacheFile))
    }

    @Test(arguments: Call.allCases) func onlyTheLastIsFullWhereBarriersAreCheap(_ call: Call) throws {
        let found = try flushes(of: call, withCheapBarriers: true)
        let full = found.filter { $0 != "barrier" && $0 != "sqlite syncToDrive" }
        // Creating the two is two calls.
        #expect(full.count == (call == .cacheFile ? 0 : call == .creation ? 2 : 1), "\(found)")
        #expect(found.last == full.last)
    }

    @Test func writersThatWaitShareACommitAndNotAFailure() throws {
        let system = FaultyFileSystem()
        let vault = try system.run { try fixture.create() }
        func commitCount(withFailure: Bool) throws -> UInt32 {
            let before = try #require(try vault.changeCount())
            let hold = try Hold { pause in try vault.preferences.update(token) { _ in try pause() } }
            let writers = (0..<8).map { number in
                Background { try vault.preferences.set(withFailure, for: VaultPreferenceKey<Bool>("\(number)")) }
            }
            let failing = Background {
                var change = VaultChange()
                if withFailure { change.delete(named: "missing") }
                try vault.commit(change)
            }
            try waitUntil { vault.waitingCommitCount == 8 }
            try hold.release()
            for writer in writers { try writer.value() }
            #expect(failure { try failing.value() }?.code == (withFailure ? .notFound : nil))
            for number in 0..<8 {
                #expect(try vault.preferences.value(for: VaultPreferenceKey<Bool>("\(number)")) == withFailure)
            }
            return try #require(try vault.changeCount()) - before
        }
        #expect(try commitCount(withFailure: false) <= 2)
        #expect(try commitCount(withFailure: true) >= 1)
    }
}
