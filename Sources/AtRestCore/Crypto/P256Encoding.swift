import Foundation

/// The DER around a P-256 key, which is always the same.
package enum P256Encoding {
    private static let algorithm: String = "301306072a8648ce3d020106082a8648ce3d030107"

    /// SubjectPublicKeyInfo, for a point in either form.
    package static func publicKeyInfo(_ point: Data) -> Data {
        let sequenceHeader = Data([0x30, UInt8(truncatingIfNeeded: 24 + point.count)])
        let bitStringHeader = Data([3, UInt8(truncatingIfNeeded: point.count + 1), 0])
        return sequenceHeader + bytes(algorithm) + bitStringHeader + point
    }

    /// PKCS #8.
    package static func privateKeyInfo(_ scalar: SecretBytes, point: Data) -> SecretBytes {
        SecretBytes(joining: [
            SecretBytes(bytes("308187020100" + algorithm + "046d306b0201010420")), scalar,
            SecretBytes(bytes("a144034200") + point),
        ])
    }

    private static func bytes(_ hex: String) -> Data { Data(hexDigits: hex) ?? Data() }
}
