import AtRestCOpenSSL
import Foundation

public struct SharedSecret: ContiguousBytes {
    let bytes: Bytes

    public func withUnsafeBytes<R>(_ body: (UnsafeRawBufferPointer) throws -> R) rethrows -> R {
        try bytes.all.withUnsafeBytes(body)
    }
}

/// One of libcrypto's keys, of either curve.
final class Key {
    let key: OpaquePointer

    init(_ key: OpaquePointer?) throws {
        guard let key else { throw CryptoKitError.incorrectParameterSize }
        self.key = key
    }

    deinit { EVP_PKEY_free(key) }

    convenience init(der: [UInt8], isPrivate: Bool) throws {
        try self.init(
            der.withUnsafeBufferPointer {
                var start = $0.baseAddress
                return isPrivate ? d2i_AutoPrivateKey(nil, &start, der.count) : d2i_PUBKEY(nil, &start, der.count)
            })
    }

    convenience init(point: [UInt8]) throws {
        let algorithm: [UInt8] = [0x30, 0x13, 6, 7, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 2, 1] + Self.curve
        try self.init(
            der: [0x30, UInt8(24 + point.count)] + algorithm + [3, UInt8(point.count + 1), 0] + point, isPrivate: false)
    }

    convenience init(scalar: [UInt8]) throws {
        guard scalar.count == 32 else { throw CryptoKitError.incorrectKeySize }
        try self.init(der: [0x30, 0x31, 2, 1, 1, 4, 32] + scalar + [0xA0, 10] + Self.curve, isPrivate: true)
        guard with({ EVP_PKEY_private_check($0) }) == 1 else { throw CryptoKitError.incorrectParameterSize }
    }

    private static let curve: [UInt8] = [6, 8, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 3, 1, 7]

    func number(_ name: String) -> [UInt8] {
        var number: OpaquePointer? = nil
        var bytes: [UInt8] = Array(repeating: 0, count: 32)
        defer { BN_free(number) }
        return EVP_PKEY_get_bn_param(key, name, &number) == 1 && BN_bn2binpad(number, &bytes, 32) == 32 ? bytes : []
    }

    func with<Result>(_ body: (OpaquePointer?) -> Result) -> Result {
        let context = EVP_PKEY_CTX_new(key, nil)
        defer { EVP_PKEY_CTX_free(context) }
        return body(context)
    }

    func agree(_ peer: Key) throws -> SharedSecret {
        var bytes = [UInt8](repeating: 0, count: 32)
        var count = 32
        guard
            with({
                EVP_PKEY_derive_init($0) == 1 && EVP_PKEY_derive_set_peer($0, peer.key) == 1
                    && EVP_PKEY_derive($0, &bytes, &count) == 1
            })
        else { throw CryptoKitError.incorrectParameterSize }
        return SharedSecret(bytes: Bytes(bytes))
    }
}

public enum Curve25519 {
    public enum KeyAgreement {
        public struct PublicKey {
            let key: Key
            public let rawRepresentation: Data

            public init<D: ContiguousBytes>(rawRepresentation: D) throws {
                let bytes = Bytes(rawRepresentation).all
                key = try Key(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nil, bytes, bytes.count))
                self.rawRepresentation = slice(bytes)
            }
        }

        public struct PrivateKey {
            private let key: Key
            public let publicKey: PublicKey

            public init<D: ContiguousBytes>(rawRepresentation: D) throws {
                var bytes = Bytes(rawRepresentation).all
                var count = 32
                key = try Key(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nil, bytes, bytes.count))
                EVP_PKEY_get_raw_public_key(key.key, &bytes, &count)
                publicKey = try PublicKey(rawRepresentation: bytes)
            }

            public func sharedSecretFromKeyAgreement(with peer: PublicKey) throws -> SharedSecret {
                try key.agree(peer.key)
            }
        }
    }
}

/// `Usage` keeps the keys for agreement and for signing apart, as CryptoKit's separate types do.
public struct StandInPublicKey<Usage> {
    let key: Key

