#if APPLE
internal import CryptoKit
import Foundation

package final class CryptoKitMAC: MessageAuthenticator {
    private typealias Computation = (_ next: () throws -> ByteBuffer?, _ mac: ByteBuffer) throws -> Void

    private let compute: Computation

    package init(_ hash: HashAlgorithm, key: SecretBytes) throws {
        func keyed<Function: HashFunction>(_ function: Function.Type) -> Computation {
            // HMAC pads a key with zeros, so one zero is the same key as none, which CryptoKit may not take.
            let key = (key.count == 0 ? SecretBytes(Data([0])) : key).buffer.lend { SymmetricKey(data: $0) }
            return { next, output in
                var mac = HMAC<Function>(key: key)
                while let piece = try next() {
                    if !piece.isEmpty { piece.lend { mac.update(data: $0) } }
                }
                output.fill(with: mac.finalize())
            }
        }
        switch hash {
        case .md5: compute = keyed(Insecure.MD5.self)
        case .sha1: compute = keyed(Insecure.SHA1.self)
        case .sha256: compute = keyed(SHA256.self)
        case .sha512: compute = keyed(SHA512.self)
        }
    }

    package func authenticate(_ message: ByteBuffer, followedBy suffix: ByteBuffer, into mac: ByteBuffer) throws {
        var pieces = [message, suffix].makeIterator()
        try compute({ pieces.next() }, mac)
    }

    package func authenticate(pieces next: () throws -> ByteBuffer?, into mac: ByteBuffer) throws {
        try compute(next, mac)
    }
}

package final class CryptoKitHash: StreamingHash {
    private var function: any HashFunction

    package init(_ hash: HashAlgorithm) throws {
        switch hash {
        case .md5: function = Insecure.MD5()
        case .sha1: function = Insecure.SHA1()
        case .sha256: function = SHA256()
        case .sha512: function = SHA512()
        }
    }

    package func update(_ piece: ByteBuffer) throws {
        if !piece.isEmpty { piece.lend { function.update(bufferPointer: $0) } }
    }

    package func finish() throws -> SecretBytes {
        function.secretDigest()
    }
}

extension HashFunction {
    fileprivate func secretDigest() -> SecretBytes { SecretBytes(copying: finalize()) }
}
#endif
