import Foundation
import Testing

@testable import AtRest

@Suite struct VaultKeyTests {
    let fixture: VaultFixture
    let store = MemoryStore()

    init() throws { fixture = try VaultFixture() }

    func open(_ protector: Protector) throws -> Vault { try Vault.open(at: fixture.url, using: [protector]) }
    func openOrCreate() throws -> Vault { try Vault.openOrCreate(at: fixture.url, using: [.secretStore(store)]) }

    @Test func eachProtectorOpensAndAWrongOneChangesNothing() throws {
        let recovery = try AgeIdentity.generate()
        try fixture.create(quickPassphrase("cafe\u{301}"), .secretStore(store), .recoveryKey(recovery)).preferences.set(
            "abc", for: token)
        let before = try fixture.tree()
        for protector in [fixture.key[0], try quickPassphrase("caf\u{E9}"), .secretStore(store), .identity(recovery)] {
            #expect(try open(protector).preferences.value(for: token) == "abc")
        }
        #expect(failure { try open(.identity(.generate())) }?.code == .wrongKey)
        #expect(
            failure { try Vault.openOrCreate(at: fixture.url, using: [quickPassphrase("cafe")]) }?.code == .wrongKey)
        #expect(failure { try fixture.create() }?.code == .alreadyExists)
        #expect(failure { try fixture.open("elsewhere") }?.code == .notFound)
        #expect(try fixture.tree() == before)
        #expect(try Vault.protectors(at: fixture.url).map(\.kind) == ["identity", "passphrase", "memory", "identity"])
    }

    @Test(arguments: [true, false])
    func aStoreThatCannotBeReadIsNeverWritten(vaultExists: Bool) throws {
        if vaultExists { _ = try openOrCreate() }
        let before = try fixture.tree()
        let writes = store.writes.withValue { $0 }
        for error in [AtRestError(.keyUnavailable, "locked"), AtRestError(.notFound, "odd"), POSIXError(.EIO)]
            as [any Error]
        {
            store.readFailure.withValue { $0 = error }
            #expect(failure { try openOrCreate() }?.isRetryable == true)
        }
        #expect(try fixture.tree() == before)
        #expect(store.writes.withValue { $0 } == writes)
        store.readFailure.withValue { $0 = nil }
        _ = try openOrCreate()
    }

    @Test func aRestoreToANewDevice() throws {
        try fixture.create(.secretStore(MemoryStore())).preferences.set("abc", for: token)
        let before = try fixture.tree()
        #expect(failure { try openOrCreate() }?.code == .keyMissing)
        #expect(try fixture.tree() == before)
        #expect(store.writes.withValue { $0 } == 0)
        try open(.recoveryKey(fixture.identity)).addProtector(.secretStore(store))
        #expect(try openOrCreate().preferences.value(for: token) == "abc")
    }

    @Test func aKeyFromAnEarlierInstallDoesNoHarm() throws {
        try openOrCreate().preferences.set("old", for: token)
        try FileManager.default.removeItem(at: fixture.url)
        #expect(try openOrCreate().preferences.value(for: token) == nil)
    }

    @Test(arguments: VaultFolder.Part.allCases)
    func anyOnePartOfAVaultPreventsANewKey(_ part: VaultFolder.Part) throws {
        try Folders.make(fixture.url.path)
        try fixture.scratch.write("vault/" + part.rawValue, Data())
        #expect(failure { try openOrCreate() } != nil)
        #expect(store.writes.withValue { $0 } == 0)
        #expect(try Folders.names(in: fixture.url.path) == [part.rawValue])
    }

    @Test func sixFirstLaunchesMakeOneVault() async throws {
        try await withThrowingTaskGroup(of: Void.self) { group in
            for number in 0..<6 {
                group.addTask {
                    let vault = try await Vault.openOrCreate(at: fixture.url, using: [.secretStore(store)])
                    try await vault.files.write(.data(Data()), named: "\(number)")
                }
            }
            try await group.waitForAll()
        }
        #expect(try openOrCreate().files.list().count == 6)
        #expect(store.items.withValue { $0.count } == 1)
        #expect(try fixture.scratch.names() == ["vault"])
    }

    @Test func aKeyringThatSomeoneElseMadeIsRefused() throws {
        _ = try fixture.create()
        // The forger knows the recipient and the vault's id, and signs with an identity of their own.
        let real = try Keyring(
            opening: fixture.scratch.read("vault/keyring.age"), with: fixture.identity, limits: Limits())
        let forger = try AgeIdentity.generate()
        var forged = try Keyring(vaultID: real.vaultID)
        try forged.add(Protector.identity(forger).enroll(vaultID: real.vaultID, limits: Limits()), limits: Limits())
        let content = try Decryptor(identities: [forger]).decrypt(forged.sealed(limits: Limits()))
        try fixture.scratch.write(
            "vault/keyring.age", Encryptor(recipients: [fixture.identity.recipient]).encrypt(content))
        #expect(try fixture.open().verify().problems.map(\.item) == ["keyring.age"])
        try Files.remove(fixture.scratch["vault/keyring.spare"].path)
        #expect(failure { try fixture.open() }?.message.contains("not authentic") == true)
    }

    @Test func theManifestIsOnlyAHint() throws {
        _ = try fixture.create(quickPassphrase("p"))
        let text = String(decoding: try fixture.scratch.read("vault/vault.json"), as: UTF8.self)
        let id = try Vault.protectors(at: fixture.url)[1].id
        try fixture.scratch.write("vault/vault.json", text.replacingOccurrences(of: id, with: "00").data)
        #expect(try open(quickPassphrase("p")).verify().problems.map(\.item) == ["vault.json"])
        try Files.remove(fixture.scratch["vault/keyring.spare"].path)
        #expect(failure { try open(quickPassphrase("p")) }?.code == .damaged)
        try Files.remove(fixture.scratch["vault/vault.json"].path)
        #expect(failure { try open(quickPassphrase("p")) }?.code == .keyMissing)
        #expect(try fixture.open().verify().problems.map(\.item) == ["vault.json", "keyring.spare"])
        try fixture.open().rotate()
        #expect(try open(quickPassphrase("p")).verify().isIntact)
    }

    @Test func aRemovedProtectorReadsNothingNewEvenWithTheOldKeyring() throws {
        let removed = try AgeIdentity.generate()
        let vault = try fixture.create(.identity(removed))
        let other = try fixture.open()
        let formerHolder = try open(.identity(removed))
        let database = try other.database(named: "d")
        try database.run(fill(50))
        let oldKeyring = try fixture.scratch.read("vault/keyring.age")
        try vault.removeProtector(id: vault.protectors()[1].id)
        try other.preferences.set("new", for: token)
        try database.run(fill(50))
        for name in ["vault/store.db", "vault/databases/d.db"] {
            let bytes = try fixture.scratch.read(name)
            #expect(Set(stride(from: 4096 - 21, to: bytes.count, by: 4096).map { bytes[$0] }) == [2])
        }
        #expect(failure { try formerHolder.preferences.value(for: token) }?.code == .wrongKey)
        #expect(failure { try open(.identity(removed)) }?.code == .wrongKey)
        #expect(failure { try vault.removeProtector(id: vault.protectors()[0].id) }?.code == .invalidArgument)
        #expect(failure { try vault.removeProtector(id: "none") }?.code == .notFound)
        try fixture.scratch.write("vault/keyring.age", oldKeyring)
        #expect(failure { try open(.identity(removed)) }?.code == .wrongKey)
        try vault.preferences.set("x", for: token)
        try Files.remove(fixture.scratch["vault/keyring.spare"].path)
        #expect(failure { try open(.identity(removed)) }?.code == .keyMissing)
        #expect(failure { try vault.preferences.set("x", for: token) }?.code == .damaged)
    }

    @Test func changingAPassphrase() throws {
        let vault = try Vault.create(at: fixture.url, using: [quickPassphrase("old")])
        try vault.changePassphrase(to: Passphrase("new"), workFactor: 2)
        try open(quickPassphrase("new")).rotate()
        try vault.preferences.set("abc", for: token)
        #expect(failure { try open(quickPassphrase("old")) }?.code == .wrongKey)
        #expect(try Vault.protectors(at: fixture.url).count == 1)
    }

    @Test func theNumberOfProtectorsIsLimited() throws {
        let many = try (0..<64).map { _ in Protector.identity(try .generate()) }
        let vault = try Vault.create(at: fixture.url, using: many)
        #expect(failure { try vault.addProtector(.secretStore(store)) }?.code == .limitExceeded)
        #expect(store.items.withValue { $0.isEmpty })
    }

    @Test func lockingStopsEveryHandleUntilUnlocked() throws {
        let vault = try fixture.create()
        try vault.files.write("hello".data, named: "f")
        try vault.preferences.set("abc", for: token)
        let reader = try vault.files.reader(named: "f")
        let database = try vault.database(named: "d")
        let uses: [() throws -> Void] = [
            { _ = try reader.read(at: 0, count: 5) }, { _ = try database.values("SELECT * FROM sqlite_master") },
            { _ = try vault.preferences.value(for: token) }, { _ = try vault.files.list() },
            { try vault.files.write(Data(), named: "g") }, { try vault.rotate() },
            { _ = try vault.database(named: "d") },
        ]
        for use in uses { try use() }
        let writer = try vault.files.makeWriter(named: "unfinished")
        for _ in 0..<2 {
            vault.lock()
            #expect(failure { try vault.unlock(using: [.identity(.generate())]) }?.code == .wrongKey)
            #expect(vault.isLocked)
            for use in uses { #expect(failure(of: use)?.code == .keyUnavailable) }
            try vault.unlock(using: fixture.key)
            for use in uses { try use() }
        }
        #expect(failure { try writer.finish() }?.code == .keyUnavailable)
    }

    @Test func aLaterReleasesMembersAreKeptAndItsFeaturesRefused() throws {
        func rewriteKeyring(_ change: (inout JSONValue) -> Void) throws -> JSONValue {
            let plaintext = try Decryptor(identities: [fixture.identity]).decrypt(
                fixture.scratch.read("vault/keyring.age"))
            var json = try #require(JSONValue(parsing: plaintext.prefix { $0 != 0x0A }))
            change(&json)
            let content = try json.encoded()
            let key = try #require(json["protectors"]?.array?[0]["authenticationKey"]?.hexBytes)
            let mac = try content.withBuffer { try Crypto.hmac(.sha256, key: SecretBytes(key), message: $0) }
            let file = content + "\n[\"\(mac.insecureExport().hexDigits)\"]\n".data
            try fixture.scratch.write(
                "vault/keyring.age", Encryptor(recipients: [fixture.identity.recipient]).encrypt(file))
            return json
        }
        let vault = try fixture.create()
        let later = JSONValue.object(["a": .array([.null, .number(0.5), .bool(true), .integer(.max)])])
        _ = try rewriteKeyring { $0["later"] = later }
        var manifest = try #require(JSONValue(parsing: fixture.scratch.read("vault/vault.json")))
        manifest["later"] = later
        try fixture.scratch.write("vault/vault.json", manifest.encoded())
        try vault.executeInCatalog("ALTER TABLE file ADD COLUMN later DEFAULT 1")
        try vault.files.write("x".data, named: "f")
        try vault.rotate()
        #expect(try JSONValue(parsing: fixture.scratch.read("vault/vault.json"))?["later"] == later)
        #expect(try rewriteKeyring { $0["features"] = .array([.string("time-travel")]) }["later"] == later)
        #expect(failure { try fixture.open() }?.code == .unsupported)
        _ = try rewriteKeyring { $0["features"] = .array([]) }
        try vault.executeInCatalog("INSERT INTO feature VALUES ('time-travel')")
        #expect(failure { try fixture.open() }?.code == .unsupported)
    }

    @Test func destroying() throws {
        try openOrCreate().backup(to: fixture.scratch["copy"])
        try Vault.destroy(at: fixture.scratch["copy"], deletingKeysFrom: [])
        let vault = try openOrCreate()
        try fixture.scratch.write("vault/mine.txt", "kept".data)
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [store])
        #expect(store.items.withValue { $0.isEmpty })
        #expect(try Set(fixture.tree().keys) == ["vault", "vault/mine.txt"])
        #expect(failure { try vault.preferences.set("x", for: token) } != nil)
        try Folders.make(fixture.scratch["vault/files/precious"].path)
        #expect(failure { try Vault.destroy(at: fixture.url, deletingKeysFrom: []) }?.code == .notFound)
        #expect(try fixture.tree().count == 4)
    }

    @Test func destroyingTouchesNothingElseAndLeavesNoDeadEnd() throws {
        let vault = try openOrCreate()
        try vault.backup(to: fixture.scratch["vault.destroyed"])
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [])
        #expect(failure { try vault.database(named: "d") }?.code == .notFound)
        #expect(try fixture.scratch.names() == ["vault.destroyed"])

        try openOrCreate().files.write(.ramp(9), named: "f")
        try openOrCreate().database(named: "d").close()
        try openOrCreate().files.withInsecurePlaintextCopy(named: "f") { _ in }
        try Folders.make(fixture.scratch["vault/inbox/rejected"].path)
        for name in ["databases/empty.db", "databases/d.db-journal", "files/.atrest-1.tmp"] {
            try fixture.scratch.write("vault/" + name, name.contains("empty") ? Data() : .ramp(9))
        }
        for part in ["keyring.age", "keyring.spare", "store.db", "vault.json"] {
            try Files.remove(fixture.scratch["vault/" + part].path)
        }
        #expect(failure { try Vault.destroy(at: fixture.url, deletingKeysFrom: [store]) }?.code == .damaged)
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [])

        try Folders.make(fixture.scratch["vault/files"].path)
        try fixture.scratch.database("vault/store.db").openOrCreate().close()
        #expect(failure { try Vault.destroy(at: fixture.url, deletingKeysFrom: []) }?.code == .notFound)
    }

    @Test func aTemporaryVaultGoesWithItsLastUse() throws {
        var files: VaultFiles? = try Vault.temporary().files
        try files?.write("x".data, named: "f")
        let path = try #require(files?.store.folder.path)
        files = nil
        #expect(try Files.status(of: path) == nil)
        try Vault.temporary().database(named: "d").run(fill(1))
    }

    @Test func noHandleKeepsAVaultsKeysOnceItIsReleased() throws {
        let uses: [(Vault) throws -> Any] = [
            { try $0.files.reader(named: "f") }, { try $0.files.makeWriter(named: "g") },
            { try $0.database(named: "d") },
            { try $0.databaseFile(named: "d").uri() }, { try $0.field(Int.self, "n").seal(1, row: 1) },
            { try $0.fieldDatabase(at: fixture.scratch["db"], creating: true) }, { try $0.inbox.drain() },
            { try $0.preferences.set("abc", for: token) }, { try $0.verify() }, { try $0.rotate() },
            { try $0.secrets(in: store).set(.random(), named: "s") },
        ]
        for (index, use) in uses.enumerated() {
            weak var keys: VaultKeys?
            do {
                let vault = try Vault.temporary()
                try vault.files.write(.ramp(9), named: "f")
                keys = vault.keys
                let handle = try use(vault)
                vault.lock()
                withExtendedLifetime(handle) {}
            }
            #expect(keys == nil, "use \(index)")
        }
    }
}
