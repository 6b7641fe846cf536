import AtRest
import Foundation
import Testing

@Suite struct DamageSamples {
    let sandbox: Sandbox
    let folder: URL
    let protectors: [Protector]
    let vault: Vault

    init() throws {
        sandbox = try Sandbox()
        folder = sandbox["damaged"]
        protectors = [.identity(try .generate())]
        vault = try Vault.create(at: folder, using: protectors)
    }

    private func onlyStoredFile() throws -> URL {
        let files = folder.appendingPathComponent("files")
        return try #require(FileManager.default.contentsOfDirectory(at: files, includingPropertiesForKeys: nil).first)
    }

    private func zero(block: UInt64, of url: URL) throws {
        let handle = try FileHandle(forUpdating: url)
        try handle.seek(toOffset: block * 4096)
        try handle.write(contentsOf: Data(count: 4096))
        try handle.close()
    }

    @Test func repairing() throws {
        try vault.files.write(small, named: "photos/1.heic")
        try FileManager.default.removeItem(at: onlyStoredFile())
        try FileManager.default.removeItem(at: folder.appendingPathComponent("keyring.age"))
        var wanted: [String] = []
        func downloadAgain(_ name: String) { wanted.append(name) }

        let report = try Vault.repair(at: folder, using: protectors)
        for problem in report.problems where problem.subject.kind == .file {
            downloadAgain(problem.subject.name)
        }
        #expect(report.mended.map(\.item) == ["keyring.age"])

        var image: Data?
        do {
            image = try vault.files.read(named: "photos/1.heic")
        } catch let error as AtRestError where error.reason == .missing && error.item?.kind == .file {
            downloadAgain("photos/1.heic")
        }
        #expect(image == nil)
        #expect(wanted == ["photos/1.heic", "photos/1.heic"])
    }

    @Test func aFile() throws {
        try vault.files.write(movie, named: "talk.mp4")
        try zero(block: 20, of: onlyStoredFile())
        let output = sandbox["saved.mp4"]
        var shown: [Range<Int64>] = []
        func show(_ range: Range<Int64>) { shown.append(range) }

        let report = try vault.files.salvage(named: "talk.mp4", to: .file(output))
        for range in report.lostRanges { show(range) }
        #expect(shown == [65_480..<131_000])
        #expect(try Data(contentsOf: output).count == movie.count)
    }

    @Test func aDatabase() throws {
        try vault.database(named: "notes").write {
            try $0.execute("CREATE TABLE note(body UNIQUE); INSERT INTO note VALUES ('kept')")
        }
        try zero(block: 2, of: folder.appendingPathComponent("databases/notes.db"))

        let aside = try vault.setAsideDatabase(named: "notes")
        let report = try vault.salvageDatabase(named: aside, as: "notes")
        if report.isComplete { try vault.deleteDatabase(named: aside) }
        #expect(try vault.listDatabases().map(\.name) == ["notes"])
        #expect(
            try vault.database(named: "notes").read { try $0.all(String.self, "SELECT body FROM note") } == ["kept"])
    }

    /// The hook is the whole process's, so no other test may set it.
    @Test func eventsSayWhatHappenedAndNameNoSecret() async throws {
        let logger = SampleLogger(keeping: try vault.summary().id.prefix(8))
        Vault.diagnostics = { logger.info("\($0)") }
        defer { Vault.diagnostics = nil }

        // A backup holds up the sweep, so a copy that is taken meanwhile has something to sweep.
        let copy = sandbox["copy"]
        try await vault.files.write(small, named: "secret name")
        try await vault.backup(to: sandbox["backup"]) { [vault, folder] _ in
            guard try vault.files.info(named: "secret name") != nil else { return }
            try vault.files.delete(named: "secret name")
            try FileManager.default.copyItem(at: folder, to: copy)
        }
        _ = try await Vault.open(at: copy, using: protectors)

        try FileManager.default.removeItem(at: folder.appendingPathComponent("keyring.age"))
        try zero(block: 0, of: folder.appendingPathComponent("store.db"))
        let other = try await Vault.open(at: folder, using: protectors)
        _ = try await Vault.repair(at: folder, using: protectors)

        let theirs = try other.database(named: "notes")
        let waiting = try await vault.database(named: "notes").write { _ in
            let waiting = Task { try await theirs.write { _ in } }
            let deadline = Date(timeIntervalSinceNow: 60)
            while !logger.text.contains("slowLock"), Date() < deadline { Thread.sleep(forTimeInterval: 0.01) }
            return waiting
        }
        try await waiting.value

        let expected = [
            "opened", "swept", "damaged: keyring.age", "damaged: store.db", "repaired: keyring.age",
            "repaired: store.db",
            "slowLock: waiting for database \"notes\"",
        ]
        for event in expected { #expect(logger.text.contains(event), "\(logger.text)") }
        for secret in ["secret name", sandbox.url.lastPathComponent] { #expect(!logger.text.contains(secret)) }
    }
}

/// Keeps the lines about one vault.
nonisolated private final class SampleLogger: @unchecked Sendable {
    private let lock = NSLock()
    private let id: Substring
    private var lines: [String] = []

    init(keeping id: Substring) { self.id = id }

    var text: String { lock.withLock { lines.joined(separator: "\n") } }

    func info(_ line: String) {
        if line.contains(id) { lock.withLock { lines.append(line) } }
    }
}
