import AtRest
import Foundation
import Testing

/// Each kind of operation meets each state, before it starts and at seeded points on its way. A call that returns has
/// made its change. One that throws has made none, or says that it cannot know. No plaintext is written either way.
@Suite struct StateMatrixTests {
    enum Operation: CaseIterable {
        case read, write, writeMany, stream, importFile, move, delete, writeCache, evict, append, change
        case setPreference, updatePreference, importDefaults
        case newDatabase, importDatabase, writeDatabase, putField
        case drop, drain, verify, backup, setSecret
        case rotate, addProtector, replaceProtector, removeProtector, changePassphrase
    }

    enum State: CaseIterable { case suspended, locked, rotated, damaged, diskFull, flushFails }

    let fixture: VaultFixture
    let store = MemoryStore()
    let canary = "canary-\(UUID())"
    var scratch: Scratch { fixture.scratch }
    var url: URL { scratch["now/vault"] }

    init() throws {
        fixture = try VaultFixture()
        let vault = try Vault.create(at: url, using: fixture.key + [quickPassphrase("old")])
        try vault.files.write(["a": .data(canary.data), canary: .data("2".data)])
        try vault.cache.write(canary.data, named: "cached")
        try vault.preferences.set(canary, for: token)
        try vault.database(named: "d").run("\(fill(30)) INSERT INTO t(body) VALUES ('\(canary)')")
        try DropBox(at: url, recipient: vault.inbox.recipient()).drop(.data(canary.data), named: "waiting")
        try BareConnection(scratch["now/fields.db"].path).run("CREATE TABLE user(id INTEGER PRIMARY KEY, name)")
        let name = try vault.field(String.self, "name", search: .exact)
        try vault.fieldDatabase(at: scratch["now/fields.db"]).apply(.encrypt(table: "user", column: "name", as: name))
        try scratch.database("source.db").openOrCreate().run("CREATE TABLE t(body); INSERT INTO t VALUES ('\(canary)')")
        try scratch.write("source", canary.data)
        try fixture.copy("now", to: "start")
    }

    func perform(_ operation: Operation, on vault: Vault) throws {
        let new = canary + " new"
        switch operation {
        case .read: #expect(try vault.files.read(named: "a") == canary.data)
        case .write: try vault.files.write(new.data, named: "a")
        case .writeMany: try vault.files.write(["a": .data(new.data), "c": .data(new.data)])
        case .stream: try vault.files.withWriter(named: "c") { try $0.write(new.data + .ramp(200_000)) }
        case .importFile: try vault.files.importFile(at: scratch["source"], named: "c")
        case .move: try vault.files.move(named: "a", to: canary, replacing: true)
        case .delete: try vault.files.delete(named: ["a", canary])
        case .writeCache: try vault.cache.write(new.data, named: "cached")
        case .append: try vault.files.append(new.data, named: "a")
        case .change:
            var change = VaultChange()
            change.write(new.data, named: "c")
            change.delete(named: "a")
            try change.set(new, for: token)
            try vault.commit(change)
        case .evict: try vault.evictCache(toFit: 0)
        case .setPreference: try vault.preferences.set(new, for: token)
        case .updatePreference: try vault.preferences.update(token) { $0?.append("!") }
        case .importDefaults:
            let defaults = try #require(MemoryDefaults(suiteName: nil))
            defaults.values = ["imported": new]
            try vault.preferences.importDefaults(["imported"], from: defaults)
        case .newDatabase: _ = try vault.databaseFile(named: "e")
        case .importDatabase: try vault.importDatabase(scratch.database("source.db"), named: "e")
        case .writeDatabase:
            try vault.database(named: "d").write { try $0.execute("INSERT INTO t(body) VALUES (?)", [new]) }
        case .putField:
            try vault.fieldDatabase(at: scratch["now/fields.db"]).write {
                try $0.put(["id": 1, "name": new], in: "user")
            }
        case .drop: try DropBox(at: url, recipient: vault.inbox.recipient()).drop(.data(new.data), named: "dropped")
        case .drain: try vault.inbox.drain()
        case .verify: _ = try vault.verify()
        case .backup: try vault.backup(to: scratch["now/backup"])
        case .setSecret: try vault.secrets(in: store).set(SecretBytes(new.data), named: "token")
        case .rotate: try vault.rotate()
        case .addProtector: try vault.addProtector(.secretStore(store))
        case .replaceProtector: try vault.replaceProtector(id: vault.protectors()[1].id, with: .secretStore(store))
        case .removeProtector: try vault.removeProtector(id: vault.protectors()[1].id)
        case .changePassphrase: try vault.changePassphrase(to: Passphrase("new"), workFactor: 2)
        }
    }

