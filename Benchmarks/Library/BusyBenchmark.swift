import AtRest
import Foundation

/// What a large app does at once. Each operation prints its figures on one line, with times in seconds.
struct BusyBenchmark: Sendable {
    private static let theme = VaultPreferenceKey<Int>("theme")
    private static let thumbnail = Data(count: 30_000)

    private let vault: Vault

    init(path: String, keyPath: String) throws {
        let key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        vault = try Vault.open(at: URL(fileURLWithPath: path), using: key)
    }

    func run(_ operation: String, count: Int) async throws {
        switch operation {
        case "burst": try await burst(of: count)
        case "writers": try await openWriters(count)
        case "reading": try await readBeside(writers: count)
        case "queue": try await passQueue(of: count)
        case "observers": try await idle(observers: count)
        case "backup": try await backUpBeside(writers: count)
        default: print(try GrowthBenchmark(vault: vault).time(operation, count: count))
        }
    }

    /// The time, and the most threads that the process had.
    private func burst(of count: Int) async throws {
        let database = try vault.database(named: "main")
        try await database.write { try $0.execute("CREATE TABLE IF NOT EXISTS t(x)") }
        try await vault.files.write(Self.thumbnail, named: "read")
        let encryptor = Encryptor(keyset: try .generate())
        let mostThreads = Locked(0)
        let time = try await timeOfTasks(count) { task in
            switch task % 20 {
            case 0: try await vault.files.write(Self.thumbnail, named: "burst/\(task)")
            case 1 where task % 100 == 1:
                let files = (0..<64).map { ("burst/\(task)/\($0)", ByteInput.data(Data(count: 10))) }
                try await vault.files.write(Dictionary(uniqueKeysWithValues: files))
            case 2: try await database.write { try $0.execute("INSERT INTO t VALUES (?)", [task]) }
            case 3..<8: _ = try await database.read { try $0.first(Int.self, "SELECT count(*) FROM t") }
            case 8..<12: _ = try await encryptor.encrypt(task % 500 == 8 ? Data(count: 8 << 20) : Self.thumbnail)
            default: _ = try await vault.files.read(named: "read")
            }
            let threads = try FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").count
            mostThreads.withValue { $0 = max($0, threads) }
        }
        print(time, mostThreads.withValue { $0 })
    }

    /// The time, and how many were open at once. Each waits for the two hundredth.
    private func openWriters(_ count: Int) async throws {
        let open = Locked(0)
        let most = Locked(0)
        let time = try await timeOfTasks(count) { task in
            try await vault.files.withWriter(named: "download \(task)") { writer in
                open.withValue { open in
                    open += 1
                    most.withValue { $0 = max($0, open) }
                }
                let deadline = ContinuousClock.now + .seconds(30)
                while most.withValue({ $0 }) < 200, .now < deadline { try await Task.sleep(for: .milliseconds(20)) }
                try await writer.write(Self.thumbnail)
                // As a photo's thumbnail would be. It must not queue behind the writers that wait for it.
                try await vault.files.withWriter(named: "inner \(task)") { try await $0.write(Self.thumbnail) }
                open.withValue { $0 -= 1 }
            }
        }
        print(time, most.withValue { $0 })
    }

    /// The 99th percentile for a preference, a file, a listing, and a plain file. Without writers, a verify and a backup
    /// run instead.
    private func readBeside(writers: Int) async throws {
        try vault.preferences.set(1, for: Self.theme)
        for number in 0..<20 { try await vault.files.write(Self.thumbnail, named: "read/\(number)") }
        let plain = vault.url.appendingPathExtension("plain")
        try Self.thumbnail.write(to: plain)
        let reads: [@Sendable () throws -> Void] = [
            { _ = try vault.preferences.value(for: Self.theme) },
            { _ = try vault.files.read(named: "read/7") },
            { _ = try vault.files.list(prefix: "read/") },
            { _ = try Data(contentsOf: plain) },
        ]
        let times = try await beside(max(writers, 2)) { task in
            if writers > 0 { return try await vault.files.write(Self.thumbnail, named: "busy/\(task)") }
            if task == 0 { _ = try await vault.verify() } else { _ = try await timeOfBackup() }
        } measure: {
            try await Job.run { _ in try reads.map(Self.slowestButOneInAHundred) }
        }
        print(times.map { "\($0)" }.joined(separator: " "))
    }

