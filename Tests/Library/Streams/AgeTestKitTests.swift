import AtRest
import Foundation
import Testing

@Suite(.needsTestData, .needsProcesses) struct AgeTestKitTests {
    static func names() throws -> [String] {
        try FileManager.default.contentsOfDirectory(atPath: TestData.url("vectors/age").path).sorted()
            .filter { $0 != "SOURCE.md" }
    }

    struct Case {
        var fields: [String: [String]] = [:]
        var file: Data

        init(_ name: String) throws {
            let data = try TestData.read("vectors/age/" + name)
            let gap = try #require(data.range(of: "\n\n".data))
            for line in String(decoding: data[..<gap.lowerBound], as: UTF8.self).split(separator: "\n") {
                let parts = line.components(separatedBy: ": ")
                fields[parts[0], default: []].append(parts.dropFirst().joined(separator: ": "))
            }
            file = data[gap.upperBound...]
            if fields["compressed"] != nil {
                file = try python(
                    "import sys,zlib;sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))", input: file)
            }
        }

        var identities: [String] {
            (fields["identity"] ?? []).filter { AgeIdentity.supportsPostQuantum || !$0.hasPrefix("AGE-SECRET-KEY-PQ-") }
        }
        var needsMLKEM: Bool { identities.isEmpty && fields["identity"] != nil }
    }

    static func runnable() throws -> [String] {
        try names().filter { try !$0.contains("hybrid") || !Case($0).needsMLKEM }
    }

    func outcome(_ error: AtRestError?) -> String {
        guard let error else { return "success" }
        if error.code == .wrongKey || error.code == .keyMissing { return "no match" }
        guard [.damaged, .unsupported, .limitExceeded].contains(error.code) else { return error.message }
        let classes = [
            ("age armor", "armor failure"), ("MAC does not match", "HMAC failure"), ("age header", "header failure"),
            ("segment", "payload failure"),
        ]
        return classes.first { error.message.contains($0.0) }?.1 ?? error.message
    }

    @Test func onlyMLKEMCasesAreLeftOut() throws {
        #expect(try Self.names().count == 143)
        #expect(try Self.runnable().count >= (AgeIdentity.supportsPostQuantum ? 143 : 124))
    }

    @Test(arguments: try runnable())
    func expectedResult(name: String) throws {
        let vector = try Case(name)
        let known = ["expect", "payload", "identity", "passphrase", "armored", "compressed", "file key", "comment"]
        try #require(vector.fields.keys.allSatisfy(known.contains))
        let decryptor = Decryptor(
            identities: try vector.identities.map(AgeIdentity.init),
            passphrase: try vector.fields["passphrase"]?.first.map(Passphrase.init))

        let (bytes, error) = released { try decryptor.decrypt(.data(vector.file), to: $0) }
        #expect([outcome(error)] == vector.fields["expect"])
        if let digest = vector.fields["payload"]?.first {
            let script = "import sys,hashlib;print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest(),end='')"
            #expect(try python(script, input: bytes) == digest.data)
        }

        guard vector.fields["armored"] == nil else { return }
        let seeking = failure {
            let whole = try decryptor.reader(for: .data(vector.file)).read(at: 0, count: .max)
            #expect(whole == bytes)
        }
        #expect([outcome(seeking)] == vector.fields["expect"])
    }
}
