import Foundation
import Testing

@testable import AtRest

@Suite struct SweepTests {
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func sweepAfterAYear(_ vault: Vault) throws {
        for item in vault.items { try item.sweep(now: Date(timeIntervalSinceNow: 365 * 24 * 3600)) }
    }

    func markers(in name: String = "vault") throws -> [String] {
        try Folders.names(in: fixture.scratch[name].path).filter(WriteMarker.isMarker)
    }

    @Test func aClockThatJumpsSparesALiveWriter() throws {
        let writer = try vault.files.makeWriter(named: "slow")
        try writer.write(.ramp(900_000))
        try vault.rotate()
        try sweepAfterAYear(fixture.open())
        try writer.finish()
        #expect(try vault.files.read(named: "slow") == .ramp(900_000))
        #expect(try markers() == [])
    }

    @Test func whatADeadWriterLeftGoesAfterThreeDays() throws {
        try fixture.scratch.write("vault/files/stranger", "?".data)
        let writer = try vault.files.makeWriter(named: "slow")
        try writer.write(.ramp(900_000))
        try fixture.copy("vault", to: "crashed")
        try writer.finish()

        let crashed = try fixture.open("crashed")
        #expect(try crashed.verify().leftovers.count == 2)
        try sweepAfterAYear(crashed)
        #expect(try crashed.verify().leftovers == ["files/stranger"])
        #expect(try markers(in: "crashed") == [])
    }

    @Test func anOlderCatalogDoesNotGetAFinishedFileSwept() throws {
        let writer = try vault.files.makeWriter(named: "photo")
        try writer.write(.ramp(900_000))
        try fixture.copy("vault/store.db", to: "older.db")
        try writer.finish()
        try fixture.copy("vault", to: "copy")

        try fixture.copy("older.db", to: "copy/store.db")
        try sweepAfterAYear(fixture.open("copy"))
        try fixture.copy("vault/store.db", to: "copy/store.db")
        #expect(try fixture.open("copy").files.read(named: "photo") == .ramp(900_000))
    }

    /// As when its process is in another container, and cannot be seen.
    @Test func aWriteThatWasSweptIsNotCommitted() throws {
        let commit = try FileCommit(names: ["f"], kind: .kept, in: vault.files.stores)
        try commit.write(.data(.ramp(9)), at: 0, job: Job())
        for marker in try WriteMarker.all(in: vault.folder) { marker.abandon() }
        try sweepAfterAYear(vault)
        expectRefusal(.busy, naming: "swept away") { try commit.commit() }
        #expect(try vault.files.list() == [])
    }

    @Test func aClockThatJumpsSparesALiveDrop() throws {
        let dropBox = try DropBox(at: fixture.url, recipient: vault.inbox.recipient())
        let inbox = fixture.scratch["vault/inbox"]
        let hasDrained = Locked(false)
        // Between the data and its envelope.
        let system = FaultyFileSystem { [vault] call, _ in
            guard call == "sync folder", hasDrained.withValue({ !exchange(&$0, with: true) }) else { return }
            for name in try FileManager.default.contentsOfDirectory(atPath: inbox.path) {
                try FileManager.default.setAttributes(
                    [.modificationDate: Date(timeIntervalSince1970: 1e9)], ofItemAtPath: inbox.path + "/" + name)
            }
            try vault.inbox.drain()
        }
        try system.run { try dropBox.drop(.data("hello".data), named: "message") }
        #expect(hasDrained.withValue { $0 })
        try vault.inbox.drain()
        #expect(try vault.files.read(named: "message") == "hello".data)
    }
}
