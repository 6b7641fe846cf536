import AtRestCore
import Foundation

/// Two keys on one piece of hardware. What they agree on is a secret that only it can work out.
package struct KeyPair {
    private static let pointSize: Int = 65
    /// A point, and the length of a handle.
    private static let headerSize: Int = pointSize + 4

    private let keys: [(handle: SecretBytes, publicKey: P256PublicKey)]

    package init(generatingOn device: any KeyDevice) throws {
        try Self.requireHardware(device)
        keys = [try device.generate(for: .agreement), try device.generate(for: .agreement)]
    }

    private init(keys: [(SecretBytes, P256PublicKey)]) {
        self.keys = keys
    }

    /// For each key: its point, the length of its handle in four bytes, and the handle.
    package var encoded: Data {
        var data = Data()
        for key in keys {
            data += key.publicKey.x963
            data += Data(count: 4) { $0.setBigEndian32(UInt32(key.handle.count), at: 0) }
            data += key.handle.insecureExport()
        }
        return data
    }

    /// Nil when it is malformed, or has a point that is not on the curve.
    package static func take(from data: Data) -> (pair: KeyPair, rest: Data)? {
        var rest = data
        var keys = [(SecretBytes, P256PublicKey)]()
        for _ in 0..<2 {
            guard rest.count >= headerSize, let publicKey = try? P256PublicKey(x963: rest.prefix(pointSize)) else {
                return nil
            }
            let handleSize = rest.withBuffer { $0.bigEndian32(at: pointSize) }
            rest = rest.dropFirst(headerSize)
            guard handleSize <= rest.count else { return nil }
            keys.append((SecretBytes(rest.prefix(Int(handleSize))), publicKey))
            rest = rest.dropFirst(Int(handleSize))
        }
        return (KeyPair(keys: keys), rest)
    }

    /// Both directions must give the same. With only one, whoever planted a public key of their own would know the result.
    package func secret(on device: any KeyDevice) throws -> SecretBytes {
        try Self.requireHardware(device)
        let device = (device as? any PromptingDevice)?.sharingOnePrompt() ?? device
        let secret = try device.sharedSecret(of: keys[0].handle, with: keys[1].publicKey)
        guard try device.sharedSecret(of: keys[1].handle, with: keys[0].publicKey) == secret else {
            throw AtRestError(
                .damaged, "the two keys in the \(device.kind) do not agree: a public key has been replaced")
        }
        return secret
    }

    private static func requireHardware(_ device: any KeyDevice) throws {
        guard !device.isHardware else { return }
        throw AtRestError(.invalidArgument, "a \(device.kind) key would lie beside what it seals, and protect nothing")
    }
}