    /// All that an app could see at its next launch.
    func describe(countingKeys: Bool) throws -> [String] {
        let vault = try Vault.open(at: url, using: fixture.key)
        try vault.inbox.drain()
        #expect(try vault.verify().problems == [])
        #expect(try vault.unfinishedReencryption() == [])
        var facts = try vault.files.list().map {
            "\($0.name) \($0.isCache) \(try vault.files.read(named: $0.name).suffix(99).hexDigits)"
        }
        facts += try vault.preferences.names().map { "\($0) \(try vault.preferences.propertyList(named: $0) ?? "")" }
        for name in try vault.databaseNames() {
            let database = try vault.database(named: name)
            let isEmpty = try database.values("SELECT name FROM sqlite_master").isEmpty
            facts.append("\(name) \(isEmpty ? [] : try database.values("SELECT count(*) FROM t"))")
        }
        facts += try vault.fieldDatabase(at: scratch["now/fields.db"]).read { try $0.list(in: "user") }.map {
            "\($0.values)"
        }
        facts += try vault.secrets(in: store).names()
        facts += try vault.protectors().map(\.kind)
        for protector in try [quickPassphrase("old"), quickPassphrase("new"), .secretStore(store)] {
            facts.append("opens: \(failure { try Vault.open(at: url, using: [protector]) } == nil)")
        }
        facts += try Folders.names(in: scratch["now"].path).filter { !$0.hasPrefix("fields") }.sorted()
        if countingKeys { facts.append("keys: \(try scratch.keyVersions(of: "now/vault/store.db"))") }
        return facts
    }

    /// Runs the operation on a fresh copy. The state begins at its system call number `point`.
    func attempt(_ operation: Operation, in state: State?, at point: Int) throws -> (error: AtRestError?, calls: Int) {
        try fixture.copy("start", to: "now")
        store.items.withValue { $0 = [:] }
        let running = Locked<(vault: Vault, start: Int)?>(nil)
        let interference = Locked<Background<Void>?>(nil)
        let system = FaultyFileSystem { [url, key = fixture.key] call, number in
            guard let (vault, start) = running.withValue({ $0 }), number - start >= point else { return }
            let takesRoom = ["write", "sqlite write", "open create", "open unnamed", "makeFolder", "link"].contains(
                call)
            if state == .diskFull, takesRoom { throw POSIXError(.ENOSPC) }
            if state == .flushFails, call.contains("sync") { throw POSIXError(.EIO) }
            guard number - start == point, [.suspended, .locked, .rotated].contains(state) else { return }
            let work = Background {
                if state == .suspended { vault.suspend() }
                if state == .locked { vault.lock() }
                if state == .rotated { try Vault.open(at: url, using: key).rotate() }
            }
            interference.withValue { $0 = work }
            // It cannot finish while this call holds what it needs.
            let deadline = Date(timeIntervalSinceNow: state == .rotated ? 0.3 : 0.02)
            try waitUntil { work.isDone || Date() > deadline }
        }
        system.onWrite.withValue { $0 = { [canary] bytes in #expect(bytes.range(of: canary.data) == nil) } }

        let vault = try system.run { try Vault.open(at: url, using: fixture.key) }
        let damage = state == .damaged ? try damageOneItem(number: point) : nil
        let start = system.calls.count
        running.withValue { $0 = (vault, start) }
        let error = failure { try system.run { try perform(operation, on: vault) } }
        running.withValue { $0 = nil }
        try interference.withValue { $0 }?.value()
        try damage?()
        return (error, system.calls.count - start)
    }

    /// Returns what mends it.
    func damageOneItem(number: Int) throws -> () throws -> Void {
        let files = try Folders.names(in: url.path + "/files").sorted().map { "files/" + $0 }
        let name = "now/vault/" + (["databases/d.db"] + files)[number % 3]
        let offset = UInt64(try scratch.read(name).count - 100 > 0 ? scratch.read(name).count - 100 : 50)
        try scratch.flip(name, at: offset)
        return { if try Files.status(of: scratch[name].path) != nil { try scratch.flip(name, at: offset) } }
    }

    @Test(arguments: Operation.allCases)
    func everyState(_ operation: Operation) throws {
        var generator = SeededGenerator(state: 16)
        let check = {
            for countsKeys in [true, false] {
                try fixture.copy("start", to: "now")
                store.items.withValue { $0 = [:] }
                let old = try describe(countingKeys: countsKeys)
                let undisturbed = try attempt(operation, in: nil, at: 0)
                try #require(undisturbed.error == nil)
                let new = try describe(countingKeys: countsKeys)
                for state in State.allCases where (state != .rotated) == countsKeys {
                    let later = (0..<(isThorough ? 12 : 1)).map { _ in
                        Int.random(in: 0...undisturbed.calls, using: &generator)
                    }
                    for point in [0] + later {
                        let error = try attempt(operation, in: state, at: point).error
                        for (name, content) in try fixture.tree() where name.hasPrefix("now/") {
                            #expect(content.range(of: canary.data) == nil, "\(name)")
                        }
                        let allowed = error == nil ? [new] : error?.mayHaveTakenEffect == true ? [old, new] : [old]
                        let found = try describe(countingKeys: countsKeys)
                        #expect(allowed.contains(found), "\(state) at \(point): \(error as Any)")
                        if state == .rotated { #expect(error == nil, "rotated at \(point)") }
                    }
                }
            }
        }
        if WriteSpy.isAvailable { #expect(try !WriteSpy.sees(canary, during: check)) } else { try check() }
    }
}
