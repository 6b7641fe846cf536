import AtRestLegacy
import Foundation
import Testing

@testable import AtRestKeys

@Suite struct OrdinaryInputTests {
    let fixture: VaultFixture

    init() throws { fixture = try VaultFixture() }

    @Test func findersFileNeitherSurvivesNorBlocks() throws {
        try Folders.make(fixture.url.path)
        try Folders.make(fixture.scratch["copy"].path)
        for folder in ["vault", "copy"] { try fixture.scratch.write(folder + "/.DS_Store", "x".data) }
        try fixture.create().backup(to: fixture.scratch["copy"])
        for folder in ["vault", "vault/files"] { try fixture.scratch.write(folder + "/.DS_Store", "x".data) }
        try Vault.destroy(at: fixture.url, deletingKeysFrom: [])
        #expect(try fixture.scratch.names() == ["copy"])
    }

    @Test(arguments: [
        "0001-01-01T00:00:00Z", "1500-03-01T12:00:00Z", "1582-10-10T00:00:00Z", "1599-12-31T23:59:59Z",
        "1600-01-01T00:00:00Z", "4001-01-01T00:00:00Z",
    ])
    func anEarlyDateIsWrittenAsItWasRead(date: String) throws {
        let vault = try fixture.create()
        let list = "<plist><dict><key>d</key><date>\(date)</date></dict></plist>"
        try vault.preferences.importPropertyList(at: fixture.scratch.write("list", list.data))
        #expect(try vault.preferences.json(named: "d") == "\"\(date)\"".data)
    }

    @Test(arguments: [0, 16, 32, 100_000])
    func base64AsURLsAndJavaScriptWriteIt(size: Int) throws {
        let plaintext = Data.ramp(size + 16)
        let text = try OldApp().encrypt(plaintext).base64EncodedString()
        func replacing(_ pairs: [String: String]) -> String { text.map { pairs[String($0)] ?? String($0) }.joined() }
        for spelling in [
            ["=": ""], ["+": "-", "/": "_"], ["+": "-", "/": "_", "=": ""], ["+": "%2B", "/": "%2f", "=": "%3D"],
            ["/": "\\/"],
        ] {
            #expect(try OldApp().format.decrypt((replacing(spelling) + "\r\n").data) == plaintext)
        }
        expectRefusal(.damaged, naming: #"a stray "%""#) { try OldApp().format.decrypt(("%20" + text).data) }
        expectRefusal(.damaged, naming: "truncated") { try OldApp().format.decrypt((text + "%3").data) }
    }

    @Test(arguments: [
        "x'KEY'", "X'KEY'", "\"x'KEY'\"", "0xKEY", "PRAGMA key = 'x''KEY'''; -- c", "PRAGMA hexkey='KEY';",
        "PRAGMA key = \"x'KEY'\";", "pragma KEY=\"x'KEY'\"",
    ])
    func aKeyFileAsSQLCiphersUsersWriteIt(form: String) throws {
        let range = try #require(form.range(of: "KEY", options: .backwards))
        let text = form.replacingCharacters(in: range, with: Data.ramp(32).hexDigits) + "\r\n"
        #expect(try SecretBytes.loadHex(from: .data(text.data)) == SecretBytes(Data.ramp(32)))
    }

    @Test func aPragmaThatHoldsAPassphraseIsNotTakenForAKey() {
        expectRefusal(.invalidArgument, naming: "for a passphrase") {
            try SecretBytes.loadHex(from: .data("PRAGMA key = \"\(Data.ramp(32).hexDigits)\";".data))
        }
    }

    @Test(arguments: [
        ("DISABLED", "AesGcmHkdf", "key 7 is disabled"), ("ENABLED", "AesCtrHmac", "AesCtrHmacStreamingKey"),
    ])
    func aTinkKeyThatWasNotTriedIsNamed(status: String, type: String, cause: String) throws {
        let old = keysetJSON(material: .ramp(32, start: 9))
        let stream = try Encryptor(keyset: .load(from: .data(old))).encrypt("text".data)
        let entry = String(decoding: old, as: UTF8.self).drop { $0 != "[" }.dropFirst().dropLast(2)
            .replacingOccurrences(of: "4000000001", with: "7").replacingOccurrences(of: "ENABLED", with: status)
            .replacingOccurrences(of: "AesGcmHkdf", with: type)
        let both = String(decoding: keysetJSON(), as: UTF8.self).dropLast(2) + "," + entry + "]}"
        let keyset = try TinkKeyset.load(from: .data(Data(both.utf8)))
        #expect(failure { try Decryptor(keyset: keyset).decrypt(stream) }?.hint?.contains(cause) == true)
        let vault = try fixture.create()
        #expect(
            failure { try vault.files.adopt(.data(stream), named: "f", keyset: keyset) }?.hint?.contains(cause) == true)
    }

