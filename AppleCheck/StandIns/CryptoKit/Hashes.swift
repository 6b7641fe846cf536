import AtRestCOpenSSL
import Foundation

public protocol Digest: Hashable, ContiguousBytes, CustomStringConvertible, Sequence where Element == UInt8 {
    static var byteCount: Int { get }
}

public protocol HashFunction {
    associatedtype Digest: CryptoKit.Digest
    static var blockByteCount: Int { get }
    init()
    mutating func update(bufferPointer: UnsafeRawBufferPointer)
    func finalize() -> Digest
}

public protocol StandInAlgorithm {
    static var facts: (name: String, size: Int, block: Int) { get }
}

public struct StandInDigest<Algorithm: StandInAlgorithm>: Digest {
    public static var byteCount: Int { Algorithm.facts.size }
    let bytes: [UInt8]

    public var description: String { Algorithm.facts.name }
    public func makeIterator() -> Array<UInt8>.Iterator { bytes.makeIterator() }
    public func withUnsafeBytes<R>(_ body: (UnsafeRawBufferPointer) throws -> R) rethrows -> R {
        try bytes.withUnsafeBytes(body)
    }
}

public struct StandInHash<Algorithm: StandInAlgorithm>: HashFunction {
    public static var blockByteCount: Int { Algorithm.facts.block }
    private var message: [UInt8] = []

    public init() {}
    public mutating func update(bufferPointer: UnsafeRawBufferPointer) { message += bufferPointer }

    public func finalize() -> StandInDigest<Algorithm> {
        var bytes = [UInt8](repeating: 0, count: Algorithm.facts.size)
        EVP_Digest(message, message.count, &bytes, nil, EVP_get_digestbyname(Algorithm.facts.name), nil)
        return StandInDigest(bytes: bytes)
    }
}

public enum StandInMD5: StandInAlgorithm { public static let facts = (name: "md5", size: 16, block: 64) }
public enum StandInSHA1: StandInAlgorithm { public static let facts = (name: "sha1", size: 20, block: 64) }
public enum StandInSHA256: StandInAlgorithm { public static let facts = (name: "sha256", size: 32, block: 64) }
public enum StandInSHA512: StandInAlgorithm { public static let facts = (name: "sha512", size: 64, block: 128) }

public typealias SHA256 = StandInHash<StandInSHA256>
public typealias SHA512 = StandInHash<StandInSHA512>
public enum Insecure {
    public typealias MD5 = StandInHash<StandInMD5>
    public typealias SHA1 = StandInHash<StandInSHA1>
}

public struct HashedAuthenticationCode<H: HashFunction>: ContiguousBytes {
    let digest: H.Digest

    public func withUnsafeBytes<R>(_ body: (UnsafeRawBufferPointer) throws -> R) rethrows -> R {
        try digest.withUnsafeBytes(body)
    }
}

public struct HMAC<H: HashFunction> {
    private var inner = H()
    private var outer = H()

    public init(key: SymmetricKey) {
        var padded = key.bytes.all
        var hash = H()
        padded.withUnsafeBytes { hash.update(bufferPointer: $0) }
        if padded.count > H.blockByteCount { padded = Array(hash.finalize()) }
        padded += Array(repeating: 0, count: H.blockByteCount - padded.count)
        padded.map { $0 ^ 0x36 }.withUnsafeBytes { inner.update(bufferPointer: $0) }
        padded.map { $0 ^ 0x5C }.withUnsafeBytes { outer.update(bufferPointer: $0) }
    }

    public mutating func update<D: DataProtocol>(data: D) {
        array(data).withUnsafeBytes { inner.update(bufferPointer: $0) }
    }

    public func finalize() -> HashedAuthenticationCode<H> {
        var hash = outer
        inner.finalize().withUnsafeBytes { hash.update(bufferPointer: $0) }
        return HashedAuthenticationCode(digest: hash.finalize())
    }
}
