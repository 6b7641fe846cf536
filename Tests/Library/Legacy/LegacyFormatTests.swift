import AtRestLegacy
import Foundation
import Testing

@Suite struct LegacyFormatTests {
    let old = OldApp()

    func rnCryptor(_ plaintext: Data, password: Data, version: UInt8) throws -> Data {
        let header = Data([version, 1]) + Data.ramp(32)
        func key(_ salt: Data) throws -> SecretBytes {
            try Crypto.pbkdf2(.sha1, secret: SecretBytes(password), salt: salt, iterations: 10_000, count: 32)
        }
        let body = try header + LegacyFormat.cbc(key: key(header[2..<10]), iv: header[18...]).insecureEncrypt(plaintext)
        return try body
            + body.withBuffer { try Crypto.hmac(.sha256, key: key(header[10..<18]), message: $0) }.insecureExport()
    }

    @Test(.needsProcesses, arguments: [0, 1, 15, 16, 17, 262_143, 262_144, 262_145, 3_000_001])
    func everyWayOfReadingAgreesWithOpenSSL(size: Int) throws {
        let plaintext = Data.ramp(size)
        let stored = try openSSLEncrypt(
            plaintext, "-aes-256-cbc", "-K", old.key.insecureExport().hexDigits, "-iv", old.iv.hexDigits)
        #expect(try old.encrypt(plaintext) == stored)
        var generator = SeededGenerator(state: UInt64(size))
        for input in [stored, stored.base64EncodedData(options: .lineLength64Characters)] {
            let reader = try old.format.reader(for: .data(input))
            #expect(reader.length == size)
            #expect(!reader.isAuthenticated)
            for round in 0..<4 {
                let (offset, count) =
                    round == 0
                    ? (0, size + 9)
                    : (Int.random(in: 0...size + 3, using: &generator), Int.random(in: 0...size, using: &generator))
                let copied = try ByteOutput.collecting(capacity: 0) {
                    try old.format.decrypt(.data(input), to: $0, offset: Int64(offset), length: Int64(count))
                }
                #expect(copied == plaintext.dropFirst(offset).prefix(count))
                #expect(try reader.read(at: Int64(offset), count: count) == copied)
            }
        }
    }

