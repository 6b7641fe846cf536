import AtRestCore
import Foundation

/// A page is: ciphertext, tag, nonce, descriptor. Page 1 starts with 32 clear bytes, which are associated data.
final class NativeCodec: PageCodec {
    private final class PageKey {
        let id: UInt32
        let descriptor: ByteBuffer
        let cipher: Crypto.Cipher

        init(_ descriptor: NativeDescriptor, key: SecretBytes) throws {
            id = descriptor.keyID
            self.descriptor = ByteBuffer(copying: try descriptor.encoded())
            cipher = try Crypto.Cipher(.aesGCM, key: key)
        }
    }

    static let reserve: Int = AEADAlgorithm.tagSize + AEADAlgorithm.nonceSize + NativeDescriptor.size
    /// iOS spares an idle lock in an App Group only on a file that it recognises as SQLite's.
    private static let clearHeaderSize: Int = 32

    let format: DatabaseFormat = .native
    let pageSize: Int
    var reserve: Int { Self.reserve }

    private let database: NativeDescriptor
    private let keys: NativeKeys
    private let random = RandomPool()
    private let associatedData = ByteBuffer(count: 4 + clearHeaderSize)
    private var known: [PageKey] = []
    private var writingKey: PageKey?

    private var bodyEnd: Int { pageSize - Self.reserve }
    private var nonceStart: Int { bodyEnd + AEADAlgorithm.tagSize }
    private var descriptorStart: Int { pageSize - NativeDescriptor.size }

    init(database: NativeDescriptor, keys: NativeKeys) {
        self.database = database
        self.keys = keys
        pageSize = database.pageSize
    }

    func refreshKey() { writingKey = nil }
    func forgetKeys() {
        known = []
        writingKey = nil
    }

    func seal(_ page: ByteBuffer, number: UInt32, into image: ByteBuffer) throws {
        let key = try writingKey ?? currentKey()
        writingKey = key
        let start = number == 1 ? image.fill(from: page.prefix(Self.clearHeaderSize)) : 0
        let nonce = image[nonceStart..<descriptorStart]
        try random.fill(nonce)
        image.dropFirst(descriptorStart).fill(from: key.descriptor)
        try key.cipher.seal(
            page[start..<bodyEnd], nonce: nonce, authenticating: context(number, header: page.prefix(start)),
            into: image[start..<nonceStart])
    }

    func open(_ image: ByteBuffer, number: UInt32, into page: ByteBuffer) throws -> Bool {
        let start = number == 1 ? Self.clearHeaderSize : 0
        guard let key = try key(describedBy: image.dropFirst(descriptorStart)),
            try key.cipher.open(
                image[start..<nonceStart], nonce: image[nonceStart..<descriptorStart],
                authenticating: context(number, header: image.prefix(start)), into: page[start..<bodyEnd])
        else { return false }
        if start > 0 { page.fill(from: image.prefix(start)) }
        page.dropFirst(bodyEnd).wipe()
        return true
    }

    private func context(_ number: UInt32, header: ByteBuffer) -> ByteBuffer {
        let associatedData = associatedData.borrowed
        associatedData.setBigEndian32(number, at: 0)
        return associatedData.prefix(header.isEmpty ? 4 : 4 + associatedData.dropFirst(4).fill(from: header))
    }

    private func key(describedBy bytes: ByteBuffer) throws -> PageKey? {
        for key in known where key.descriptor.hasSameBytes(as: bytes) { return key }
        guard let descriptor = try NativeDescriptor(bytes), descriptor.isOfSameDatabase(as: database),
            let key = try keys.pageKey(for: descriptor)
        else { return nil }
        return try remember(descriptor, key: key)
    }

    private func currentKey() throws -> PageKey {
        var descriptor = database
        descriptor.keyID = try keys.currentKeyID()
        if let key = known.first(where: { $0.id == descriptor.keyID }) { return key }
        let (key, check) = try keys.derive(for: descriptor)
        descriptor.keyCheck = check.insecureExport()
        return try remember(descriptor, key: key)
    }

    private func remember(_ descriptor: NativeDescriptor, key: SecretBytes) throws -> PageKey {
        let pageKey = try PageKey(descriptor, key: key)
        known.insert(pageKey, at: 0)
        return pageKey
    }
}
