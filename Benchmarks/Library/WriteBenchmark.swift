import AtRest
import Foundation

/// The small writes that an app makes all day. Each operation prints the seconds that one call takes.
struct WriteBenchmark: Sendable {
    private let vault: Vault
    private let key: [Protector]
    private let photo = Data(count: 30_000)
    private let line = Data(count: 100)

    init(path: String, keyPath: String) throws {
        key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        vault = try Vault.open(at: URL(fileURLWithPath: path), using: key)
    }

    /// One more call than `count` is made first, so that a run with none shows what the rest costs.
    func run(_ operation: String, count: Int) throws {
        let call = try makeCall(operation)
        try call(0)
        let time = try seconds {
            if operation == "eight threads" { return try inEightThreads(count: count, call) }
            for number in 0..<count { try call(number + 1) }
        }
        print(time / Double(max(count, 1)))
    }

    private func makeCall(_ operation: String) throws -> @Sendable (Int) throws -> Void {
        let run = UUID().uuidString
        let number = VaultPreferenceKey<Int>(run)
        switch operation {
        case "plain": return { try writePlainly(to: "\(vault.url.path).\(run)-\($0)") }
        case "new file": return { try vault.files.write(photo, named: "\(run)-\($0)") }
        case "replaced file": return { _ in try vault.files.write(photo, named: run) }
        case "cache": return { try vault.cache.write(photo, named: "\(run)-\($0)") }
        case "preference", "eight threads": return { try vault.preferences.set($0, for: number) }
        case "soon": return { try vault.preferences.setSoon($0, for: number) }
        case "append small":
            try vault.files.write(Data(count: 1000), named: run)
            return { _ in try vault.files.append(line, named: run) }
        case "append large": return { _ in try vault.files.append(line, named: "large") }
        case "grow": return { _ in try vault.files.append(line, named: "grown") }
        case "read grown": return { _ in _ = try vault.files.read(named: "grown") }
        case "read whole": return { _ in _ = try vault.files.read(named: "whole") }
        case "commit", "commit in WAL":
            var options = DatabaseOptions()
            options.usesWAL = operation == "commit in WAL"
            let database = try vault.database(named: run, options: options)
            try database.write { try $0.execute("CREATE TABLE t(x)") }
            return { row in try database.write { _ = try $0.execute("INSERT INTO t VALUES (?)", [row]) } }
        case "creation":
            return {
                let url = URL(fileURLWithPath: "\(vault.url.path).\(run)-\($0)")
                _ = try Vault.create(at: url, using: key).database(named: "notes")
            }
        default: throw AtRestError(.invalidArgument, "no such operation")
        }
    }

    /// A write, a flush, a rename and a flush of the folder.
    private func writePlainly(to path: String) throws {
        try photo.write(to: URL(fileURLWithPath: path + ".new"))
        try OpenFile(path + ".new", .read).sync()
        guard rename(path + ".new", path) == 0 else { throw AtRestError(.io, "the rename failed") }
        try Folders.sync(FilePaths.folder(of: path))
    }

    private func inEightThreads(count: Int, _ call: @escaping @Sendable (Int) throws -> Void) throws {
        let failure = Locked<(any Error)?>(nil)
        let group = DispatchGroup()
        for thread in 0..<8 {
            group.enter()
            Thread.detachNewThread {
                do {
                    for number in stride(from: thread, to: count, by: 8) { try call(number + 1) }
                } catch {
                    failure.withValue { $0 = error }
                }
                group.leave()
            }
        }
        group.wait()
        if let error = failure.withValue({ $0 }) { throw error }
    }
}