    private static func slowestButOneInAHundred(_ read: () throws -> Void) throws -> Double {
        var times: [Double] = []
        for _ in 0..<1000 {
            times.append(try seconds(read))
            Thread.sleep(forTimeInterval: 0.003)
        }
        return times.sorted()[989]
    }

    /// The time of an unrelated read, of a cancellation in the queue, of a cancelled encryption, and of the whole queue.
    private func passQueue(of count: Int) async throws {
        let database = try vault.database(named: "main")
        try await vault.files.write(Self.thumbnail, named: "read")
        _ = try await vault.files.read(named: "read")
        let clock = ContinuousClock()
        let start = clock.now
        let queued = (0..<count).map { _ in
            Task { try await database.write { _ in Thread.sleep(forTimeInterval: 0.005) } }
        }
        try await Task.sleep(for: .milliseconds(200))
        let reading = try await clock.measure { _ = try await vault.files.read(named: "read") }
        let leaving = await timeOfCancelling(queued[count - 1])
        let encryptor = Encryptor(keyset: try .generate())
        let plaintext = Data(count: 1 << 30)
        let encrypting = Task { _ = try await encryptor.encrypt(plaintext) }
        try await Task.sleep(for: .milliseconds(20))
        let stopping = await timeOfCancelling(encrypting)
        for task in queued.dropLast() { try await task.value }
        print([reading, leaving, stopping, clock.now - start].map { "\($0 / .seconds(1))" }.joined(separator: " "))
    }

    private func timeOfCancelling(_ task: Task<Void, any Error>) async -> Duration {
        await ContinuousClock().measure {
            task.cancel()
            _ = await task.result
        }
    }

    /// The processor time that five idle seconds take, and the threads that the process then has.
    private func idle(observers count: Int) async throws {
        let observers = (0..<count).map { number in
            Task { for try await _ in vault.preferences.values(for: VaultPreferenceKey<Int>("key \(number)")) {} }
        }
        try await Task.sleep(for: .seconds(1))
        let before = clock()
        try await Task.sleep(for: .seconds(5))
        let time = Double(clock() - before) / Double(CLOCKS_PER_SEC)
        print(time, try FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").count)
        for observer in observers { observer.cancel() }
    }

    private func backUpBeside(writers: Int) async throws {
        let time = try await beside(writers) { task in
            try await vault.files.write(Data(count: 100), named: "autosave \(task)")
            if writers == 1 { try await Task.sleep(for: .milliseconds(50)) }
        } measure: {
            try await timeOfBackup()
        }
        print(time)
    }

    private func timeOfBackup() async throws -> Double {
        let copy = vault.url.appendingPathExtension("copy")
        defer { try? FileManager.default.removeItem(at: copy) }
        return try await ContinuousClock().measure { try await vault.backup(to: copy) } / .seconds(1)
    }

    /// Measures while `count` tasks each repeat `work`.
    private func beside<Result>(
        _ count: Int, _ work: @escaping @Sendable (Int) async throws -> Void, measure: () async throws -> Result
    ) async throws -> Result {
        let isOver = Locked(false)
        let tasks = (0..<count).map { task in
            Task { while !isOver.withValue({ $0 }) { try await work(task) } }
        }
        try await Task.sleep(for: .milliseconds(200))
        let result = try await measure()
        isOver.withValue { $0 = true }
        for task in tasks { try await task.value }
        return result
    }

    private func timeOfTasks(_ count: Int, _ body: @escaping @Sendable (Int) async throws -> Void) async throws
        -> Double
    {
        let time = try await ContinuousClock().measure {
            try await withThrowingTaskGroup(of: Void.self) { group in
                for task in 0..<count { group.addTask { try await body(task) } }
                try await group.waitForAll()
            }
        }
        return time / .seconds(1)
    }
}