    @Test func aStoresOwnErrorMeansThatItCannotBeUsed() throws {
        let store = MemoryStore()
        let vault = try fixture.create()
        store.readFailure.withValue { $0 = CocoaError(.fileReadUnknown) }
        let keys = DeviceKeys(on: SoftwareKeys(), in: store)
        for error in [
            failure { try Secrets(in: store).secret(named: "a") }, failure { try Secrets(in: store).names() },
            failure { try keys.find(labeled: "a") }, failure { try keys.findOrCreate(labeled: "a", for: .signing) },
            failure { try vault.inbox.keepRecipient(in: store) },
            failure { try DropBox(at: fixture.url, recipientIn: store) },
        ] {
            #expect(error?.code == .keyUnavailable)
            #expect(error?.underlyingError is CocoaError)
        }
    }

    @Test func anEnclaveThatIsOnlyLockedHasNotLostItsKey() {
        func code(_ info: [String: Any]) -> AtRestError.Code {
            let error = KeychainError.explain(NSError(domain: "CryptoTokenKit", code: -3, userInfo: info))
            #expect((error.underlyingError as NSError?)?.userInfo.count == info.count)
            return error.code
        }
        #expect(code([:]) == .keyMissing)
        #expect(code(["AKSError": -536_362_989]) == .keyMissing)
        #expect(code(["AKSError": -536_870_174]) == .keyUnavailable)
        #expect(code([NSUnderlyingErrorKey: NSError(domain: "NSOSStatusErrorDomain", code: -25308)]) == .keyUnavailable)
    }

    @Test func punctuationAndInvisibleMarksCanBeIgnored() throws {
        let vault = try fixture.create()
        let path = fixture.scratch["db"].path
        try BareConnection(path).run(
            "CREATE TABLE place(id INTEGER PRIMARY KEY, name); INSERT INTO place(name) VALUES ('L''Aquila'), ('\"A-b\"'), ('LAquila')"
        )
        func field(_ folding: TextFolding) throws -> Field<String> {
            try vault.field(String.self, "name", search: [.exact, .prefix], options: FieldOptions(folding: folding))
        }
        func found(_ match: FieldMatch, _ text: String) throws -> [SQLValue] {
            try vault.fieldDatabase(at: fixture.scratch["db"]).read {
                try $0.find(in: "place", where: "name", match, text)
            }
            .map { $0.values[0] }
        }
        let database = try vault.fieldDatabase(at: fixture.scratch["db"])
        try database.apply(.encrypt(table: "place", column: "name", as: field(.standard)))
        #expect(try found(.exact, "L’Aquila") == [])
        try database.apply(.reindex(field(.ignoring(punctuation: true))))
        #expect(try found(.exact, "\u{200E}L’Aqui\u{AD}la\u{FE0F}") == [.integer(1)])
        #expect(try found(.prefix, "lʼaq") == [.integer(1)])
        #expect(try found(.exact, "„a–B“") == [.integer(2)])
    }

    @Test(arguments: [false, true])
    func aTableThatIsRenamedAsOnApplesSystemsCanStillBeWritten(reopens: Bool) throws {
        let vault = try fixture.create()
        let app = try BareConnection(fixture.scratch["db"].path)
        try app.run("CREATE TABLE user(id INTEGER PRIMARY KEY, name); INSERT INTO user VALUES (1, 'Ann')")
        let database = try vault.fieldDatabase(at: fixture.scratch["db"])
        try database.apply(
            .encrypt(table: "user", column: "name", as: vault.field(String?.self, "name", search: .exact)))
        try app.run("PRAGMA legacy_alter_table = ON; ALTER TABLE user RENAME TO person")
        if reopens {
            _ = try vault.fieldDatabase(at: fixture.scratch["db"])
        } else {
            try database.write { try $0.put(["id": 1, "name": "Bo"], in: "person") }
        }
        // The first statement makes the connection notice that the schema has changed.
        try app.run("SELECT * FROM person; UPDATE person SET name = NULL")
        #expect(try app.run("SELECT * FROM person") == ["1||"])
    }
}
