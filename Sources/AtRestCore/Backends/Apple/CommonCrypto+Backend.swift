#if APPLE
internal import CommonCrypto
import Foundation

/// Never with CommonCrypto's padding, which it does not check.
package final class CommonCryptoCBC: CBCCipher {
    private let key: SecretBytes

    package init(key: SecretBytes) throws {
        guard [16, 24, 32].contains(key.count) else {
            throw AtRestError(.invalidArgument, "a key of \(key.count) bytes does not fit AES")
        }
        self.key = key
    }

    package func encrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        try run(CCOperation(kCCEncrypt), input, iv: iv, into: output)
    }
    package func decrypt(_ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        try run(CCOperation(kCCDecrypt), input, iv: iv, into: output)
    }

    private func run(_ operation: CCOperation, _ input: ByteBuffer, iv: ByteBuffer, into output: ByteBuffer) throws {
        // It reads 16 bytes of IV, whatever is there.
        precondition(iv.count == kCCBlockSizeAES128)
        guard !input.isEmpty else { return }
        defer { withExtendedLifetime((input, iv, output)) {} }
        var written = 0
        try check(
            CCCrypt(
                operation, CCAlgorithm(kCCAlgorithmAES), CCOptions(0), key.buffer.memory.baseAddress, key.count,
                iv.memory.baseAddress,
                input.memory.baseAddress, input.count, output.memory.baseAddress, output.count, &written), "run AES")
    }
}

func commonCryptoPBKDF2(_ hash: HashAlgorithm, secret: SecretBytes, salt: Data, iterations: Int, count: Int) throws
    -> SecretBytes
{
    let functions: [HashAlgorithm: Int] = [
        .sha1: kCCPRFHmacAlgSHA1, .sha256: kCCPRFHmacAlgSHA256, .sha512: kCCPRFHmacAlgSHA512,
    ]
    guard let function = functions[hash] else {
        return try pbkdf2(
            over: CryptoKitMAC(hash, key: secret), size: hash.byteCount, salt: salt, iterations: iterations,
            count: count)
    }
    // It refuses a null pointer even for no bytes, so each has a byte to spare.
    let password = SecretBytes(joining: [secret, SecretBytes(Data([0]))]).buffer
    let salted = ByteBuffer(copying: salt + [0])
    defer { withExtendedLifetime((password, salted)) {} }
    return try SecretBytes(count: count) { key in
        try check(
            CCKeyDerivationPBKDF(
                CCPBKDFAlgorithm(kCCPBKDF2), password.memory.baseAddress?.assumingMemoryBound(to: CChar.self),
                secret.count,
                salted.memory.baseAddress?.assumingMemoryBound(to: UInt8.self), salt.count,
                CCPseudoRandomAlgorithm(function),
                UInt32(clamping: iterations), key.memory.baseAddress?.assumingMemoryBound(to: UInt8.self), count),
            "run PBKDF2")
    }
}

/// RFC 8018 over the system's HMAC, for MD5, which CommonCrypto's PBKDF2 lacks.
private func pbkdf2(over mac: CryptoKitMAC, size: Int, salt: Data, iterations: Int, count: Int) throws -> SecretBytes {
    let key = ByteBuffer(count: (count + size - 1) / size * size)
    let round = ByteBuffer(count: size)
    for offset in stride(from: 0, to: count, by: size) {
        let first = salt + Data(count: 4) { $0.setBigEndian32(UInt32(offset / size + 1), at: 0) }
        try first.withBuffer { try mac.authenticate($0, followedBy: .empty, into: round) }
        key.dropFirst(offset).fill(from: round)
        for _ in 1..<max(1, iterations) {
            try mac.authenticate(round, followedBy: .empty, into: round)
            for index in 0..<size { key[offset + index] ^= round[index] }
        }
    }
    return SecretBytes(taking: key.prefix(count))
}

private func check(_ status: CCCryptorStatus, _ action: String) throws {
    guard status != CCCryptorStatus(kCCSuccess) else { return }
    throw AtRestError(.io, "CommonCrypto could not \(action): status \(status)")
}
#endif
