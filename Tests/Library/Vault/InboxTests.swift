import Foundation
import Testing

@testable import AtRest
@testable import AtRestCore

@Suite struct InboxTests {
    let fixture: VaultFixture
    let vault: Vault
    let dropBox: DropBox

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        dropBox = try DropBox(at: fixture.url, recipient: vault.inbox.recipient())
    }

    func inbox() throws -> [String] { try Folders.names(in: fixture.scratch["vault/inbox"].path).sorted() }

    @Test func aDropIsTakenInAsItIsAcrossARotation() throws {
        try vault.files.write("mine".data, named: "a.b/secret-name.txt")
        vault.lock()
        for text in ["first", "second"] {
            try dropBox.drop(.data(text.data), named: "a.b/secret-name.txt", metadata: ["from": "secret-host"])
        }
        #expect(try !fixture.tree().values.contains { $0.range(of: "secret-".data) != nil })
        let stored = try fixture.scratch.read("vault/inbox/" + inbox()[1])
        #expect(failure { try vault.inbox.drain() }?.code == .keyUnavailable)
        try vault.unlock(using: fixture.key)
        let old = try vault.inbox.recipient()
        try vault.rotate()
        #expect(try vault.inbox.recipient() != old)
        let names = try vault.inbox.drain().arrivals.map(\.name)
        #expect(names == ["a.b/secret-name (2).txt", "a.b/secret-name (3).txt"])
        #expect(
            try (["a.b/secret-name.txt"] + names).map { try vault.files.read(named: $0) }
                == ["mine", "first", "second"].map(\.data))
        #expect(try vault.files.list().map(\.isAuthenticated) == [false, false, true])
        #expect(try vault.files.info(named: names[0])?.metadata == ["from": "secret-host"])
        #expect(try fixture.storedFiles().map(fixture.scratch.read).contains(stored))
        #expect(try inbox() == [])
    }

    // APFS has no names that are not text.
    @Test(
        arguments: [
            "flipped", "cut", "no data", "envelope", "recipient", "renamed", "link", "folder", "stranger", "name",
            "rejected is a file",
        ] + (isLinux ? ["not text"] : []))
    func aBadItemIsSetAsideAndBlocksNoOther(fault: String) throws {
        let box =
            fault == "recipient" ? try DropBox(at: fixture.url, recipient: AgeIdentity.generate().recipient) : dropBox
        try box.drop(.data(.ramp(100_000)), named: "bad")
        let item = try #require(try InboxItem.all(in: vault.folder).items.first)
        let envelope = "vault/inbox/" + item.name(of: .drop)
        let data = "vault/inbox/" + item.name(of: .data)
        switch fault {
        case "flipped", "rejected is a file":
            try fixture.scratch.write(data, fixture.scratch.read(data).flipping(bit: 700_000))
        case "cut": try fixture.scratch.write(data, fixture.scratch.read(data).prefix(65536))
        case "envelope": try fixture.scratch.write(envelope, Data())
        case "renamed":
            let other = try InboxItem.new(in: vault.folder)
            for part in [InboxItem.Part.data, .drop] { try Files.move(item[part], to: other[part]) }
        case "stranger":
            try item.remove()
            try fixture.scratch.write("vault/inbox/\u{1b}junk", Data())
        case "not text":
            try item.remove()
            try OpenFile(vault.folder[.inbox, String(systemPath: [0x61, 0xFF])], .create).close()
        case "name":
            let forged = Envelope(name: "", metadata: [:], key: try .random())
            try fixture.scratch.write(envelope, forged.sealed(as: item, to: vault.inbox.recipient(), limits: Limits()))
        case "recipient": break
        default: try Files.remove(item[.data])
        }
        if fault == "link" {
            try FileManager.default.createSymbolicLink(atPath: item[.data], withDestinationPath: "/dev/zero")
        }
        if fault == "folder" { try Folders.make(item[.data]) }
        if fault == "rejected is a file" { try fixture.scratch.write("vault/inbox/rejected", Data()) }
        try dropBox.drop(.data("good".data), named: "good")
        let report = try vault.inbox.drain()
        #expect(report.arrivals.map(\.name) == ["good"])
        #expect(report.rejected.count == 1)
        if fault == "rejected is a file" { try vault.inbox.drain() }
        #expect(try inbox() == ["rejected"])
        #expect(try vault.inbox.drain().rejected == [])
        #expect(try fixture.storedFiles().count == 1)
        #expect(try vault.verify().isIntact)
        #expect(try !vault.verify().leftovers.isEmpty)
        try vault.inbox.deleteRejected()
        #expect(try vault.verify().leftovers == [])
    }

    @Test func anItemThatIsPutBackIsNotTakenTwice() throws {
        try dropBox.drop(.data("x".data), named: "f")
        try fixture.copy("vault/inbox", to: "saved")
        try vault.inbox.drain()
        try fixture.copy("saved", to: "vault/inbox")
        #expect(try vault.inbox.drain().arrivals == [])
        #expect(try inbox() == [])
        #expect(try vault.files.read(named: "f") == "x".data)
    }

    @Test func aClaimIsARenameAndStaysInTheClearUntilTheDrain() throws {
        let download = try fixture.scratch.write("download", .ramp(300_000))
        let before = try #require(try Files.status(of: download.path))
        vault.suspend()
        try dropBox.claimFile(at: download, named: "f")
        vault.resume()
        let path = try #require(try vault.verify().plaintext.first)
        #expect(try Files.status(of: fixture.scratch["vault/" + path].path)?.isSameFile(as: before) == true)
        try vault.backup(to: fixture.scratch["copy"])
        for vault in [vault, try fixture.open("copy")] {
            try vault.inbox.drain()
            #expect(try vault.files.read(named: "f") == .ramp(300_000))
            #expect(try vault.verify().plaintext == [])
        }
        #expect(try !fixture.tree().values.contains { $0.range(of: Data.ramp(64)) != nil })
        #expect(failure { try dropBox.claimFile(at: download, named: "f") }?.code == .notFound)
        #expect(failure { try dropBox.claimFile(at: fixture.scratch.url, named: "f") }?.code == .invalidArgument)
        #expect(try inbox() == [])
    }

    @Test(arguments: [false, true])
    func aClaimFromAnotherVolumeWritesNoPlaintext(isEncrypted: Bool) throws {
        let keyset = try TinkKeyset.generate()
        let download = try fixture.scratch.write(
            "download", isEncrypted ? Encryptor(keyset: keyset).encrypt("x".data) : "x".data)
        let renames = Locked(0)
        let system = FaultyFileSystem { call, _ in
            if call == "rename",
                renames.withValue({
                    $0 += 1
                    return $0
                }) == 2
            {
                throw POSIXError(.EXDEV)
            }
        }
        try system.run { try dropBox.claimFile(at: download, named: "f", isEncrypted: isEncrypted) }
        #expect(try vault.verify().plaintext == [])
        #expect(try Files.status(of: download.path) == nil)
        try vault.inbox.drain(keys: { _ in (keyset, Data()) })
        #expect(try vault.files.read(named: "f") == "x".data)
    }

    @Test func anEncryptedDownloadWaitsForItsKeyAndSurvivesAWrongOne() throws {
        let keyset = try TinkKeyset.generate()
        let sealed = try Encryptor(keyset: keyset, associatedData: "12".data).encrypt(.ramp(99_000))
        try dropBox.claimFile(
            at: fixture.scratch.write("download", sealed), named: "f", metadata: ["episode": "12"],
            isEncrypted: true)
        #expect(try vault.inbox.drain().waiting.map(\.name) == ["f"])
        #expect(try vault.verify().plaintext == [])
        #expect(
            try vault.inbox.drain(keys: { _ in throw AtRestError(.damaged, "mine") }).postponed.map(\.message) == [
                "mine"
            ])
        #expect(try vault.inbox.drain(keys: { _ in (keyset, Data()) }).rejected.count == 1)
        try vault.inbox.restoreRejected()
        try vault.inbox.drain(keys: { (keyset, $0.metadata["episode", default: ""].data) })
        #expect(try vault.files.read(named: "f") == .ramp(99_000))
        #expect(try fixture.storedFiles().map(fixture.scratch.read) == [sealed])
    }

    @Test func anUnfinishedDropIsLeftAloneForThreeDays() throws {
        try dropBox.drop(.data(Data()), named: "f")
        try Files.remove(fixture.scratch["vault/inbox/" + inbox()[0]].path)
        #expect(try vault.inbox.drain().rejected == [])
        #expect(try vault.verify().leftovers.count == 1)
        try FileManager.default.setAttributes(
            [.modificationDate: Date(timeIntervalSinceNow: -4 * 86400)],
            ofItemAtPath: fixture.scratch["vault/inbox/" + inbox()[0]].path)
        #expect(try vault.inbox.drain().rejected == [])
        #expect(try inbox() == [])
    }

    @Test func theRecipientCanBeKeptInAStore() throws {
        let store = MemoryStore()
        #expect(failure { try DropBox(at: fixture.url, recipientIn: store) }?.code == .keyMissing)
        for _ in 0..<2 { try vault.inbox.keepRecipient(in: store) }
        try DropBox(at: fixture.url, recipientIn: store).drop(.data(Data()), named: "f")
        #expect(try vault.inbox.drain().arrivals.count == 1)
        #expect(store.writes.withValue { $0 } == 1)
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [store])
        #expect(failure { try dropBox.drop(.data(Data()), named: "f") }?.code == .notFound)
        #expect(store.items.withValue { $0.isEmpty })
        #expect(try fixture.scratch.names() == [])
    }

    @Test func drainsThatRaceTakeEachItemOnce() throws {
        for number in 0..<30 {
            try dropBox.claimFile(at: fixture.scratch.write("download", .ramp(70_000)), named: "\(number)")
        }
        let reports = try (0..<3).map { [fixture] _ in Background { try fixture.open().inbox.drain() } }.map {
            try $0.value()
        }
        #expect(reports.flatMap(\.arrivals).count == 30)
        #expect(reports.flatMap(\.rejected) == [])
        try vault.inbox.drain()
        #expect(try vault.files.list().count == 30)
        #expect(try vault.verify().isIntact)
        #expect(try vault.verify().leftovers == [])
        #expect(try inbox() == [])
    }

    /// An error at one call, or at all from that one on, which is what a kill looks like from the disk.
    @Test(arguments: [false, true])
    func aFailureAtAnyCallLosesAndDoublesNothing(isKill: Bool) throws {
        try fixture.copy("vault", to: "start")
        for failing in stride(from: 0, to: .max, by: isThorough ? 1 : 5) {
            try fixture.copy("start", to: "vault")
            let download = try fixture.scratch.write("download", "claimed".data)
            let start = Locked(Int.max / 2)
            let system = FaultyFileSystem { _, number in
                let number = number - start.withValue { $0 }
                if isKill ? number >= failing : number == failing { throw POSIXError(.EIO) }
            }
            var acknowledged: [String] = []
            try system.run {
                let vault = try fixture.open()
                start.withValue { $0 = system.calls.count }
                _ = failure {
                    try dropBox.drop(.data("dropped".data), named: "dropped")
                    acknowledged.append("dropped")
                    try dropBox.claimFile(at: download, named: "claimed")
                    try vault.inbox.drain()
                }
            }
            if try Files.status(of: download.path) == nil { acknowledged.append("claimed") }
            let vault = try fixture.open()
            #expect(try vault.inbox.drain().rejected == [], "\(failing)")
            let names = try Set(vault.files.list().map(\.name))
            #expect(names.isSuperset(of: acknowledged), "\(failing)")
            #expect(names.isSubset(of: ["dropped", "claimed"]), "\(failing)")
            #expect(try names.allSatisfy { try vault.files.read(named: $0) == $0.data })
            #expect(try vault.verify().plaintext == [])
            if failing > system.calls.count - start.withValue({ $0 }) { break }
        }
    }
}
