import AtRest
import Foundation
import Testing

@Suite(.needsTestData) struct PrimitiveTests {
    struct Vectors: Decodable {
        struct AEAD: Decodable { let key, nonce, aad, plaintext, ciphertext, tag: String }
        struct HMAC: Decodable { let hash, key, message, mac: String }
        struct HKDF: Decodable { let hash, ikm, salt, info, output: String }
        struct X25519: Decodable { let `private`, peerPublic, shared: String }
        struct Scrypt: Decodable {
            let password, salt, output: String
            let n, r, p: Int
        }

        struct CBC: Decodable { let key, iv, plaintext, ciphertext: String }
        struct PBKDF2: Decodable {
            let hash, password, salt, output: String
            let iterations: Int
        }

        let aesCbc: [CBC]
        let pbkdf2: [PBKDF2]
        let aesGcm: [AEAD]
        let chacha20Poly1305: [AEAD]
        let hmac: [HMAC]
        let hkdf: [HKDF]
        let scrypt: [Scrypt]
        let x25519: [X25519]
    }

    let vectors: Vectors
    let hashes: [String: HashAlgorithm] = ["SHA1": .sha1, "SHA256": .sha256, "SHA512": .sha512]

    init() throws { vectors = try TestData.decode("vectors/primitives.json") }

    @Test(arguments: [AEADAlgorithm.aesGCM, .chaCha20Poly1305])
    func aead(_ algorithm: AEADAlgorithm) throws {
        for vector in algorithm == .aesGCM ? vectors.aesGcm : vectors.chacha20Poly1305 {
            let cipher = try Crypto.Cipher(algorithm, key: SecretBytes(hex(vector.key)))
            let nonce = ByteBuffer(copying: try hex(vector.nonce))
            let aad = ByteBuffer(copying: try hex(vector.aad))
            let plaintext = ByteBuffer(copying: try hex(vector.plaintext))
            let sealed = ByteBuffer(count: plaintext.count + 16)
            let opened = ByteBuffer(count: plaintext.count)
            try cipher.seal(plaintext, nonce: nonce, authenticating: aad, into: sealed)
            #expect(Data(sealed).hexDigits == vector.ciphertext + vector.tag)
            #expect(try cipher.open(sealed, nonce: nonce, authenticating: aad, into: opened))
            #expect(Data(opened).hexDigits == vector.plaintext)

            sealed[sealed.count - 1] ^= 1
            #expect(try !cipher.open(sealed, nonce: nonce, authenticating: aad, into: opened))
            #expect(Data(opened) == Data(count: opened.count))
        }
    }

    @Test func cbc() throws {
        for vector in vectors.aesCbc {
            let cipher = try Crypto.CBC(key: SecretBytes(hex(vector.key)))
            let iv = ByteBuffer(copying: try hex(vector.iv))
            let plaintext = ByteBuffer(copying: try hex(vector.plaintext))
            let encrypted = ByteBuffer(count: plaintext.count)
            let decrypted = ByteBuffer(count: plaintext.count)
            try cipher.encrypt(plaintext, iv: iv, into: encrypted)
            try cipher.decrypt(encrypted, iv: iv, into: decrypted)
            #expect(Data(encrypted).hexDigits == vector.ciphertext)
            #expect(Data(decrypted).hexDigits == vector.plaintext)
        }
    }

    @Test func pbkdf2() throws {
        for vector in vectors.pbkdf2 {
            let key = try Crypto.pbkdf2(
                #require(hashes[vector.hash]), secret: SecretBytes(hex(vector.password)), salt: hex(vector.salt),
                iterations: vector.iterations, count: vector.output.count / 2)
            #expect(key.insecureExport().hexDigits == vector.output)
        }
    }

    @Test func hmac() throws {
        for vector in vectors.hmac {
            let mac = try Crypto.hmac(
                #require(hashes[vector.hash]), key: SecretBytes(hex(vector.key)),
                message: ByteBuffer(copying: hex(vector.message)))
            #expect(mac.insecureExport().hexDigits == vector.mac)
        }
    }

    @Test func hkdf() throws {
        for vector in vectors.hkdf {
            let key = try Crypto.hkdf(
                #require(hashes[vector.hash]), key: SecretBytes(hex(vector.ikm)), salt: hex(vector.salt),
                info: hex(vector.info), count: vector.output.count / 2)
            #expect(key.insecureExport().hexDigits == vector.output)
        }
    }

    @Test func scrypt() throws {
        for vector in vectors.scrypt {
            let key = try Crypto.scrypt(
                passphrase: SecretBytes(hex(vector.password)), salt: hex(vector.salt),
                logN: vector.n.trailingZeroBitCount, r: vector.r, p: vector.p, count: vector.output.count / 2)
            #expect(key.insecureExport().hexDigits == vector.output)
        }
    }

    #if !APPLE
    @Test func ourScryptAgreesWithLibcrypto() throws {
        for (logN, r, p) in [(1, 1, 1), (4, 8, 1), (6, 3, 2), (9, 2, 3)] {
            let passphrase = SecretBytes(Data.ramp(logN - 1))
            let salt = Data.ramp(r - 1)
            #expect(
                try Scrypt.derive(passphrase: passphrase, salt: salt, logN: logN, r: r, p: p, count: 70)
                    == Crypto.scrypt(passphrase: passphrase, salt: salt, logN: logN, r: r, p: p, count: 70))
        }
    }

    #endif

    @Test func x25519() throws {
        for vector in vectors.x25519 {
            let shared = try Crypto.x25519(SecretBytes(hex(vector.private)), peer: hex(vector.peerPublic))
            #expect(shared?.insecureExport().hexDigits == vector.shared)
        }
    }
}
