import Foundation
import Testing

@testable import AtRest
@testable import AtRestCore

@Suite struct AccountTests {
    /// A stand-in for a store whose item needs the user's presence.
    struct PromptingStore: SecretStore {
        let base = MemoryStore()
        var mayPrompt = true
        var kind: String { base.kind }

        func secret(named name: String) throws -> SecretBytes? {
            guard mayPrompt else { throw AtRestError(.keyUnavailable, "it would prompt") }
            return try base.secret(named: name)
        }
        func addSecret(_ secret: SecretBytes, named name: String) throws { try base.addSecret(secret, named: name) }
        func names(withPrefix prefix: String) throws -> [String] { try base.names(withPrefix: prefix) }
        func setSecret(_ secret: SecretBytes, named name: String) { base.setSecret(secret, named: name) }
        func deleteSecret(named name: String) { base.deleteSecret(named: name) }
        func withoutPrompts() -> any SecretStore {
            var copy = self
            copy.mayPrompt = false
            return copy
        }
    }

    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    @Test func vaultsGoByAnyName() throws {
        let directory = VaultDirectory(fixture.scratch["accounts"])
        #expect(try directory.names() == [])
        let names = ["..", "../x", "100%", "Ann", "ann", "ann@example.com", "é", "太郎"]
        for name in names {
            try Vault.openOrCreate(named: name, in: directory, using: fixture.key).preferences.set(name, for: token)
        }
        try Folders.make(fixture.scratch["accounts/empty"].path)
        try fixture.scratch.write("accounts/file", Data())
        #expect(try directory.names() == names)
        #expect(try fixture.scratch.names() == ["accounts"])
        #expect(try Set(Folders.names(in: directory.url.path).map { $0.lowercased() }).count == names.count + 2)
        #expect(
            try Vault.open(named: "e\u{301}", in: directory, using: fixture.key).preferences.value(for: token) == "é")
        for name in ["", String(repeating: "a", count: 81)] {
            #expect(failure { try directory.url(named: name) }?.code == .invalidArgument)
        }
    }

    @Test(arguments: ["DELETE", "WAL"], [false, true])
    func lockingAndDestroyingStopEveryHandle(mode: String, destroys: Bool) throws {
        let vault = try fixture.create()
        try vault.files.write("hello".data, named: "f")
        try vault.preferences.set("abc", for: token)
        let reader = try vault.files.reader(named: "f")
        let database = try vault.database(named: "d")
        try database.run("PRAGMA journal_mode = \(mode); \(fill(500))")
        let file = try vault.databaseFile(named: "d")
        let bare = try BareConnection(file)
        let inTransaction = try BareConnection(file)
        try inTransaction.run("BEGIN; SELECT * FROM t LIMIT 1")
        let uses: [() throws -> Void] = [
            { _ = try reader.read(at: 0, count: 5) }, { _ = try database.values("SELECT 1") },
            { _ = try vault.preferences.value(for: token) }, { _ = try vault.files.read(named: "f") },
            { _ = try file.uri() },
        ]
        for use in uses { try use() }
        #expect(try bare.run("SELECT count(*) FROM t") == ["500"])

        if destroys { try Vault.destroy(at: fixture.url, deletingKeysFrom: []) } else { vault.lock() }
        let code: AtRestError.Code = destroys ? .notFound : .keyUnavailable
        for use in uses { #expect(failure(of: use)?.code == code) }
        for connection in [bare, inTransaction] {
            #expect(throws: BareConnection.Failure.self) { try connection.run("SELECT count(*) FROM t") }
        }
        #expect(file.lastError?.code == code)
        guard !destroys else {
            #expect(failure { try vault.unlock(using: fixture.key) }?.code == .notFound)
            #expect(try fixture.scratch.names() == [])
            return
        }
        try vault.unlock(using: fixture.key)
        #expect(try bare.run("SELECT count(*) FROM t") == ["500"])
    }

    @Test func lockingDoesNotWaitForTheAppsCode() throws {
        let vault = try fixture.create()
        let writer = try vault.files.makeWriter(named: "unfinished")
        let error = failure { try vault.preferences.update(token) { _ in try Background { vault.lock() }.value() } }
        #expect(error?.code == .keyUnavailable)
        #expect(failure { try writer.finish() }?.code == .keyUnavailable)
    }

    @Test func lockingStopsAReadThatIsUnderWay() throws {
        let vault = try fixture.create()
        let seen = Locked(0)
        try vault.files.write(Data(count: 8 << 20), named: "f")
        let output = ByteOutput.pieces { piece in
            seen.withValue { $0 += piece.count }
            vault.lock()
        }
        #expect(failure { try vault.files.read(named: "f", to: output) }?.code == .keyUnavailable)
        #expect(seen.withValue { $0 } < 1 << 20)
    }

    @Test func aLightOpenPromptsCreatesAndSweepsNothing() throws {
        #expect(failure { try Vault.openLightly(at: fixture.url, using: fixture.key) }?.code == .notFound)
        #expect(try fixture.tree() == [:])
        let store = PromptingStore()
        do {
            let vault = try fixture.create(.secretStore(store), .passphrase(Passphrase("slow"), workFactor: 14))
            try vault.cache.write(["a": .data("1".data), "b": .data("2".data)])
            try vault.executeInCatalog("INSERT INTO pending VALUES ('old', 0, 1, 0, NULL)")
            try fixture.scratch.write("vault/files/old", Data())
            try Folders.make(fixture.scratch["vault/cache/insecure-plaintext/0-crashed"].path)
        }
        let before = try fixture.tree()
        #expect(
            failure { try Vault.openLightly(at: fixture.url, using: [.secretStore(store)]) }?.code == .keyUnavailable)
        #expect(
            failure { try Vault.openLightly(at: fixture.url, using: [.passphrase(Passphrase("slow"))]) }?.code
                == .limitExceeded)
        do {
            let vault = try Vault.openLightly(at: fixture.url, using: fixture.key)
            #expect(try vault.cache.read(named: "a") == "1".data)
            #expect(failure { try vault.database(named: "new") }?.code == .notFound)
        }
        #expect(try fixture.tree() == before)
        _ = try fixture.open()
        #expect(try fixture.tree().count == before.count - 2)
    }

    @Test func aPlaintextCopyLastsAsLongAsItsClosure() async throws {
        let vault = try await Job.run { [fixture] _ in try fixture.create() }
        try await vault.files.write(.ramp(99_000), named: "docs/report.pdf")
        let url = try await vault.files.withInsecurePlaintextCopy(named: "docs/report.pdf") { url in
            await Task.yield()
            let report = try await Job.run { [fixture] _ in try fixture.open().verify() }
            #expect(try Data(contentsOf: url) == .ramp(99_000))
            #expect(url.lastPathComponent == "report.pdf")
            #expect(report.plaintext.count == 1)
            return url
        }
        #expect(try Files.status(of: url.path) == nil)
    }

    @Test(arguments: ["..", "a/", String(repeating: "太", count: 300)])
    func noPlaintextCopyOutlivesAnError(name: String) throws {
        let vault = try fixture.create()
        try vault.files.write(.ramp(400_000), named: name)
        #expect(
            failure { try vault.files.withInsecurePlaintextCopy(named: name) { _ in throw Job.cancellation } }?.code
                == .cancelled)
        let stored = try fixture.storedFiles()[0]
        try fixture.scratch.write(stored, fixture.scratch.read(stored).flipping(bit: 3_000_000))
        #expect(
            failure { try vault.files.withInsecurePlaintextCopy(named: name) { _ in Issue.record("it was lent") } }?
                .code == .damaged)
        #expect(try vault.verify().plaintext == [])
    }
}
