/// The stores and devices that this system has.
package enum Platform {
    package static var store: any SecretStore { .platformStore }
    #if APPLE

    package static var hardware: any KeyDevice { SecureEnclaveKeys() }
    #else

    package static var hardware: any KeyDevice { TPM() }
    #endif

    package static func device(ofKind kind: String) -> (any KeyDevice)? {
        [hardware, SoftwareKeys()].first { $0.kind == kind }
    }
}

#if APPLE
extension SecretStore where Self == Keychain {
    /// The system's own secret store, where a vault keeps its key by default.
    public static var platformStore: Keychain { Keychain() }
}
#else
extension SecretStore where Self == SecretService {
    /// The system's own secret store, where a vault keeps its key by default.
    public static var platformStore: SecretService { SecretService() }
}
#endif
