import AtRest
import Foundation

/// What matters on a phone. Each operation prints its figures on one line.
struct PhoneBenchmark: Sendable {
    let url: URL
    let keyPath: String
    /// A folder of the same files in the clear, or a file to import.
    let other: String

    func run(_ operation: String) throws {
        guard operation != "light" else { return try measureLightUse() }
        let vault = try Vault.open(at: url, using: key())
        switch operation {
        case "prepare":
            try vault.preferences.set("abc", for: VaultPreferenceKey<String>("session.token"))
            try vault.database(named: "notes").write { try $0.execute("CREATE TABLE t(x); INSERT INTO t VALUES (1)") }
        case "suspend import":
            try suspend(vault) { try vault.files.write(.file(atPath: other), named: "large") }
        case "suspend statement":
            let database = try vault.database(named: "notes")
            let endless =
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) INSERT INTO t SELECT i FROM n"
            try suspend(vault) { _ = try database.write { try $0.execute(endless) } }
        default:
            let words = operation.split(separator: " ")
            let names = try vault.files.list(prefix: "file-").map(\.name)
            try read(names, threads: Int(words[1]) ?? 1, seconds: Double(words[2]) ?? 1) { name in
                try words[0] == "vault"
                    ? vault.files.read(named: name)
                    : Data(contentsOf: URL(fileURLWithPath: other + "/" + name, isDirectory: false))
            }
        }
    }

    private func key() throws -> [Protector] {
        try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
    }

    /// The MiB that it adds: of the process's own memory, and with the code that it pages in.
    private func measureLightUse() throws {
        func memory() throws -> [Double] {
            let status = try String(contentsOfFile: "/proc/self/status", encoding: .utf8).split(separator: "\n")
            return ["RssAnon:", "VmRSS:"].map { name in
                (status.first { $0.hasPrefix(name) }.flatMap { Double(String($0.filter(\.isNumber))) } ?? .nan) / 1024
            }
        }
        _ = try memory()
        let before = try memory()
        let vault = try Vault.openLightly(at: url, using: key())
        let database = try vault.database(named: "notes")
        guard try vault.preferences.value(for: VaultPreferenceKey<String>("session.token")) == "abc",
            try database.read({ try $0.first(Int.self, "SELECT x FROM t") }) == 1,
            try vault.files.read(named: "file-7.bin").count == 30_000
        else { throw AtRestError(.io, "a wrong value") }
        let after = try withExtendedLifetime((vault, database), memory)
        print(after[0] - before[0], after[1] - before[1])
    }

    /// The median, the 99th percentile and the longest, in seconds.
    private func read(
        _ names: [String], threads: Int, seconds duration: Double,
        using read: @escaping @Sendable (String) throws -> Data
    ) throws {
        let all = Locked<Result<[Double], any Error>>(.success([]))
        let group = DispatchGroup()
        let end = ContinuousClock.now + .seconds(duration)
        for _ in 0..<threads {
            group.enter()
            Thread.detachNewThread {
                let times = Result {
                    var times: [Double] = []
                    while .now < end, let name = names.randomElement() {
                        times.append(
                            try seconds {
                                guard try read(name).count == 30_000 else { throw AtRestError(.io, "a wrong size") }
                            })
                        // As a list does between its rows. Without it, this would measure the wait for a core.
                        if threads > 1 { Thread.sleep(forTimeInterval: 0.001) }
                    }
                    return times
                }
                all.withValue { all in all = all.flatMap { earlier in times.map { earlier + $0 } } }
                group.leave()
            }
        }
        group.wait()
        let times = try all.withValue { try $0.get() }.sorted()
        print(times[times.count / 2], times[times.count * 99 / 100], times[times.count - 1])
    }

    /// The seconds until `suspend` returns, and until the work does.
    private func suspend(_ vault: Vault, during work: @escaping @Sendable () throws -> Void) throws {
        let outcome = Locked<(any Error)?>(nil)
        let done = DispatchSemaphore(value: 0)
        Thread.detachNewThread {
            do { try work() } catch { outcome.withValue { $0 = error } }
            done.signal()
        }
        Thread.sleep(forTimeInterval: .random(in: 0.05...0.25))
        var isReleased = false
        let returned = seconds { isReleased = vault.suspend() }
        let ended = returned + seconds { done.wait() }
        guard isReleased, outcome.withValue({ $0 as? AtRestError })?.code == .suspended else {
            throw AtRestError(.io, "the work was not interrupted")
        }
        print(returned, ended)
    }
}
