import AtRestCore
import AtRestKeys
import Foundation

/// age's stanza for hardware keys: HPKE with P-256, and a short tag that shows whether the hardware is worth asking.
enum P256TagStanza {
    static let type: String = "p256tag"

    private static let info = Data("age-encryption.org/p256tag".utf8)
    private static let kem: [UInt8] = [0, 0x10]

    static func wrap(_ fileKey: SecretBytes, for recipient: P256PublicKey) throws -> AgeStanza {
        let ephemeral = try DeviceKey(generatingOn: SoftwareKeys(), for: .agreement)
        let share = ephemeral.publicKey.x963
        let hpke = try schedule(ephemeral.sharedSecret(with: recipient), share: share, recipient: recipient)
        return AgeStanza(
            type: type, arguments: [try tag(share: share, recipient: recipient), share].map(\.unpaddedBase64),
            body: try hpke.seal(fileKey))
    }

    /// Returns nil for a stanza of another type, or someone else's.
    static func unwrap(_ stanza: AgeStanza, with key: DeviceKey) throws -> SecretBytes? {
        guard stanza.type == type else { return nil }
        let arguments = stanza.arguments.map { Data(unpaddedBase64: $0) ?? Data() }
        guard arguments.map(\.count) == [4, 65], stanza.hasFileKeySizedBody else {
            throw AgeHeader.malformed("a p256tag stanza has the wrong shape")
        }
        guard try arguments[0] == tag(share: arguments[1], recipient: key.publicKey) else { return nil }
        guard let share = try? P256PublicKey(x963: arguments[1]) else {
            throw AgeHeader.malformed("a p256tag stanza has a point that is not on the curve")
        }
        return try schedule(key.sharedSecret(with: share), share: share.x963, recipient: key.publicKey).open(
            stanza.body)
    }

    private static func tag(share: Data, recipient: P256PublicKey) throws -> Data {
        let message = try share + Crypto.sha256(recipient.compressed).prefix(4)
        let mac = try message.withBuffer { try Crypto.hmac(.sha256, key: SecretBytes(info), message: $0) }
        return mac.insecureExport().prefix(4)
    }

    private static func schedule(_ agreed: SecretBytes, share: Data, recipient: P256PublicKey) throws -> HPKE {
        let shared = try HPKE.sharedSecret(kem: kem, agreed: agreed, context: share + recipient.x963)
        return try HPKE(kem: kem, shared: shared, info: info)
    }
}
