import AtRestCore
import Foundation

/// The Keychain's own status, as the `underlyingError` of an `AtRestError`.
public struct KeychainError: Error, Hashable, Sendable {
    /// The `OSStatus`.
    public let status: Int32

    static let success: Int32 = 0
    static let notFound: Int32 = -25300
    static let duplicate: Int32 = -25299
    static let authenticationFailed: Int32 = -25293

    init(status: Int32) {
        self.status = status
    }

    /// No status is taken for "the key is gone", which only a lookup that finds nothing can say.
    var explained: AtRestError {
        switch status {
        case -25308:
            failure(
                .keyUnavailable, "is locked, or would have to prompt",
                hint: "try again when the device is unlocked and the app is in front")
        case -25291, -25315, -25320: failure(.keyUnavailable, "cannot be used just now", hint: "try again later")
        case -128: failure(.cancelled, "prompt was dismissed")
        case Self.authenticationFailed:
            failure(
                .keyUnavailable, "could not confirm the user", hint: "try again, or use the PIN or the recovery key")
        case Self.duplicate: failure(.alreadyExists, "already has that item")
        case Self.notFound: failure(.notFound, "has no such item")
        case -34018:
            failure(
                .invalidArgument, "refuses this program",
                hint: "sign it, with the keychain access group among its entitlements")
        case -50: failure(.invalidArgument, "refused a parameter")
        case -4: failure(.unsupported, "does not implement that")
        case -26275: failure(.damaged, "could not decode an item")
        case -34: failure(.io, "has no space left")
        default: failure(.io, "failed")
        }
    }

    private func failure(_ code: AtRestError.Code, _ cause: String, hint: String? = nil) -> AtRestError {
        AtRestError(code, "the Keychain \(cause) (status \(status))", hint: hint, underlyingError: self)
    }

    /// For the Secure Enclave and `SecKey`, whose errors come from several frameworks.
    static func explain(_ error: any Error) -> AtRestError {
        let domain = (error as NSError).domain
        let code = (error as NSError).code
        switch (domain, code) {
        case ("NSOSStatusErrorDomain", _): return KeychainError(status: Int32(clamping: code)).explained
        case ("com.apple.LocalAuthentication", -2), ("com.apple.LocalAuthentication", -3),
            ("com.apple.LocalAuthentication", -9), ("CryptoTokenKit", -4):
            return AtRestError(.cancelled, "the prompt was dismissed", underlyingError: error)
        case ("CryptoTokenKit", -3):
            return explain(unusableKey: error as NSError)
        default:
            return AtRestError(
                .keyUnavailable, "the key cannot be used just now (\(domain.escapingControls) \(code))",
                hint: "unlock the device, and try again", underlyingError: error)
        }
    }

    /// CryptoTokenKit has this one code for whatever the enclave refuses. The reason is in the error beneath it.
    private static func explain(unusableKey error: NSError) -> AtRestError {
        let beneath = error.userInfo[NSUnderlyingErrorKey] as? NSError
        let status = (error.userInfo["AKSError"] ?? beneath?.userInfo["AKSError"]) as? Int
        let detail = status.map { " (status \($0))" } ?? ""
        // IOKit's busy, timeout, not ready and not permitted. The last is what a locked device answers.
        if [-536_870_187, -536_870_186, -536_870_184, -536_870_174].contains(status) {
            return AtRestError(
                .keyUnavailable, "the Secure Enclave cannot be used just now" + detail,
                hint: "unlock the device, and try again", underlyingError: error)
        }
        if let reason = beneath.map(explain(_:)), reason.isRetryable || reason.code == .cancelled {
            return AtRestError(reason.code, reason.message, hint: reason.hint, underlyingError: error)
        }
        return AtRestError(
            .keyMissing,
            "the Secure Enclave cannot use the key: it is another device's, or from before an erase or a change of biometrics"
                + detail,
            hint: "a vault opens with its recovery key, and can then be given a protector for this device",
            underlyingError: error)
    }
}

extension KeychainError {
    static func isFound(_ status: Int32) throws -> Bool {
        guard status != notFound else { return false }
        try require(status)
        return true
    }

    static func require(_ status: Int32) throws {
        guard status == success else { throw KeychainError(status: status).explained }
    }
}
