import AtRestCore
import Foundation

/// The public half of an ``AgeIdentity``. Anyone may know it, and encrypt to it.
public struct AgeRecipient: Hashable, Sendable, CustomStringConvertible {
    private static let prefix: String = "age"

    let publicKey: Data

    /// The recipient as text: `age1…`.
    public var description: String { Bech32.encode(publicKey, prefix: Self.prefix) }

    init(publicKey: Data) {
        self.publicKey = publicKey
    }

    /// Reads `age1…`. An error never repeats the text, which could be a secret.
    public init(_ text: String) throws {
        try self.init(text.trimmingCharacters(in: .whitespacesAndNewlines), place: "the recipient")
    }

    private init(_ text: String, place: String) throws {
        guard let publicKey = Bech32.decode(text, prefix: Self.prefix), publicKey.count == 32 else {
            throw AgeKeyText(text).refusal(at: place, wanted: .recipient)
        }
        self.publicKey = publicKey
    }

    /// Reads a file with one recipient a line. `#` comments, blank lines and surrounding spaces are ignored.
    public static func load(from input: ByteInput, limits: Limits = Limits()) throws -> [AgeRecipient] {
        let entries = try TextFile(input.readKeyFile(limits: limits), named: input.name).entries
        guard !entries.isEmpty else { throw AtRestError(.invalidArgument, "\(input.name) holds no recipient") }
        return try entries.map { try AgeRecipient($0.text, place: "line \($0.lineNumber) of \(input.name)") }
    }

    /// The recipients of all the identities in a file, which is read as by ``AgeIdentity/load(from:limits:passphrase:)``.
    /// An identity of an unsupported kind is an error here, so that no one is left out unnoticed.
    public static func load(
        fromIdentities input: ByteInput, limits: Limits = Limits(),
        passphrase: (@Sendable () throws -> Passphrase)? = nil
    ) throws -> [AgeRecipient] {
        try AgeIdentityFile(input, limits: limits).unlocked(passphrase: passphrase).identities().map(\.recipient)
    }

    func wrap(_ fileKey: SecretBytes) throws -> AgeStanza { try X25519Stanza.wrap(fileKey, for: publicKey) }
}
