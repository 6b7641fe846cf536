// A stand-in. Declarations: SecKey.h and SecItem.h.
import Foundation

public var kSecAttrKeyType: CFString { "type" }
public var kSecAttrKeyTypeECSECPrimeRandom: CFString { "73" }
public var kSecAttrKeyClass: CFString { "kcls" }
public var kSecAttrKeyClassPublic: CFString { "0" }
public var kSecAttrTokenID: CFString { "tkid" }
public var kSecAttrTokenIDSecureEnclave: CFString { "com.apple.setoken" }

public struct SecKeyAlgorithm: Hashable, Sendable {
    let name: String

    public static let ecdhKeyExchangeStandard = Self(name: "agree")
    public static let ecdsaSignatureDigestX962SHA256 = Self(name: "sign")
}

/// A test supplies the mathematics.
public final class SecKey {
    let point: Data
    let isInEnclave: Bool
    let compute: ((_ isSigning: Bool, _ input: Data) throws -> Data)?

    public init(standInFor point: Data, isInEnclave: Bool = false, compute: ((Bool, Data) throws -> Data)? = nil) {
        self.point = point
        self.isInEnclave = isInEnclave
        self.compute = compute
    }

    fileprivate func run(
        _ algorithm: SecKeyAlgorithm, _ input: Data, _ failure: UnsafeMutablePointer<Unmanaged<CFError>?>?
    ) -> CFData? {
        do {
            return try compute?(algorithm == .ecdsaSignatureDigestX962SHA256, input) as NSData?
        } catch {
            failure?.pointee = .passRetained(error as NSError)
            return nil
        }
    }
}

public func SecKeyCopyPublicKey(_ key: SecKey) -> SecKey? { SecKey(standInFor: key.point) }

public func SecKeyCopyAttributes(_ key: SecKey) -> CFDictionary? {
    (key.isInEnclave ? ["tkid": "com.apple.setoken"] : [:]) as NSDictionary
}

public func SecKeyCopyExternalRepresentation(_ key: SecKey, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?)
    -> CFData?
{
    key.compute == nil ? key.point as NSData : nil
}

public func SecKeyCreateWithData(
    _ keyData: CFData, _ attributes: CFDictionary, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> SecKey? {
    attributes as? [String: String] == ["type": "73", "kcls": "0"] ? SecKey(standInFor: keyData as Data) : nil
}

public func SecKeyCopyKeyExchangeResult(
    _ privateKey: SecKey, _ algorithm: SecKeyAlgorithm, _ publicKey: SecKey, _ parameters: CFDictionary,
    _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? { privateKey.run(algorithm, publicKey.point, error) }

public func SecKeyCreateSignature(
    _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ dataToSign: CFData,
    _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? { key.run(algorithm, dataToSign as Data, error) }
