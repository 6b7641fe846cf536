import AtRestCore
import Foundation

/// age v1 (c2sp.org/age): from keys to a header and a segment scheme, and back.
enum AgeFormat {
    static let fileKeySize: Int = 16
    static let nonceSize: Int = 16
    static let layout = SegmentLayout(
        capacity: 64 << 10, firstShortfall: 0, allowsEmptyLast: false, segmentLimit: .max)

    static func begin(limits: Limits, wrap: (SecretBytes) throws -> [AgeStanza]) throws -> (Data, SegmentScheme) {
        let fileKey = try SecretBytes.random(count: fileKeySize)
        let header = try AgeHeader(stanzas: wrap(fileKey), fileKey: fileKey).bytes
        // Never write what the same limits would refuse to read.
        guard header.count <= limits.ageHeaderBytes else { throw AgeHeader.tooLarge(limit: limits.ageHeaderBytes) }
        let nonce = try Crypto.randomData(count: nonceSize)
        return (header + nonce, try scheme(fileKey: fileKey, nonce: nonce))
    }

    /// Leaves `input`, which is not armored, at the first segment.
    static func open(_ input: LookaheadStream, limits: Limits, unwrap: ([AgeStanza]) throws -> SecretBytes) throws
        -> SegmentScheme
    {
        let header = try AgeHeader(from: input, limits: limits)
        let nonce = Data(try input.peek(nonceSize))
        guard nonce.count == nonceSize else { throw AgeHeader.malformed("the data is cut short right after it") }
        input.skip(nonceSize)
        let fileKey = try unwrap(header.stanzas)
        try header.verify(fileKey: fileKey)
        return try scheme(fileKey: fileKey, nonce: nonce)
    }

    /// Tells the armored form from the binary one, and refuses anything else.
    static func isArmored(_ input: LookaheadStream) throws -> Bool {
        let start = Data(try input.peek(1024))
        guard !start.isEmpty else { throw AgeHeader.malformed("the data is empty") }
        let magic = Data(AgeHeader.magic.utf8)
        if start.starts(with: magic) || magic.starts(with: start) { return false }
        // Generous, so that the armor reader can say what is wrong with a near miss.
        if start.range(of: Data("-----".utf8)) != nil || start.allSatisfy(AgeArmor.isSpace) { return true }
        throw AtRestError(
            .damaged, "the data does not start with an age header, so it is damaged or in another format",
            hint: "a Tink file needs its keyset, and armor must be saved as UTF-8")
    }

    static func deriveKey(from secret: SecretBytes, salt: Data, label: String) throws -> SecretBytes {
        try Crypto.hkdf(.sha256, key: secret, salt: salt, info: Data(label.utf8), count: 32)
    }

    private static func scheme(fileKey: SecretBytes, nonce: Data) throws -> SegmentScheme {
        let key = try deriveKey(from: fileKey, salt: nonce, label: "payload")
        return SegmentScheme(layout: layout, algorithm: .chaCha20Poly1305, key: key, noncePrefix: [0, 0, 0])
    }
}

extension AgeStanza {
    private static var zeroNonce: ByteBuffer { ByteBuffer(copying: Data(count: AEADAlgorithm.nonceSize)) }

    /// A fixed nonce is sound here, because each wrapping key comes from fresh randomness and is used once.
    init(type: String, arguments: [String], wrapping fileKey: SecretBytes, under key: SecretBytes) throws {
        let body = try Crypto.Cipher(.chaCha20Poly1305, key: key).seal(fileKey.buffer, nonce: Self.zeroNonce)
        self.init(type: type, arguments: arguments, body: body)
    }

    var hasFileKeySizedBody: Bool { body.count == AgeFormat.fileKeySize + AEADAlgorithm.tagSize }

    /// The file key, or nil when the stanza is someone else's. The body's size has been checked.
    func unwrap(under key: SecretBytes) throws -> SecretBytes? {
        try Crypto.Cipher(.chaCha20Poly1305, key: key).open(body, nonce: Self.zeroNonce)
    }
}
