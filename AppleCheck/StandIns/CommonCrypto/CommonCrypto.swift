// A stand-in on libcrypto. Declarations: CommonCryptor.h and CommonKeyDerivation.h. As there, the constants are Int.
import AtRestCOpenSSL

public typealias CCCryptorStatus = Int32
public typealias CCOperation = UInt32
public typealias CCAlgorithm = UInt32
public typealias CCOptions = UInt32
public typealias CCPBKDFAlgorithm = UInt32
public typealias CCPseudoRandomAlgorithm = UInt32

public let kCCEncrypt: Int = 0
public let kCCDecrypt: Int = 1
public let kCCAlgorithmAES: Int = 0
public let kCCBlockSizeAES128: Int = 16
public let kCCPBKDF2: Int = 2
public let kCCOptionPKCS7Padding: Int = 1
public let kCCOptionECBMode: Int = 2
public let kCCPRFHmacAlgSHA1: Int = 1
public let kCCPRFHmacAlgSHA256: Int = 3
public let kCCPRFHmacAlgSHA512: Int = 5
public let kCCSuccess: Int = 0
public let kCCParamError: Int = -4300
public let kCCBufferTooSmall: Int = -4301
public let kCCAlignmentError: Int = -4303

/// Like the real one, it never reports bad padding: it looks at the last byte only.
public func CCCrypt(
    _ op: CCOperation, _ alg: CCAlgorithm, _ options: CCOptions, _ key: UnsafeRawPointer?, _ keyLength: Int,
    _ iv: UnsafeRawPointer?,
    _ dataIn: UnsafeRawPointer?, _ dataInLength: Int, _ dataOut: UnsafeMutableRawPointer?, _ dataOutAvailable: Int,
    _ dataOutMoved: UnsafeMutablePointer<Int>?
) -> CCCryptorStatus {
    let pads = Int(options) & kCCOptionPKCS7Padding != 0
    let encrypts = op == kCCEncrypt
    var input = Array(UnsafeRawBufferPointer(start: dataIn, count: dataInLength))
    if pads, encrypts { input += Array(repeating: UInt8(16 - input.count % 16), count: 16 - input.count % 16) }
    let cipher = EVP_get_cipherbyname("aes-\(keyLength * 8)-\(Int(options) & kCCOptionECBMode != 0 ? "ecb" : "cbc")")
    guard alg == kCCAlgorithmAES, cipher != nil, let output = dataOut?.assumingMemoryBound(to: UInt8.self) else {
        return CCCryptorStatus(kCCParamError)
    }
    guard input.count % 16 == 0 else { return CCCryptorStatus(kCCAlignmentError) }
    guard input.count <= dataOutAvailable else { return CCCryptorStatus(kCCBufferTooSmall) }
    let context = EVP_CIPHER_CTX_new()
    let vector = iv.map { Array(UnsafeRawBufferPointer(start: $0, count: 16)) } ?? Array(repeating: 0, count: 16)
    defer { EVP_CIPHER_CTX_free(context) }
    var written: Int32 = 0
    EVP_CipherInit_ex(context, cipher, nil, key?.assumingMemoryBound(to: UInt8.self), vector, encrypts ? 1 : 0)
    EVP_CIPHER_CTX_set_padding(context, 0)
    EVP_CipherUpdate(context, output, &written, input, Int32(input.count))
    let last = pads && !encrypts && written > 0 ? Int(output[Int(written) - 1]) : 0
    dataOutMoved?.pointee = Int(written) - (last <= 16 ? last : 0)
    return CCCryptorStatus(kCCSuccess)
}

public func CCKeyDerivationPBKDF(
    _ algorithm: CCPBKDFAlgorithm, _ password: UnsafePointer<CChar>?, _ passwordLen: Int, _ salt: UnsafePointer<UInt8>?,
    _ saltLen: Int,
    _ prf: CCPseudoRandomAlgorithm, _ rounds: UInt32, _ derivedKey: UnsafeMutablePointer<UInt8>?, _ derivedKeyLen: Int
) -> Int32 {
    let digests = [kCCPRFHmacAlgSHA1: EVP_sha1(), kCCPRFHmacAlgSHA256: EVP_sha256(), kCCPRFHmacAlgSHA512: EVP_sha512()]
    guard algorithm == kCCPBKDF2, password != nil, salt != nil, rounds > 0, derivedKeyLen > 0,
        let digest = digests[Int(prf)],
        PKCS5_PBKDF2_HMAC(
            password, Int32(passwordLen), salt, Int32(saltLen), Int32(rounds), digest, Int32(derivedKeyLen), derivedKey)
            == 1
    else { return Int32(kCCParamError) }
    return Int32(kCCSuccess)
}
