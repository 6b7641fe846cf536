import Foundation

/// A secret that shows by its first bytes. To add one, add a line to ``all``.
struct Pattern: Sendable {
    /// Gets where the prefix starts and ends. Returns where the secret ends, or nil when it is none.
    typealias End = @Sendable (Text, _ start: Int, _ body: Int) -> Int?

    let rule: AuditRule
    /// At least three bytes.
    let prefix: [UInt8]
    let end: End

    static let all: [Pattern] = [
        [Pattern(.jwt, "eyJ", jwtEnd), Pattern(.privateKey, "-----BEGIN ", pemEnd)],
        [Pattern(.tinkKeyset, "google.crypto.tink.", tinkEnd)],
        tokens("AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", of: .upper + .digits, 58...58, rule: .ageIdentity),
        tokens("AKIA ASIA", of: .upper + .digits, 16...16),
        tokens("AIza", of: .base64URL, 35...35),
        tokens("ya29. GOCSPX-", of: .base64URL + ByteSet("."), 24...2048),
        tokens("ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_", of: .alphanumerics, 30...255),
        tokens("github_pat_ glpat- pypi-AgE", of: .base64URL, 20...512),
        tokens("xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", of: .base64URL, 10...255),
        tokens("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", of: .alphanumerics, 16...255),
        tokens("sk-ant- sk-proj-", of: .base64URL, 20...255),
        tokens("sk-", of: .alphanumerics, 32...64),
        tokens("SG.", of: .base64URL + ByteSet("."), 60...80),
        tokens("shpat_ shpss_ dop_v1_", of: .hex, 32...64),
        tokens("sq0atp- sq0csp-", of: .base64URL, 22...64),
        [Pattern(.token, "Bearer ", bearerEnd)],
    ].flatMap { $0 }

    private init(_ rule: AuditRule, _ prefix: String, _ end: @escaping End) {
        self.rule = rule
        self.prefix = Array(prefix.utf8)
        self.end = end
    }

    private static func tokens(
        _ prefixes: String, of alphabet: ByteSet, _ lengths: ClosedRange<Int>, rule: AuditRule = .serviceToken
    ) -> [Pattern] {
        prefixes.split(separator: " ").map { prefix in
            Pattern(rule, String(prefix)) { text, start, body in
                let end = text.bytes.end(of: alphabet, from: body, limit: lengths.upperBound)
                guard end - body >= lengths.lowerBound else { return nil }
                let before = text.bytes.byte(at: start - 1)
                let after = text.bytes.byte(at: end)
                // Long base64 has every short prefix in it somewhere.
                let standsAlone =
                    !(.alphanumerics + ByteSet("+")).contains(before)
                    && !(alphabet + .alphanumerics + ByteSet("+")).contains(after)
                    && !(before == UInt8(ascii: "/") && after == UInt8(ascii: "/"))
                let token = text.bytes[body..<end]
                // In a database's page it touches the next column, and must then look like chance to count.
                let mayTouch =
                    text.isFromBinary && text.bytes.count < 4096 && body - start >= 4 && token.contains(anyOf: .digits)
                guard standsAlone || mayTouch else { return nil }
                let isIdentifier =
                    token.consists(of: .letters + ByteSet("_-.")) && token.contains(anyOf: ByteSet("_-."))
                    && !token.contains(anyOf: .upper)
                let isMasked = token.consists(of: ByteSet("xX_-.*"))
                return isIdentifier || isMasked ? nil : end
            }
        }
    }

    /// Its header must decode, and name an algorithm.
    private static let jwtEnd: End = { text, start, _ in
        let header = text.bytes.end(of: .base64URL, from: start, limit: 2048)
        guard text.bytes.has(".", at: header) else { return nil }
        let claims = text.bytes.end(of: .base64URL, from: header + 1, limit: 16384)
        guard text.bytes.has(".", at: claims) else { return nil }
        guard let decoded = text.bytes[start..<header].decodedBase64(), decoded.contains("\"alg\"") else { return nil }
        return text.bytes.end(of: .base64URL, from: claims + 1)
    }

    private static let bearerEnd: End = { text, _, body in
        let end = text.bytes.end(of: .base64URL + ByteSet("+/=.~"), from: body)
        guard end - body >= 16, text.bytes[body..<end].looksGenerated else { return nil }
        return TextScanner.pattern(in: text, at: body) == nil ? end : nil
    }

    /// Programs hold the label alone, so a body must follow it.
    private static let pemEnd: End = { text, _, body in
        let label = text.bytes[body..<text.bytes.end(of: .upper + .digits + .blanks, from: body, limit: 40)]
        // A TPM's key file is only a handle.
        guard label.contains("PRIVATE KEY"), !label.contains("ENCRYPTED"), !label.contains("TSS2"),
            !label.contains("ATREST")
        else { return nil }
        let start = text.bytes.end(of: .whitespace + ByteSet("-"), from: body + label.count, limit: 64)
        let end = text.bytes.end(of: .base64 + .whitespace + ByteSet("=\\"), from: start, limit: 8192)
        return text.bytes.end(of: .base64 + ByteSet("\\"), from: start) - start >= 32 ? end : nil
    }

    /// An encrypted keyset names its keys' types too, but with no value after them.
    private static let tinkEnd: End = { text, _, body in
        let end = text.bytes.end(of: .alphanumerics, from: body, limit: 64)
        guard isSecretTinkType(text.bytes[body..<end]) else { return nil }
        guard end < text.bytes.count else { return text.next == 0x12 ? end : nil }
        let objectStart = text.bytes.start(of: !ByteSet("{}"), before: body, limit: 512)
        let objectEnd = text.bytes.end(of: !ByteSet("{}"), from: end, limit: 512)
        let members = text.bytes[objectStart..<objectEnd]
        return members.contains("\"value\"") || members.contains("\"value\\\"") ? end : nil
    }

    static func isSecretTinkType(_ name: ByteBuffer) -> Bool {
        name.has("Key", at: name.count - 3) && !name.contains("PublicKey") && !name.contains("Kms")
    }

    /// PKCS #8, PKCS #1 or SEC 1, as the whole of a value or file.
    static func isPrivateKeyInDER(_ bytes: ByteBuffer) -> Bool {
        guard bytes.count >= 48, bytes[0] == 0x30, bytes[1] <= 0x82 else { return false }
        let start = 2 + max(0, Int(bytes[1]) - 0x80)
        var length = start == 2 ? Int(bytes[1]) : 0
        for index in 2..<start { length = length << 8 | Int(bytes[index]) }
        let openings: [[UInt8]] = [[2, 1, 0, 0x30], [2, 1, 0, 2, 0x81], [2, 1, 0, 2, 0x82], [2, 1, 1, 4]]
        return start + length == bytes.count && openings.contains { bytes.has($0, at: start) }
            && (bytes[start + 3] != 0x30 || bytes[start + 5] == 6)
    }
}
