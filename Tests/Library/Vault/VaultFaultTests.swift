import AtRest
import Foundation
import Testing

/// An error at each system call in turn leaves the old state or the new one. So does an error
/// at that call and at all that follow, which is what a kill looks like from the disk.
@Suite struct VaultFaultTests {
    enum Operation: CaseIterable {
        case write, writeMany, append, writeCache, delete, move, setPreference, newDatabase, rotate, addProtector,
            removeProtector,
            changePassphrase
    }

    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    func perform(_ operation: Operation, on vault: Vault) throws {
        switch operation {
        case .write: try vault.files.write("new".data, named: "a")
        case .writeMany: try vault.files.write(["a": .data("new".data), "c": .data("new".data)])
        case .append: try vault.files.append("new".data, named: "a")
        case .writeCache: try vault.cache.write("new".data, named: "c")
        case .delete: try vault.files.delete(named: ["a", "b"])
        case .move: try vault.files.move(named: "a", to: "b", replacing: true)
        case .setPreference: try vault.preferences.set("new", for: token)
        case .newDatabase: _ = try vault.database(named: "e")
        case .rotate: try vault.rotate()
        case .addProtector: try vault.addProtector(quickPassphrase("new"))
        case .removeProtector: try vault.removeProtector(id: vault.protectors()[1].id)
        case .changePassphrase: try vault.changePassphrase(to: Passphrase("new"), workFactor: 2)
        }
    }

    func describe() throws -> [String] {
        let vault = try fixture.open()
        let working = ["old", "new"].filter { text in
            failure { try Vault.open(at: fixture.url, using: [quickPassphrase(text)]) } == nil
        }
        #expect(try vault.verify().isIntact)
        #expect(try working.count == vault.protectors().count - 1)
        return try vault.files.list().map { $0.name + (try vault.files.read(named: $0.name).hexDigits) }
            + [vault.preferences.value(for: token) ?? ""] + vault.databaseNames() + working
    }

    @Test(arguments: Operation.allCases)
    func everyCall(_ operation: Operation) throws {
        do {
            let vault = try fixture.create(quickPassphrase("old"))
            try vault.files.write(["a": .data("1".data), "b": .data("2".data)])
            try vault.database(named: "d").run("CREATE TABLE t(x)")
        }
        try fixture.copy("vault", to: "start")
        let old = try describe()
        func attempt(failing fails: @escaping @Sendable (Int) -> Bool) throws -> (error: AtRestError?, calls: [String])
        {
            try fixture.copy("start", to: "vault")
            let count = Locked<Int?>(nil)
            let system = FaultyFileSystem { _, number in
                if let start = count.withValue({ $0 }), fails(number - start) { throw POSIXError(.EIO) }
            }
            return try system.run {
                let vault = try fixture.open()
                let start = system.calls.count
                count.withValue { $0 = start }
                return (failure { try perform(operation, on: vault) }, Array(system.calls[start...]))
            }
        }
        let calls = try attempt { _ in false }.calls
        let new = try describe()
        // A failed read changes nothing on disk, so the quick run leaves most of those out.
        for (failing, call) in calls.enumerated() {
            let isChange = ["write", "sync", "rename", "link", "create"].contains { call.contains($0) }
            guard isThorough || (isChange && call != "sqlite write") || failing % 23 == 0 else { continue }
            for isKill in [false, true] {
                let error = try attempt { isKill ? $0 >= failing : $0 == failing }.error
                let state = try describe()
                let allowed = error == nil ? [new] : error?.mayHaveTakenEffect == true ? [old, new] : [old]
                #expect(allowed.contains(state), "\(call) at \(failing): \(error as Any)")
            }
        }
    }

    @Test func creatingAndDestroying() throws {
        let store = MemoryStore()
        let counter = FaultyFileSystem()
        _ = try counter.run { try Vault.create(at: fixture.url, using: [.secretStore(store)]) }
        for failing in counter.calls.indices {
            for creates in [false, true] {
                let system = FaultyFileSystem { _, number in if number >= failing { throw POSIXError(.EIO) } }
                if creates { try Folders.removeTree(fixture.url.path) }
                _ = failure {
                    try system.run {
                        if creates {
                            _ = try Vault.create(at: fixture.url, using: [.secretStore(store)])
                        } else {
                            try Vault.destroy(at: fixture.url, deletingKeysFrom: [])
                        }
                    }
                }
                // There is a whole vault or none.
                let error = failure { try Vault.openOrCreate(at: fixture.url, using: [.secretStore(store)]) }
                #expect(error == nil, "\(failing) \(creates)")
            }
        }
    }
}