    @Test(.needsProcesses) func md5UnderPBKDF2() throws {
        let stored = try openSSLEncrypt(.ramp(40), "-aes-192-cbc", "-md", "md5", "-iter", "7", "-pass", "pass:abc")
        #expect(
            try LegacyFormat.openSSL(passphrase: Passphrase("abc"), digest: .md5, pbkdf2Iterations: 7, keyBits: 192)
                .decrypt(stored) == .ramp(40))
    }

    @Test func allOfThePaddingIsChecked() throws {
        let bare = try LegacyFormat.cbc(key: old.key, iv: old.iv, isPadded: false)
        for count in 0...255 {
            let block = Data(repeating: UInt8(count), count: 16)
            #expect(
                (try? old.format.decrypt(bare.insecureEncrypt(block)))?.count
                    == ((1...16).contains(count) ? 16 - count : nil))
            guard (2...16).contains(count) else { continue }
            #expect(
                failure { try old.format.decrypt(bare.insecureEncrypt(block.flipping(bit: (16 - count) * 8))) }?.code
                    == .wrongKey)
        }
        #expect(try bare.decrypt(Data()).isEmpty)
        #expect(failure { try bare.insecureEncrypt(.ramp(17)) }?.code == .invalidArgument)
        for size in [0, 15, 33] {
            #expect(failure { try old.format.decrypt(.random(size, seed: 1)) }?.message.contains("truncated") == true)
        }
    }

    @Test func base64AsPeopleSaveIt() throws {
        let plaintext = Data.ramp(200)
        let line = try old.encrypt(plaintext).base64EncodedString()
        let lines = stride(from: 0, to: line.count, by: 76).map { String(line.dropFirst($0).prefix(76)) }
        for text in [
            line + "\n", line + "\r\n\r\n", "\u{FEFF}" + line, " \(line) \t\n", lines.joined(separator: "\r"),
            "\n" + lines.joined(separator: " \r\n  "),
        ] {
            #expect(try old.format.decrypt(text.data) == plaintext)
        }
        func message(_ text: String) -> String { failure { try old.format.decrypt(text.data) }?.message ?? "it opened" }
        for place in line.indices.dropLast(2) {
            let column = line.distance(from: line.startIndex, to: place) + 1
            let before = line[..<place]
            let after = line[place...]
            #expect(message(before + " " + after.dropFirst()).hasSuffix("a space at line 1, column \(column)"))
            #expect(message("\r\n" + before + "*" + after).hasSuffix("a stray \"*\" at line 2, column \(column)"))
        }
        #expect(message(line + line).contains("text after the ="))
        #expect(message(String(line.dropLast(5))).contains("truncated"))
        #expect(message(line + "\u{A0}").contains("0xc2"))
        #expect(message(Data.ramp(32).hexDigits).contains("hex digits"))
        #expect(
            failure { try old.format.decrypt(line.data(using: .utf16)!) }?.hint
                == "it must be saved as UTF-8")
    }

    @Test func checksCatchWhatPaddingLetsThrough() throws {
        let wrongIV = try LegacyFormat.cbc(key: old.key, iv: Data(old.iv.map { $0 ^ 0x61 }))
        let text = String(repeating: "notes, 日本語 and more ", count: 20_000)
        for (check, plaintext) in [
            (ContentCheck.utf8, text.data), (.json, "{\"notes\": \"\(text)\"}".data),
            (.signature(), pngSignature + Data.ramp(99)),
        ] {
            let stored = try old.encrypt(plaintext)
            #expect(try old.format.checking(check).decrypt(stored) == plaintext)
            for wrong in [try old.luckyWrongKey(for: stored.suffix(32)), wrongIV] {
                #expect(failure { try wrong.checking(check).decrypt(stored) }?.code == .wrongKey)
            }
        }
        #expect(failure { try old.format.checking(.utf8).decrypt(old.encrypt(text.data + [0xE3])) }?.code == .wrongKey)
        #expect(
            failure { try old.format.checking(.signature(of: .jpeg)).decrypt(old.encrypt(pngSignature)) }?.code
                == .wrongKey)
        #expect(try old.format.checking(.utf8).decrypt(old.encrypt(Data())).isEmpty)
    }

    @Test func rnCryptorReleasesNothingThatWasChanged() throws {
        let format = LegacyFormat.rnCryptor(passphrase: try Passphrase("pass"))
        let stored = try rnCryptor(.ramp(600_000), password: "pass".data, version: 3)
        for damaged in [0, 8, 100, 200, 800, 4_000_000, stored.count * 8 - 1].map(stored.flipping) + [
            stored.dropLast(16), stored.prefix(50),
        ] {
            let released = ByteOutput.collecting(capacity: 0) { output in
                #expect(failure { try format.decrypt(.data(damaged), to: output) } != nil)
            }
            #expect(released.isEmpty)
        }
        let scratch = try Scratch()
        let reader = try format.reader(for: .file(scratch.write("file", stored)))
        try FileHandle(forWritingTo: scratch["file"]).write(contentsOf: stored.flipping(bit: 4_000_000))
        #expect(try reader.read(at: 0, count: 99) == .ramp(99))
        #expect(failure { try reader.read(at: 499_000, count: 2000) }?.code == .damaged)
    }

    @Test func rnCryptorVersion2CutsThePassword() throws {
        // Five units of UTF-16, so five bytes: the cut falls inside the second character.
        let password = "日本語🔑"
        let stored = try rnCryptor(.ramp(5), password: password.data.prefix(5), version: 2)
        #expect(try LegacyFormat.rnCryptor(passphrase: Passphrase(password)).decrypt(stored) == .ramp(5))
        let decomposed = try rnCryptor(.ramp(5), password: "e\u{301}".data, version: 3)
        #expect(try LegacyFormat.rnCryptor(passphrase: Passphrase("\u{E9}")).decrypt(decomposed) == .ramp(5))
    }

    @Test(.needsProcesses) func theNSDataFamily() throws {
        let text = "a secret of more than one block".data
        let uuid = "E621E1F8-C36C-495A-93FC-0C247A3E6E5F"
        func written(key: Data, iv: Data = Data()) throws -> Data {
            try openSSLEncrypt(
                text, "-aes-256-cbc", "-K", (key + Data(count: 32)).prefix(32).hexDigits, "-iv",
                (iv + Data(count: 16)).prefix(16).hexDigits)
        }
        #expect(try LegacyFormat.nsDataAES256(key: "ключ").decrypt(written(key: "ключ".data)) == text)
        #expect(
            try LegacyFormat.nsDataAES256(key: "k", iv: "iv").decrypt(written(key: "k".data, iv: "iv".data)) == text)
        #expect(
            try LegacyFormat.nsDataAES256(base64Key: Data.ramp(32).base64EncodedString()).decrypt(
                written(key: .ramp(32))) == text)
        let ecb = try openSSLEncrypt(text, "-aes-128-ecb", "-K", uuid.data.prefix(16).hexDigits)
        #expect(
            try LegacyFormat.nsDataAES256(key: String(uuid.prefix(20)), mode: .ecb, keyBits: 128).decrypt(ecb) == text)
        for (overflow, left) in [
            (CStringOverflow.allZeros, Data()), (.firstByteZeroed, [0] + uuid.data.dropFirst()),
            (.truncated, uuid.data),
        ] {
            #expect(try LegacyFormat.nsDataAES256(key: uuid).checking(.utf8).decrypt(written(key: left)) == text)
            let stored = try written(key: "k".data, iv: left)
            #expect(try LegacyFormat.nsDataAES256(key: "k", iv: uuid, ivOverflow: overflow).decrypt(stored) == text)
            #expect(
                failure { try LegacyFormat.nsDataAES256(key: "k", iv: uuid).decrypt(stored) }?.message.contains(
                    "ambiguous") == true)
        }
        // The eleventh character does not fit whole.
        let wide = String(repeating: "鍵", count: 11)
        #expect(
            try LegacyFormat.nsDataAES256(key: wide, keyOverflow: .firstByteZeroed).decrypt(
                written(key: [0] + wide.data[1..<30])) == text)
    }

    @Test(.needsProcesses) func theAgreementRecipeTriesEachPair() throws {
        let keys = try (1...3).map { try softwareKey(Data.ramp(32, start: $0).hexDigits) }
        let pairs = [(keys[0], keys[1]), (keys[0], keys[2]), (keys[1], keys[2])]
        let bundle = "com.example.notes.application"
        let agreed = try keys[2].deriveKey(with: keys[0].publicKey, sharedInfo: bundle.data, count: bundle.count)
            .insecureExport()
        let key = try python(
            "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read().decode(errors='ignore').encode().ljust(32, bytes(1)))",
            input: agreed)
        let stored = try openSSLEncrypt(
            "the token".data, "-aes-256-cbc", "-K", key.hexDigits, "-iv", Data(count: 16).hexDigits)
        func format(_ pairs: [(DeviceKey, DeviceKey)]) throws -> LegacyFormat {
            try .nsDataAES256(agreeingBetween: pairs, sharedInfo: bundle, iv: UUID().uuidString, ivOverflow: .allZeros)
            {
                try $0.0.deriveKey(with: $0.1.publicKey, sharedInfo: $1, count: $2)
            }.checking(.utf8)
        }
        #expect(try format(pairs).decrypt(stored) == "the token".data)
        #expect(failure { try format([pairs[0], pairs[2]]).decrypt(stored) }?.code == .wrongKey)
    }

    @Test func whatIsWrittenAndWhatIsRefused() throws {
        let passphrase = try Passphrase("pass")
        for format in [
            try LegacyFormat.sealedBox(key: old.key, cipher: .chaCha20Poly1305, associatedData: "row".data),
            try .nsDataAES256(key: "k"),
            try .pbkdf2CBC(passphrase: passphrase, salt: .ramp(20), iv: old.iv),
            .defaultsDictionary(passphrase: passphrase, entry: "e"),
        ] {
            for plaintext in [Data(), .ramp(1000)] {
                let text = try ByteOutput.collecting(capacity: 0) {
                    try format.insecureEncrypt(.data(plaintext), to: $0, inBase64: true)
                }
                #expect(try format.decrypt(text) == plaintext)
                #expect(try format.decrypt(#require(Data(base64Encoded: text))) == plaintext)
            }
        }
        for format in [
            try LegacyFormat.cryptoJS(passphrase: passphrase), .rnCryptor(passphrase: passphrase),
            try .nsDataAES256(key: "k", mode: .ecb),
            .defaultsDictionary(passphrase: passphrase, mode: .ecb),
            try .nsDataAES256(key: String(repeating: "k", count: 33)),
        ] {
            #expect(failure { try format.insecureEncrypt(.ramp(16)) }?.code == .invalidArgument)
        }
    }

    @Test func absurdCountsAreRefused() throws {
        let passphrase = try Passphrase("pass")
        #expect(
            failure { try LegacyFormat.openSSL(passphrase: passphrase, pbkdf2Iterations: 0) }?.code == .invalidArgument)
        var format = try LegacyFormat.pbkdf2CBC(passphrase: passphrase, salt: Data(), iv: old.iv, iterations: .max)
        format.limits.legacyIterations = .max
        #expect(failure { try format.decrypt(.ramp(16)) }?.code == .limitExceeded)
        #expect(failure { try LegacySearchHash(salt: "", stretchingCount: .max) }?.code == .limitExceeded)
    }
}
