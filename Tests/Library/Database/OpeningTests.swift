import AtRest
import Foundation
import Testing

@Suite struct OpeningTests {
    final class Rotating: VersionedKeySource {
        let state = Locked<(current: UInt32, isLocked: Bool)>((1, false))

        func currentVersion() -> UInt32 { state.withValue { $0.current } }

        func key(version: UInt32) throws -> SecretBytes? {
            if state.withValue({ $0.isLocked }) { throw AtRestError(.keyUnavailable, "locked") }
            return version <= currentVersion() ? SecretBytes(Data.ramp(32, start: Int(version))) : nil
        }
    }

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test(arguments: bothFormats)
    func fourFailuresAreToldApartAndChangeNothing(_ format: DatabaseFormat) throws {
        try scratch.database(format: format).openOrCreate().run(fill(100))
        try BareConnection(scratch["plain"].path).run(fill(1))
        try scratch.write("damaged", scratch.read("db").flipping(bit: 8 * 9000))
        try scratch.write("empty", Data())
        try scratch.write("empty-wal", .ramp(99))
        try scratch.write("text", "hello".data)
        let before = try scratch.contents()
        let cases: [(String, DatabaseKey, AtRestError.Code)] = [
            ("db", otherKey, .wrongKey), ("damaged", testKey, .damaged), ("plain", testKey, .notEncrypted),
            ("missing", testKey, .notFound), ("empty", testKey, .damaged), ("text", testKey, .damaged),
        ]
        for (name, key, code) in cases {
            #expect(
                failure { try scratch.database(name, key: key).open().values("SELECT * FROM t") }?.code == code,
                "\(name)")
        }
        #expect(failure { try scratch.database(key: otherKey).openOrCreate() }?.code == .wrongKey)
        #expect(failure { try scratch.database("plain").openOrCreate() }?.code == .notEncrypted)
        #expect(try scratch.contents() == before)
    }

    @Test(arguments: bothFormats)
    func aNewDatabaseIsKeyedAtOnceAndPrivate(_ format: DatabaseFormat) throws {
        try scratch.database(format: format).openOrCreate().close()
        #expect(try scratch.database().format() == format)
        #expect(failure { try scratch.database(key: otherKey).open() }?.code == .wrongKey)
        #expect(
            try FileManager.default.attributesOfItem(atPath: scratch["db"].path)[.posixPermissions] as? Int == 0o600)
    }

    @Test func aNativeDatabaseStartsAsSQLiteForIOS() throws {
        try scratch.database().openOrCreate().run("PRAGMA journal_mode = WAL")
        #expect(try scratch.read("db").prefix(24) == "SQLite format 3\0".data + [16, 0, 2, 2, 80, 64, 32, 32])
        let file = try FileInspection(of: .file(scratch["db"]), named: "notes.sqlite")
        #expect(file.type == .encryptedDatabase)
        #expect(file.contradictedType == nil)
    }

    @Test(arguments: ["a?b=c&vfs=unix", "50% #1", "メモ帳.db", ":memory:", "file:x", "%41", "it's"])
    func anyName(_ name: String) throws {
        try scratch.database(name).openOrCreate().run(fill(3))
        #expect(try scratch.names() == [name])
        #expect(try BareConnection(scratch.database(name)).run("SELECT count(*) FROM t") == ["3"])
    }

    @Test func aRawKeyIsNeverTrimmed() throws {
        let bytes = Data([0, 0x20]) + Data.ramp(29) + [0x0A]
        try scratch.database(key: .raw(SecretBytes(bytes))).openOrCreate().close()
        #expect(
            failure { try scratch.database(key: .raw(SecretBytes(bytes.flipping(bit: 255)))).open() }?.code == .wrongKey
        )
        #expect(failure { try scratch.database(key: .raw(SecretBytes(bytes.dropLast()))) }?.code == .invalidArgument)
        #expect(
            failure { try scratch.database("new", key: .raw(.random(count: 48))).openOrCreate() }?.code
                == .invalidArgument)
        #expect(try scratch.names() == ["db"])
    }

    @Test func passphrasesInEitherUnicodeFormAndTheirCostLimit() throws {
        for (name, format) in [("a", DatabaseFormat.native), ("b", .sqlCipher(.version2))] {
            var options = DatabaseOptions(format: format)
            options.scryptWorkFactor = 6
            func file(_ text: String) throws -> DatabaseFile {
                try DatabaseFile(at: scratch[name], key: .passphrase(Passphrase(text)), options: options)
            }
            try file("cafe\u{301}").openOrCreate().run(fill(1))
            #expect(try file("caf\u{E9}").open().values("SELECT id FROM t") == [[.integer(1)]])
            #expect(failure { try file("cafe").open() }?.code == .wrongKey)
            options.limits.scryptWorkFactor = 5
            #expect(failure { try file("caf\u{E9}").open() }?.code == (format == .native ? .limitExceeded : nil))
        }
    }

    @Test(arguments: ["DELETE", "WAL"])
    func keysChangeUnderOpenConnections(mode: String) throws {
        let source = Rotating()
        let file = try scratch.database(key: .versioned(source))
        let writer = try file.openOrCreate()
        let reader = try file.open()
        try writer.run("PRAGMA journal_mode = \(mode); \(fill(100))")
        #expect(try reader.values("SELECT count(*) FROM t") == [[.integer(100)]])
        source.state.withValue { $0.current = 2 }
        try writer.run("\(fill(100)); PRAGMA wal_checkpoint")
        #expect(try reader.values("SELECT count(*) FROM t") == [[.integer(200)]])
        try [writer, reader].forEach { try $0.close() }

        let bytes = try scratch.read("db")
        #expect(Set(stride(from: 4096 - 21, to: bytes.count, by: 4096).map { bytes[$0] }) == [1, 2])
        source.state.withValue { $0.isLocked = true }
        #expect(failure { try file.open() }?.isRetryable == true)
        source.state.withValue { $0 = (1, false) }
        #expect(failure { try file.open() }?.code == .keyMissing)
        #expect(try scratch.read("db") == bytes)
    }

    @Test func racingCreatorsMakeOneDatabase() async throws {
        try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<6 {
                group.addTask { try await scratch.database().openOrCreate().write { _ = try $0.execute(fill(10)) } }
            }
            try await group.waitForAll()
        }
        #expect(try await scratch.database().open().values("SELECT count(*) FROM t") == [[.integer(60)]])
    }

    @Test func badSQLCipherSettingsAreNamed() throws {
        let settings = try SQLCipherSettings(pragmas: [
            "KDF_ITER = '9';", "cipher_compatibility=3", "cipher_use_hmac=OFF",
        ])
        #expect(settings.kdfIterations == 9)
        #expect(settings.pageSize == 1024)
        #expect(!settings.usesHMAC)
        for pragma in [
            "cipher_page_size=512", "cipher_page_size=5000", "kdf_iter=0", "kdf_iter=99999999999", "cipher_salt=ab",
            "cipher_plaintext_header_size=24", "cipher_compatibility=5", "cipher_hmac_algorithm=MD5", "cipher=x",
        ] {
            #expect(
                failure { try SQLCipherSettings(pragmas: [pragma]) }?.message.contains(pragma.prefix { $0 != "=" })
                    == true)
        }
        let headerOnly = DatabaseFormat.sqlCipher(try SQLCipherSettings(pragmas: ["cipher_plaintext_header_size=32"]))
        #expect(failure { try scratch.database(format: headerOnly) }?.message.contains("salt") == true)
    }
}
