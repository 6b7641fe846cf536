/// Caps on what an input may make AtRest spend. Each is checked first, and refused with `limitExceeded`.
///
///     var limits = Limits()
///     limits.scryptWorkFactor = 22
public struct Limits: Hashable, Sendable {
    /// The size of an age header.
    public var ageHeaderBytes: Int = 1 << 20
    /// The number of recipients in an age header.
    public var ageRecipients: Int = 1024
    /// The base-2 logarithm of scrypt's cost. Deriving a key takes 2^n KiB of memory.
    public var scryptWorkFactor: Int = 20
    /// The segment size of a Tink key.
    public var tinkSegmentBytes: Int = 16 << 20
    /// The size of a key, identity, recipient, keyset or passphrase file.
    public var keyFileBytes: Int = 1 << 20

    /// The default limits.
    public init() {}
}

extension AtRestError {
    package static func overLimit(_ message: String, raise property: String) -> AtRestError {
        AtRestError(.limitExceeded, message, hint: "if the input is trusted, a program can raise Limits.\(property)")
    }
}
