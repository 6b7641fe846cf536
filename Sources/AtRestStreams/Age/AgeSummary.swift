import AtRestCore

/// What an age file says about itself. Without a key, none of it is authenticated.
public struct AgeSummary: Hashable, Sendable {
    /// Whether the file is in the text form.
    public let isArmored: Bool
    /// The kind of each recipient, such as `X25519` or `scrypt`.
    public let recipientTypes: [String]
    /// For a passphrase file, the base-2 logarithm of scrypt's cost.
    public let scryptWorkFactor: Int?
    /// The length that the file's size implies. Nil for armor and pipes.
    public let plaintextLength: Int64?

    package init(of input: LookaheadStream, fileSize: Int64? = nil, limits: Limits) throws {
        isArmored = try AgeFormat.isArmored(input)
        let binary = isArmored ? LookaheadStream(ArmorReader(input)) : input
        let stanzas = try AgeHeader(from: binary, limits: limits).stanzas
        recipientTypes = stanzas.map(\.type)
        if let stanza = stanzas.first(where: { $0.type == ScryptStanza.type }) {
            scryptWorkFactor = try ScryptStanza(stanza).workFactor
        } else {
            scryptWorkFactor = nil
        }
        if let fileSize, !isArmored {
            let sealedSize = fileSize - binary.position - Int64(AgeFormat.nonceSize)
            plaintextLength = AgeFormat.layout.plaintextLength(sealedSize: sealedSize)
        } else {
            plaintextLength = nil
        }
    }
}
