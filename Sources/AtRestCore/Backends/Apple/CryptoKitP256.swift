#if APPLE
internal import CryptoKit
import Foundation

package enum CryptoKitP256: P256Operations {
    package static func point(decoding bytes: Data) -> Data? {
        guard (bytes.count == 65 && bytes.first == 4) || (bytes.count == 33 && [2, 3].contains(bytes.first)) else {
            return nil
        }
        let key =
            try? bytes.count == 65
            ? P256.KeyAgreement.PublicKey(x963Representation: bytes)
            : P256.KeyAgreement.PublicKey(compressedRepresentation: bytes)
        guard let key else { return nil }
        // Only a point on the curve comes back from its compressed form, so this holds even if CryptoKit does not check.
        guard let again = try? P256.KeyAgreement.PublicKey(compressedRepresentation: key.compressedRepresentation),
            again.x963Representation == key.x963Representation
        else { return nil }
        return Data(again.x963Representation)
    }

    package static func publicKey(of scalar: SecretBytes) -> Data? {
        guard let key = try? agreementKey(scalar) else { return nil }
        return Data(key.publicKey.x963Representation)
    }

    package static func scalar(fromDER der: SecretBytes) -> SecretBytes? {
        guard let key = try? P256.KeyAgreement.PrivateKey(derRepresentation: der.insecureExport()) else { return nil }
        return SecretBytes(copying: key.rawRepresentation)
    }

    package static func agree(_ scalar: SecretBytes, peer: Data) throws -> SecretBytes {
        try AppleBackend.attempt("agree on a key") {
            let key = try agreementKey(scalar)
            let peerKey = try P256.KeyAgreement.PublicKey(x963Representation: peer)
            return SecretBytes(copying: try key.sharedSecretFromKeyAgreement(with: peerKey))
        }
    }

    package static func sign(digest: Data, with scalar: SecretBytes) throws -> Data {
        try AppleBackend.attempt("sign") {
            let key = try scalar.buffer.lend { try P256.Signing.PrivateKey(rawRepresentation: $0) }
            let signature = try key.signature(for: GivenDigest(bytes: digest))
            return Data(signature.derRepresentation)
        }
    }

    package static func verify(_ signature: Data, digest: Data, publicKey: Data) throws -> Bool? {
        let key = try AppleBackend.attempt("load a public key") {
            try P256.Signing.PublicKey(x963Representation: publicKey)
        }
        // Only the one spelling counts, as on Linux.
        guard let parsed = try? P256.Signing.ECDSASignature(derRepresentation: signature),
            parsed.derRepresentation == signature
        else { return nil }
        return key.isValidSignature(parsed, for: GivenDigest(bytes: digest))
    }

    private static func agreementKey(_ scalar: SecretBytes) throws -> P256.KeyAgreement.PrivateKey {
        try scalar.buffer.lend { try P256.KeyAgreement.PrivateKey(rawRepresentation: $0) }
    }
}

/// A SHA-256 digest that was computed earlier. CryptoKit's own type cannot be made from bytes.
struct GivenDigest: Digest {
    static var byteCount: Int { 32 }

    let bytes: Data

    var description: String { "a digest" }

    static func == (left: GivenDigest, right: GivenDigest) -> Bool { left.bytes == right.bytes }
    func hash(into hasher: inout Hasher) { hasher.combine(bytes) }
    func makeIterator() -> Array<UInt8>.Iterator { Array(bytes).makeIterator() }
    func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
        try bytes.withUnsafeBytes(body)
    }
}
#endif
