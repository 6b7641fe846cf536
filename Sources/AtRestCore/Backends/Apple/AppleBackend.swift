#if APPLE
internal import CryptoKit
import Darwin
import Foundation

/// The crypto seam on CryptoKit and CommonCrypto.
package enum AppleBackend: CryptoBackend {
    package typealias Cipher = CryptoKitCipher
    package typealias CBC = CommonCryptoCBC
    package typealias MAC = CryptoKitMAC
    package typealias Hash = CryptoKitHash
    package typealias P256 = CryptoKitP256
    package typealias XWing = CryptoKitXWing

    package static var version: String { "CryptoKit of " + ProcessInfo.processInfo.operatingSystemVersionString }

    package static func fillWithRandomBytes(_ buffer: ByteBuffer) throws {
        buffer.withPointer { if let start = $0 { arc4random_buf(start, buffer.count) } }
    }

    package static func wipe(_ memory: UnsafeMutableRawBufferPointer) {
        if let start = memory.baseAddress { _ = memset_s(start, memory.count, 0, memory.count) }
    }

    package static func constantTimeEquals(_ left: ByteBuffer, _ right: ByteBuffer) -> Bool {
        guard left.count == right.count, !left.isEmpty else { return left.count == right.count }
        return left.withPointer { first in right.withPointer { timingsafe_bcmp(first, $0, left.count) == 0 } }
    }

    package static func pbkdf2(_ hash: HashAlgorithm, secret: SecretBytes, salt: Data, iterations: Int, count: Int)
        throws -> SecretBytes
    {
        try commonCryptoPBKDF2(hash, secret: secret, salt: salt, iterations: iterations, count: count)
    }

    package static func hkdf(_ hash: HashAlgorithm, key: SecretBytes, salt: Data, info: Data, count: Int) throws
        -> SecretBytes
    {
        let extracted = try hmac(hash, key: SecretBytes(salt), message: key.buffer)
        return try hkdfExpand(hash, with: MAC(hash, key: extracted), info: info, count: count)
    }

    package static func scrypt(passphrase: SecretBytes, salt: Data, logN: Int, r: Int, p: Int, count: Int) throws
        -> SecretBytes
    {
        try Scrypt.derive(passphrase: passphrase, salt: salt, logN: logN, r: r, p: p, count: count)
    }

    package static func x25519PublicKey(of privateKey: SecretBytes) throws -> Data {
        try Data(x25519Key(privateKey).publicKey.rawRepresentation)
    }

    package static func x25519(_ privateKey: SecretBytes, peer: Data) throws -> SecretBytes? {
        let key = try x25519Key(privateKey)
        // A point of low order is an error on some systems, and gives zeros on others.
        guard let peer = try? Curve25519.KeyAgreement.PublicKey(rawRepresentation: peer),
            let shared = (try? key.sharedSecretFromKeyAgreement(with: peer)).map(SecretBytes.init(copying:))
        else { return nil }
        return shared == SecretBytes(Data(count: 32)) ? nil : shared
    }

    private static func x25519Key(_ secret: SecretBytes) throws -> Curve25519.KeyAgreement.PrivateKey {
        try attempt("load an X25519 key") {
            try secret.buffer.lend { try Curve25519.KeyAgreement.PrivateKey(rawRepresentation: $0) }
        }
    }

    static func attempt<Result>(_ action: String, _ body: () throws -> Result) throws -> Result {
        do {
            return try body()
        } catch {
            throw AtRestError(.io, "CryptoKit could not \(action)", underlyingError: error)
        }
    }
}

extension ByteBuffer {
    func lend<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
        defer { withExtendedLifetime(self) {} }
        return try body(UnsafeRawBufferPointer(memory))
    }

    /// CryptoKit's results can be slices that do not start at zero, so they are never indexed.
    @discardableResult
    func fill(with bytes: some ContiguousBytes) -> Int {
        bytes.withUnsafeBytes { fill(from: ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(mutating: $0))) }
    }
}

extension SecretBytes {
    init(copying bytes: some ContiguousBytes) {
        self.init(count: bytes.withUnsafeBytes { $0.count }) { $0.fill(with: bytes) }
    }
}
#endif
