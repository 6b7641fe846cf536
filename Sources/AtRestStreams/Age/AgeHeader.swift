import AtRestCore
import Foundation

/// The file key, wrapped for one recipient.
struct AgeStanza {
    let type: String
    let arguments: [String]
    let body: Data
}

/// The text at the start of an age file.
struct AgeHeader {
    static let magic: String = "age-encryption.org/"
    private static let versionLine: String = magic + "v1"
    private static let bodyLineLength: Int = 64

    let stanzas: [AgeStanza]
    /// The bytes that the MAC covers, exactly as they are in the file.
    private let covered: Data
    private let mac: Data

    var bytes: Data { covered + Data(" \(mac.unpaddedBase64)\n".utf8) }

    init(stanzas: [AgeStanza], fileKey: SecretBytes) throws {
        var lines = [Self.versionLine]
        for stanza in stanzas {
            lines.append((["->", stanza.type] + stanza.arguments).joined(separator: " "))
            let body = stanza.body.unpaddedBase64
            // Runs through the end, because a body always closes with a short line, even an empty one.
            for start in stride(from: 0, through: body.count, by: Self.bodyLineLength) {
                lines.append(String(body.dropFirst(start).prefix(Self.bodyLineLength)))
            }
        }
        self.stanzas = stanzas
        covered = Data((lines + ["---"]).joined(separator: "\n").utf8)
        mac = try Self.mac(of: covered, fileKey: fileKey).insecureExport()
    }

    init(from input: LookaheadStream, limits: Limits) throws {
        var lines = HeaderLines(input: input, limit: limits.ageHeaderBytes)
        try Self.checkVersion(lines.next())
        var stanzas: [AgeStanza] = []
        var line = try lines.next()
        while line.hasPrefix("-> ") {
            try Self.checkRecipientCount(stanzas.count + 1, limits: limits)
            stanzas.append(try Self.readStanza(openedBy: line, from: &lines))
            line = try lines.next()
        }
        guard line.hasPrefix("--- "), let mac = Data(unpaddedBase64: line.dropFirst(4)), mac.count == 32 else {
            throw Self.malformed("line \(lines.number) is neither a stanza nor the closing MAC")
        }
        guard !stanzas.isEmpty else { throw Self.malformed("it names no recipient") }
        guard stanzas.count == 1 || !stanzas.contains(where: { $0.type == ScryptStanza.type }) else {
            throw Self.malformed("a passphrase stanza is not the only one")
        }
        self.stanzas = stanzas
        self.mac = mac
        covered = lines.consumed.dropLast(line.utf8.count + 1 - "---".utf8.count)
    }

    func verify(fileKey: SecretBytes) throws {
        guard try Self.mac(of: covered, fileKey: fileKey) == SecretBytes(mac) else {
            throw AtRestError.damage(.altered, "the age header has been changed: its MAC does not match")
        }
    }

    static func malformed(_ cause: String, hint: String? = nil) -> AtRestError {
        AtRestError(.damaged, "the age header is malformed: \(cause)", hint: hint)
    }

    static func checkRecipientCount(_ count: Int, limits: Limits) throws {
        guard count > limits.ageRecipients else { return }
        throw AtRestError.overLimit(
            "the age header is over the limit of \(limits.ageRecipients) recipients", raise: "ageRecipients")
    }

    static func tooLarge(limit: Int) -> AtRestError {
        .overLimit("the age header is over the limit of \(limit) bytes", raise: "ageHeaderBytes")
    }

    private static func checkVersion(_ line: String) throws {
        guard line != versionLine else { return }
        guard line.hasPrefix(magic + "v"), let version = UInt16(line.dropFirst(magic.count + 1)), version != 1 else {
            throw malformed("its first line is not \(versionLine)")
        }
        throw AtRestError(.unsupported, "the age header is of version \(version), and only version 1 is known")
    }

    private static func readStanza(openedBy line: String, from lines: inout HeaderLines) throws -> AgeStanza {
        let words = line.split(separator: " ", omittingEmptySubsequences: false).dropFirst().map(String.init)
        guard let type = words.first, !words.contains("") else {
            throw malformed("line \(lines.number) has an empty argument")
        }
        var body = Data()
        while true {
            let line = try lines.next()
            guard line.utf8.count <= bodyLineLength, let part = Data(unpaddedBase64: line) else {
                throw malformed("line \(lines.number) is not a line of a stanza's base64 body")
            }
            body += part
            if line.utf8.count < bodyLineLength { break }
        }
        return AgeStanza(type: type, arguments: Array(words.dropFirst()), body: body)
    }

    private static func mac(of covered: Data, fileKey: SecretBytes) throws -> SecretBytes {
        let key = try AgeFormat.deriveKey(from: fileKey, salt: Data(), label: "header")
        return try covered.withBuffer { try Crypto.hmac(.sha256, key: key, message: $0) }
    }
}

/// Hands out lines of printable ASCII, and keeps their bytes for the MAC.
private struct HeaderLines {
    let input: LookaheadStream
    let limit: Int
    var consumed = Data()
    var number: Int = 0

    mutating func next() throws -> String {
        let room = max(0, limit - consumed.count)
        let line = Data(try input.peekLine(limit: room))
        number += 1
        guard line.dropLast().allSatisfy({ (0x20...0x7E).contains($0) }) else {
            let hint = "its line ends were changed, as in a text-mode transfer; copy it as binary, or use armor"
            throw AgeHeader.malformed(
                "line \(number) has a byte that is not printable ASCII",
                hint: line.suffix(2) == Data([13, 10]) ? hint : nil)
        }
        guard line.last == 0x0A else {
            if line.count == room { throw AgeHeader.tooLarge(limit: limit) }
            throw AgeHeader.malformed("the data is cut short in it")
        }
        input.skip(line.count)
        consumed += line
        return String(decoding: line.dropLast(), as: UTF8.self)
    }
}

extension Data {
    var unpaddedBase64: String { String(base64EncodedString().prefix { $0 != "=" }) }

    /// Accepts only the one canonical spelling, so that no changed header decodes to the same thing.
    init?(unpaddedBase64 text: some StringProtocol) {
        let padded = text + String(repeating: "=", count: -text.utf8.count & 3)
        guard let data = Data(base64Encoded: padded), data.unpaddedBase64 == text else { return nil }
        self = data
    }
}
