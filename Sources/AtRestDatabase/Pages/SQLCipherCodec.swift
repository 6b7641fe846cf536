import AtRestCore
import Foundation

/// A page is: AES-256-CBC ciphertext, IV, HMAC, filler. Page 1 starts with the salt or a plaintext header.
final class SQLCipherCodec: PageCodec {
    let format: DatabaseFormat
    let pageSize: Int
    let reserve: Int

    private let plaintextHeaderSize: Int
    private let salt: ByteBuffer
    private let saltComesFromFile: Bool
    private let cipher: Crypto.CBC
    private let authenticator: Crypto.MAC?
    private let expectedMAC: ByteBuffer
    private let pageNumber = ByteBuffer(count: 4)
    private let random = RandomPool()

    private var ivRange: Range<Int> { pageSize - reserve..<pageSize - reserve + 16 }
    private var macRange: Range<Int> { ivRange.upperBound..<ivRange.upperBound + expectedMAC.count }

    init(_ settings: SQLCipherSettings, key: SecretBytes, macKey: SecretBytes, salt: Data, saltComesFromFile: Bool)
        throws
    {
        format = .sqlCipher(settings)
        pageSize = settings.pageSize
        reserve = settings.reserve
        plaintextHeaderSize = settings.plaintextHeaderSize
        self.salt = ByteBuffer(copying: salt)
        self.saltComesFromFile = saltComesFromFile
        cipher = try Crypto.CBC(key: key)
        authenticator = settings.usesHMAC ? try Crypto.MAC(settings.hmacHash.algorithm, key: macKey) : nil
        expectedMAC = ByteBuffer(count: settings.macSize)
    }

    func refreshKey() {}
    func forgetKeys() {}

    func seal(_ page: ByteBuffer, number: UInt32, into image: ByteBuffer) throws {
        let body = bodyRange(of: number)
        if number == 1 { image.fill(from: plaintextHeaderSize > 0 ? page.prefix(plaintextHeaderSize) : salt) }
        try random.fill(image.dropFirst(body.upperBound))
        try cipher.encrypt(page[body], iv: image[ivRange], into: image[body])
        try computeMAC(of: image, number: number, into: image[macRange])
    }

    func open(_ image: ByteBuffer, number: UInt32, into page: ByteBuffer) throws -> Bool {
        try computeMAC(of: image, number: number, into: expectedMAC)
        guard Crypto.constantTimeEquals(expectedMAC, image[macRange]) else { return false }
        let body = bodyRange(of: number)
        try cipher.decrypt(image[body], iv: image[ivRange], into: page[body])
        page.dropFirst(body.upperBound).wipe()
        guard number == 1 else { return true }

        page.fill(
            from: plaintextHeaderSize > 0 ? image.prefix(body.lowerBound) : ByteBuffer(copying: SQLiteHeader.magic))
        // Without a MAC, a sensible header is the only sign that the key is right.
        guard SQLiteHeader(page)?.pageSize == pageSize, !saltComesFromFile || salt.hasSameBytes(as: image.prefix(16))
        else {
            page.wipe()
            return false
        }
        return true
    }

    private func bodyRange(of number: UInt32) -> Range<Int> {
        (number == 1 ? max(16, plaintextHeaderSize) : 0)..<pageSize - reserve
    }

    private func computeMAC(of image: ByteBuffer, number: UInt32, into mac: ByteBuffer) throws {
        // Little-endian, unlike every number of SQLite's own.
        pageNumber.setBigEndian32(number.byteSwapped, at: 0)
        try authenticator?.authenticate(
            image[bodyRange(of: number).lowerBound..<ivRange.upperBound], followedBy: pageNumber, into: mac)
    }
}
