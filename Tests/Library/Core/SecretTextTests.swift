import AtRest
import Foundation
import Testing

@Suite struct SecretTextTests {
    @Test(arguments: ["%@", "%@\n", "%@\r\n", "%@\r", "%@\n\n\n", "%@\r\n \t\r\n", "\u{FEFF}%@\r\n"])
    func passphraseFilesAsPeopleSaveThem(template: String) throws {
        for text in ["horse", " two  words ", "# not a comment", "tab\t", "пароль\u{2028}合言葉"] {
            let file = template.replacingOccurrences(of: "%@", with: text).data
            #expect(try Passphrase.load(from: .data(file)) == Passphrase(text))
        }
    }

    static let unusable: [(Data, String)] = [
        ("".data, "empty"), ("\r\n".data, "empty"), ("\u{FEFF}\n".data, "empty"), ("hunter\nsecond".data, "line 2"),
        ("\nhunter".data, "line 2"), ("hunter\r\n\r\nx".data, "line 3"), (Data([0x68, 0xE9]), "saved as UTF-8"),
        (Data([0xFF, 0xFE, 0x68, 0]), "saved as UTF-8"), (Data([0x68, 0, 0x75, 0]), "saved as UTF-8"),
    ]

    @Test(arguments: unusable)
    func unusablePassphraseFiles(file: Data, cause: String) throws {
        let error = try #require(failure { try Passphrase.load(from: .data(file)) })
        #expect(error.code == .invalidArgument)
        #expect(error.description.contains(cause))
        #expect(!error.description.contains("hunter"))
    }

    @Test func hexKeys() throws {
        let key = SecretBytes([0x00, 0xAB, 0x0A])
        for text in ["00ab0a", "00AB0A\r\n", "\u{FEFF}# key\n\n  00Ab0a\t# mine\n"] {
            #expect(try SecretBytes.loadHex(from: .data(text.data)) == key)
        }
        for text in ["", "00ab0", "00ab\n0a", "00ag0a", "００"] {
            #expect(failure { try SecretBytes.loadHex(from: .data(text.data)) }?.code == .invalidArgument)
        }
    }

    @Test func theSizeLimitStopsAnEndlessFileAndCanBeRaised() throws {
        #expect(failure { try Passphrase.load(from: .file(atPath: "/dev/zero")) }?.code == .limitExceeded)
        let large = Data(repeating: 0x61, count: (1 << 20) + 1)
        #expect(failure { try Passphrase.load(from: .data(large)) }?.code == .limitExceeded)
        var limits = Limits()
        limits.keyFileBytes = .max
        #expect(try Passphrase.load(from: .data(large), limits: limits).bytes.count == large.count)
    }

    @Test func secretsAreNeitherPrintedNorReflected() throws {
        let secret = Data(repeating: 0x42, count: 32)
        let values: [Any] = [
            SecretBytes(secret), try Passphrase("BBBBBBBB"), try AgeIdentity(privateKey: SecretBytes(secret)),
            try TinkKeyset.load(from: .data(keysetJSON(material: secret))),
        ]
        for value in values {
            var text = "\(value) \(String(reflecting: value))"
            dump(value, to: &text)
            for form in ["BBBB", String(repeating: "42", count: 9), "QkJC", "GFPYYSJZ", "- 66\n        - 66"] {
                #expect(!text.contains(form))
            }
        }
    }

    @Test func secretsCompareByContent() {
        #expect(SecretBytes([1, 2]) == SecretBytes([1, 2]))
        #expect(SecretBytes([1, 2]) != SecretBytes([1, 3]))
        #expect(SecretBytes([1, 2]) != SecretBytes([1, 2, 0]))
    }
}
