import AtRest
import Foundation

/// A thousand tasks of mixed work, while the vault is locked, suspended, rotated and backed up, and the disk fills.
///
/// Each task has items of its own, and knows which versions each of them may have. It prints a summary as JSON.
final class BusyWork: Sendable {
    enum Item: CaseIterable { case file, stream, batch, cache, preference, row, field }

    struct Wrong: Error {
        let message: String
    }

    struct Seeded: RandomNumberGenerator {
        var state: UInt64

        mutating func next() -> UInt64 {
            state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
            return state ^ state >> 32
        }
    }

    /// For each item, the versions that it may have. Version 0 is its absence.
    typealias Model = [Item: Set<Int>]

    static let taskCount = 1000
    static let stepCount = 6

    let key: [Protector]
    let vault: Vault
    let database: EncryptedDatabase
    let fields: FieldDatabase
    let disk: URL
    let elsewhere: URL
    let seed: UInt64
    let counts = Locked<[String: Int]>([:])
    let isOver = Locked(false)

    /// `disk` is a small file system of its own.
    init(disk: URL, elsewhere: URL, seed: UInt64) throws {
        self.disk = disk
        self.elsewhere = elsewhere
        self.seed = seed
        key = [.identity(try .generate())]
        vault = try Vault.create(at: disk.appendingPathComponent("vault"), using: key)
        database = try vault.database(named: "main")
        try database.withoutTransaction { try $0.execute("PRAGMA foreign_keys = ON") }
        try database.write { try $0.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, version)") }
        fields = try vault.fieldDatabase(at: disk.appendingPathComponent("fields.db"), creating: true)
        try fields.write { try $0.withSQL { try $0.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, name)") } }
        try fields.migrate([.encrypt(table: "t", column: "name", as: vault.field(String?.self, "name"))])
    }

    func run() async throws {
        let observer = Task { try await observe() }
        Thread.detachNewThread { self.countThreads() }
        let upsets = Task { try await onOwnThread(self.upset) }
        let models = try await withThrowingTaskGroup(of: (Int, Model).self) { group in
            for task in 0..<Self.taskCount { group.addTask { (task, try await self.work(as: task)) } }
            return try await group.reduce(into: [:]) { $0[$1.0] = $1.1 }
        }
        isOver.withValue { $0 = true }
        try await upsets.value
        try vault.preferences.set(true, for: VaultPreferenceKey<Bool>("done"))
        try await observer.value
        for (task, model) in models {
            for (item, versions) in model { try await check(item, of: task, isAmong: versions) }
        }
        try require(try await database.read { try $0.first(Int.self, "PRAGMA foreign_keys") } == 1, "a lost pragma")
        for url in try [vault.url]
            + FileManager.default.contentsOfDirectory(at: elsewhere, includingPropertiesForKeys: nil)
        {
            let problems = try await Vault.open(at: url, using: key).verify().problems
            try require(problems.isEmpty, "\(url.lastPathComponent): \(problems)")
        }
        print(String(decoding: try JSONEncoder().encode(counts.withValue { $0 }), as: UTF8.self))
    }

    private func work(as task: Int) async throws -> Model {
        var random = Seeded(state: seed << 20 + UInt64(task))
        var model = Model(uniqueKeysWithValues: Item.allCases.map { ($0, [0]) })
        let items = Item.allCases.shuffled(using: &random).prefix(3)
        for step in 1...Self.stepCount {
            let item = items[Int.random(in: 0..<3, using: &random)]
            let version = [.file, .cache].contains(item) && Int.random(in: 0..<3, using: &random) == 0 ? 0 : step
            let write = Task { try await self.write(version, to: item, of: task) }
            if Int.random(in: 0..<10, using: &random) == 0 {
                try await Task.sleep(for: .milliseconds(Int.random(in: 0..<50, using: &random)))
                write.cancel()
            }
            if let error = try await refusal(of: { try await write.value }) {
                if error.mayHaveTakenEffect { model[item]?.insert(version) }
                try await Task.sleep(for: .milliseconds(Int.random(in: 100..<1000, using: &random)))
            } else {
                model[item] = [version]
                count("\(item)")
            }
            let versions = model[item] ?? []
            _ = try await refusal { try await check(item, of: task, isAmong: versions) }
        }
        return model
    }

    private func write(_ version: Int, to item: Item, of task: Int) async throws {
        let name = "\(item)/\(task)"
        let content = Self.content(version, of: name)
        switch item {
        case .file, .cache:
            let files = item == .file ? vault.files : vault.cache
            guard version == 0 else { return try await files.write(content, named: name + "/") }
            _ = try await Job.run { _ in try files.deleteAll(prefix: name + "/") }
        case .stream:
            try await vault.files.withWriter(named: name + "/") { writer in
                try await writer.write(content.prefix(10))
                try await Task.sleep(for: .milliseconds(200))
                try await writer.write(content.dropFirst(10))
            }
        case .batch:
            let files = (0..<(task % 50 == 0 ? 70 : 3)).map { ("\(name)/\($0)", ByteInput.data(content)) }
            try await vault.files.write(Dictionary(uniqueKeysWithValues: files))
        case .preference:
            try await Job.run { _ in try self.vault.preferences.set(version, for: VaultPreferenceKey<Int>(name)) }
        case .row: try await database.write { try $0.execute("REPLACE INTO t VALUES (?, ?)", [task, version]) }
        case .field: try await fields.write { try $0.put(["id": task, "name": "\(version)"], in: "t") }
        }
    }

    private func check(_ item: Item, of task: Int, isAmong versions: Set<Int>) async throws {
        let found = try await version(of: item, of: task)
        // A cache file can always have been evicted.
        guard !versions.contains(found), item != .cache || found != 0 else { return }
        throw Wrong(message: "\(item) of task \(task) has version \(found), and not one of \(versions)")
    }

    private func version(of item: Item, of task: Int) async throws -> Int {
        let name = "\(item)/\(task)"
        switch item {
        case .preference: return try vault.preferences.value(for: VaultPreferenceKey<Int>(name)) ?? 0
        case .row:
            return try await database.read { try $0.first(Int.self, "SELECT version FROM t WHERE id = ?", [task]) } ?? 0
        case .field:
            let rows = try await fields.read { try $0.find(in: "t", where: "id", .exact, task) }
            return try rows.first.flatMap { Int(try $0.value(at: 1) as String) } ?? 0
        default:
            var found: Set<Int> = []
            for file in try vault.files.list(prefix: name + "/") {
                do {
                    let content = try await vault.files.read(named: file.name)
                    let version = Int(content.first ?? 0)
                    try require(content == Self.content(version, of: name), "\(file.name) has wrong bytes")
                    found.insert(version)
                } catch let error as AtRestError where error.code == .notFound && item == .cache {}
            }
            try require(found.count <= 1, "\(name) is half written")
            return found.first ?? 0
        }
    }

    private static func content(_ version: Int, of name: String) -> Data {
        Data([UInt8(version)]) + Data(String(repeating: name, count: 50 * version + 5).utf8)
    }

    private func observe() async throws {
        while true {
            do {
                for try await isDone in vault.preferences.values(for: VaultPreferenceKey<Bool>("done"))
                where isDone == true {
                    return
                }
            } catch let error as AtRestError where error.code == .keyUnavailable {
                try await Task.sleep(for: .milliseconds(20))
            }
        }
    }

    /// Goes through all of them at least once, in a new order each time.
    private func upset() throws {
        var random = Seeded(state: seed)
        repeat {
            for name in ["lock", "suspend", "rotate", "backup", "fill"].shuffled(using: &random) {
                Thread.sleep(forTimeInterval: .random(in: 0.2...0.8, using: &random))
                try upset(by: name, for: .random(in: 0.01...0.1, using: &random))
                count(name)
            }
        } while !isOver.withValue({ $0 })
    }

    private func upset(by name: String, for time: TimeInterval) throws {
        switch name {
        case "lock":
            vault.lock()
            Thread.sleep(forTimeInterval: time)
            try vault.unlock(using: key)
        case "suspend":
            try require(vault.suspend(), "a lock was kept")
            Thread.sleep(forTimeInterval: time)
            vault.resume()
        case "rotate": try vault.rotate()
        case "backup": try vault.backup(to: elsewhere.appendingPathComponent("backup \(UUID())"))
        default:
            let filler = disk.appendingPathComponent("filler")
            try Data().write(to: filler)
            let handle = try FileHandle(forWritingTo: filler)
            for size in [1 << 20, 4096] { while (try? handle.write(contentsOf: Data(count: size))) != nil {} }
            try handle.close()
            Thread.sleep(forTimeInterval: time)
            try vault.evictCache(toFit: 0)
            try FileManager.default.removeItem(at: filler)
        }
    }

    /// Nil when `body` succeeds. Any error that the upsets do not explain is thrown.
    private func refusal(of body: () async throws -> Void) async throws -> AtRestError? {
        do {
            try await body()
            return nil
        } catch is CancellationError {
            return AtRestError(.cancelled, "in the task's own code")
        } catch let error as AtRestError {
            let isFull = error.code == .io && ["full", "no space"].contains(where: error.message.lowercased().contains)
            guard isFull || [.keyUnavailable, .suspended, .cancelled].contains(error.code) else { throw error }
            count(isFull ? "diskFull" : "\(error.code)")
            return error
        }
    }

    private func countThreads() {
        while !isOver.withValue({ $0 }) {
            let threads = (try? FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").count) ?? 0
            counts.withValue { $0["threads"] = max($0["threads"] ?? 0, threads) }
            Thread.sleep(forTimeInterval: 0.01)
        }
    }

    private func onOwnThread(_ body: @escaping @Sendable () throws -> Void) async throws {
        try await withCheckedThrowingContinuation { continuation in
            Thread.detachNewThread { continuation.resume(with: Result(catching: body)) }
        }
    }

    private func count(_ name: String) { counts.withValue { $0[name, default: 0] += 1 } }

    private func require(_ condition: Bool, _ message: String) throws {
        if !condition { throw Wrong(message: message) }
    }
}
