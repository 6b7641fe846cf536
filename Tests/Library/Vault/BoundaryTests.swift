import AtRest
import Foundation
import Testing

/// No output replaces a part of a vault, and no plaintext is written into one.
@Suite struct BoundaryTests {
    let fixture: VaultFixture
    let vault: Vault
    var scratch: Scratch { fixture.scratch }

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        try vault.files.write("secret".data, named: "f")
        try vault.database(named: "d").run(fill(5))
        try Folders.make(scratch["other"].path)
        for (link, target) in [
            "link": "vault", "deep": "vault/files", "dangling": "vault/new", "key": "vault/keyring.age",
        ] {
            try FileManager.default.createSymbolicLink(atPath: scratch[link].path, withDestinationPath: target)
        }
    }

    func url(_ path: String) -> URL { URL(fileURLWithPath: scratch.url.path + "/" + path) }

    @Test(arguments: [
        "vault/out", "other/../vault/out", "absent/../vault/out", "link/out", "link/a/b", "deep/out", "deep/../out",
        "dangling", "vault/files/./out",
    ])
    func noSpellingLeadsInside(path: String) throws {
        let before = try fixture.tree()
        expectRefusal(.invalidArgument, naming: "own folder") { try vault.files.exportFolder(to: url(path)) }
        expectRefusal(.invalidArgument, naming: "own folder") { try vault.files.read(named: "f", to: .file(url(path))) }
        expectRefusal(.invalidArgument, naming: "own folder") {
            try vault.databaseFile(named: "d").convert(to: .plain(at: url(path)))
        }
        expectRefusal(.invalidArgument, naming: "inside the vault") { try vault.backup(to: url(path)) }
        #expect(try fixture.tree() == before)
    }

    @Test(arguments: ["vault/../copy", "deep/../../copy", "vault.copy"])
    func aPathThatOnlyPassesThroughIsOutside(path: String) throws {
        try vault.backup(to: url(path))
        #expect(try Vault.open(at: url(path), using: fixture.key).files.read(named: "f") == "secret".data)
    }

    @Test func anExportAboveTheVaultDoesNotLeadBackIn() throws {
        try vault.files.write("secret".data, named: "vault/leak")
        let report = try vault.files.exportFolder(to: scratch.url)
        #expect(Array(report.failures.keys) == ["vault/leak"])
        #expect(try scratch.read("f") == "secret".data)
        #expect(try vault.verify().leftovers == [])
    }

    @Test func noOutputReplacesAPartOfAnyVault() throws {
        let second = try Vault.temporary()
        try second.files.write("other".data, named: "f")
        let encryptor = try Encryptor(recipients: [fixture.identity.recipient])
        let dropBox = try DropBox(at: second.url, recipient: second.inbox.recipient())
        let parts = [
            "vault/keyring.age", "vault/vault.json", "vault/store.db", "vault/databases/d.db", "link/store.db",
        ]
        let before = try fixture.tree()
        for part in try parts + fixture.storedFiles() {
            expectRefusal(.invalidArgument, naming: "part of a vault") {
                try dropBox.claimFile(at: url(part), named: "x")
            }
        }
        for part in try parts + fixture.storedFiles() + ["key", "vault/store.db-journal", "vault/databases/d.db-wal"] {
            for reader in [vault, second] {
                expectRefusal(.alreadyExists, naming: "part of a vault") {
                    try reader.files.read(named: "f", to: .file(url(part)))
                }
            }
            expectRefusal(.alreadyExists, naming: "part of a vault") {
                try encryptor.encrypt(.data(Data()), to: .file(url(part)))
            }
            expectRefusal(.alreadyExists, naming: "part of a vault") {
                try second.databaseFile(named: "e").convert(to: DatabaseFile(at: url(part), key: testKey))
            }
        }
        #expect(try fixture.tree() == before)
    }

    @Test func aFileThatOnlyHasSuchANameIsReplaced() throws {
        try vault.files.read(named: "f", to: .file(scratch.write("other/keyring.age", Data())))
        #expect(try scratch.read("other/keyring.age") == "secret".data)
    }

    @Test(arguments: [false, true])
    func aLostDatabaseIsNotMadeAnew(isEmptied: Bool) throws {
        let uri = try vault.databaseFile(named: "d").uri()
        try vault.databaseFile(named: "d").convert(to: scratch.database("saved"))
        try Files.remove(scratch["vault/databases/d.db"].path)
        if isEmptied { try scratch.write("vault/databases/d.db", Data()) }
        let before = try fixture.tree()
        for options in [nil, DatabaseOptions()] {
            #expect(failure { try vault.databaseFile(named: "d", options: options).openOrCreate() }?.code == .damaged)
        }
        #expect(throws: BareConnection.Failure.self) { try BareConnection(uri).run(fill(1)) }
        #expect(try fixture.tree() == before)

        try Files.remove(scratch["vault/databases/d.db"].path)
        try scratch.database("saved").convert(to: vault.databaseFile(named: "d"))
        #expect(try vault.database(named: "d").values("SELECT count(*) FROM t") == [[.integer(5)]])
    }
}
