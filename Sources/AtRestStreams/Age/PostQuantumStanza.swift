import AtRestCore
import Foundation

/// age's post-quantum stanza: HPKE with X-Wing.
enum PostQuantumStanza {
    static let type: String = "mlkem768x25519"
    static let publicKeySize: Int = 1216

    private static let shareSize: Int = 1120
    private static let info = Data("age-encryption.org/mlkem768x25519".utf8)
    private static let kem: [UInt8] = [0x64, 0x7A]

    static var requirement: String { "post-quantum keys need \(Crypto.XWing.requirement)" }

    static func requireSupport() throws {
        guard !Crypto.XWing.isAvailable else { return }
        throw AtRestError(.unsupported, "\(requirement), and this is \(Crypto.version)")
    }

    static func wrap(_ fileKey: SecretBytes, for recipient: Data) throws -> AgeStanza {
        try requireSupport()
        guard try !endsInWeakPoint(recipient), let made = try Crypto.XWing.encapsulate(for: recipient) else {
            throw AtRestError(.invalidArgument, "a post-quantum recipient is not a valid key")
        }
        let body = try HPKE(kem: kem, shared: made.secret, info: info).seal(fileKey)
        return AgeStanza(type: type, arguments: [made.share.unpaddedBase64], body: body)
    }

    /// Returns nil for a stanza of another type, or someone else's.
    static func unwrap(_ stanza: AgeStanza, seed: SecretBytes) throws -> SecretBytes? {
        guard stanza.type == type else { return nil }
        guard stanza.arguments.count == 1, let share = Data(unpaddedBase64: stanza.arguments[0]),
            share.count == shareSize,
            stanza.hasFileKeySizedBody
        else { throw AgeHeader.malformed("an \(type) stanza has the wrong shape") }
        guard try !endsInWeakPoint(share) else {
            throw AgeHeader.malformed("an \(type) stanza has a point of low order")
        }
        return try HPKE(kem: kem, shared: Crypto.XWing.decapsulate(share, with: seed), info: info).open(stanza.body)
    }

    /// Keys and shares end with an X25519 point. One of low order agrees on zero with any key, which X-Wing itself allows.
    private static func endsInWeakPoint(_ bytes: Data) throws -> Bool {
        try Crypto.x25519(.random(), peer: Data(bytes.suffix(32))) == nil
    }
}