    public var x963Representation: Data { slice([4] + key.number("qx") + key.number("qy")) }
    public var compressedRepresentation: Data { slice([2 | key.number("qy")[31] & 1] + key.number("qx")) }

    public init<D: ContiguousBytes>(x963Representation bytes: D) throws { try self.init(Bytes(bytes).all, size: 65) }
    public init<D: ContiguousBytes>(compressedRepresentation bytes: D) throws {
        try self.init(Bytes(bytes).all, size: 33)
    }

    private init(_ point: [UInt8], size: Int) throws {
        guard point.count == size else { throw CryptoKitError.incorrectKeySize }
        key = try Key(point: point)
    }
}

public struct StandInPrivateKey<Usage> {
    let key: Key
    public let publicKey: StandInPublicKey<Usage>

    public var rawRepresentation: Data { slice(key.number("priv")) }

    public init<D: ContiguousBytes>(rawRepresentation: D) throws {
        key = try Key(scalar: Bytes(rawRepresentation).all)
        publicKey = try StandInPublicKey(x963Representation: [4] + key.number("qx") + key.number("qy"))
    }

    public init<D: RandomAccessCollection>(derRepresentation: D) throws where D.Element == UInt8 {
        var name = [CChar](repeating: 0, count: 64)
        let parsed = try Key(der: Array(derRepresentation), isPrivate: true)
        guard EVP_PKEY_get_group_name(parsed.key, &name, 64, nil) == 1, OBJ_sn2nid(name) == NID_X9_62_prime256v1 else {
            throw CryptoKitError.incorrectParameterSize
        }
        try self.init(rawRepresentation: parsed.number("priv"))
    }
}

public enum P256 {
    public enum KeyAgreement {
        public typealias PublicKey = StandInPublicKey<KeyAgreement>
        public typealias PrivateKey = StandInPrivateKey<KeyAgreement>
    }

    public enum Signing {
        public typealias PublicKey = StandInPublicKey<Signing>
        public typealias PrivateKey = StandInPrivateKey<Signing>

        public struct ECDSASignature {
            public let derRepresentation: Data

            /// Lenient about what follows the signature, as a parser may be.
            public init<D: DataProtocol>(derRepresentation: D) throws {
                let bytes = array(derRepresentation)
                let parsed = bytes.withUnsafeBufferPointer {
                    var start = $0.baseAddress
                    return d2i_ECDSA_SIG(nil, &start, bytes.count)
                }
                guard let parsed else { throw CryptoKitError.incorrectParameterSize }
                defer { ECDSA_SIG_free(parsed) }
                self.derRepresentation = slice(bytes.prefix(Int(i2d_ECDSA_SIG(parsed, nil))))
            }
        }
    }
}

extension StandInPrivateKey<P256.KeyAgreement> {
    public func sharedSecretFromKeyAgreement(with peer: P256.KeyAgreement.PublicKey) throws -> SharedSecret {
        try key.agree(peer.key)
    }
}

extension StandInPrivateKey<P256.Signing> {
    public func signature<D: Digest>(for digest: D) throws -> P256.Signing.ECDSASignature {
        var bytes = [UInt8](repeating: 0, count: 80)
        var count = 80
        _ = key.with { EVP_PKEY_sign_init($0) + EVP_PKEY_sign($0, &bytes, &count, Bytes(digest).all, D.byteCount) }
        return try P256.Signing.ECDSASignature(derRepresentation: bytes.prefix(count))
    }
}

extension StandInPublicKey<P256.Signing> {
    public func isValidSignature<D: Digest>(_ signature: P256.Signing.ECDSASignature, for digest: D) -> Bool {
        let bytes = Array(signature.derRepresentation)
        return key.with {
            EVP_PKEY_verify_init($0) == 1
                && EVP_PKEY_verify($0, bytes, bytes.count, Bytes(digest).all, D.byteCount) == 1
        }
    }
}
