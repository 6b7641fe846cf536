#if !APPLE
internal import AtRestCOpenSSL
import Foundation

/// P-256 keys in a TPM, through OpenSSL's tpm2 provider. A key is its `TSS2 PRIVATE KEY` PEM, which only that TPM can load.
///
/// Without a resource manager a TPM holds only two keys, and the provider is not thread-safe. So each call takes one
/// lock, and loads, uses and frees its key.
package final class OpenSSLTPM {
    /// A context of our own, so that the rest of the process stays with software.
    private let library: OpaquePointer?
    private var providers: [OpaquePointer] = []

    private static let shared = Locked<OpenSSLTPM?>(nil)
    /// Contexts keep the strings that they are given, and Swift's bridged ones last only for the call.
    private static let pem: StaticString = "PEM"
    private static let only: StaticString = "provider=tpm2"
    private static let preferably: StaticString = "?provider=tpm2"

    private init() throws {
        OpenSSLBackend.start()
        // Left to itself, the provider would go on to try any simulator that listens on this machine.
        guard
            getenv("TPM2OPENSSL_TCTI") != nil
                || ["/dev/tpmrm0", "/dev/tpm0"].contains(where: FileManager.default.isWritableFile(atPath:))
        else {
            throw AtRestError(
                .keyUnavailable, "there is no TPM that this user can open",
                hint: "join the group that owns /dev/tpmrm0, or set TPM2OPENSSL_TCTI; and install tpm2-openssl")
        }
        library = OSSL_LIB_CTX_new()
        for name in ["tpm2", "default"] {
            guard library != nil, let provider = OSSL_PROVIDER_load(library, name) else {
                let isMissing = Self.takeErrors().contains("could not load the shared library")
                throw AtRestError(
                    .keyUnavailable, isMissing ? "OpenSSL's tpm2 provider is not installed" : "the TPM does not answer",
                    hint: isMissing
                        ? "install tpm2-openssl"
                        : "check TPM2OPENSSL_TCTI, and that its libtss2-tcti library is installed")
            }
            providers.append(provider)
        }
    }

    deinit {
        for provider in providers { OSSL_PROVIDER_unload(provider) }
        OSSL_LIB_CTX_free(library)
    }

    package static func generate() throws -> (pem: Data, point: Data) {
        try using("make a key", mayRetry: false) { tpm in
            let context = EVP_PKEY_CTX_new_from_name(tpm.library, "EC", only.cString)
            var key: OpaquePointer?
            let output = BIO_new(BIO_s_mem())
            defer {
                BIO_free(output)
                EVP_PKEY_free(key)
                EVP_PKEY_CTX_free(context)
            }
            let text = ByteBuffer(count: 4096)
            guard context != nil, EVP_PKEY_keygen_init(context) == 1,
                EVP_PKEY_CTX_set_group_name(context, "P-256") == 1,
                EVP_PKEY_generate(context, &key) == 1,
                PEM_write_bio_PrivateKey_ex(output, key, nil, nil, 0, nil, nil, tpm.library, preferably.cString) == 1
            else { return nil }
            let count = BIO_read(output, text.bytes, Int32(text.count))
            guard count > 0, let point = point(of: key) else { return nil }
            return (Data(text.prefix(Int(count))), point)
        }
    }

    package static func publicKey(of pem: Data) throws -> Data {
        try using(pem, to: "read a key") { _, key in point(of: key) }
    }

    package static func agree(_ pem: Data, peer: Data) throws -> SecretBytes {
        try using(pem, to: "agree on a key") { tpm, key in
            try OpenSSLP256.withKey(point: peer, in: tpm.library) {
                try OpenSSLBackend.agree(EVP_PKEY_CTX_new_from_pkey(tpm.library, key, preferably.cString), peer: $0)
            }
        }
    }

    package static func sign(digest: Data, with pem: Data) throws -> Data {
        try using(pem, to: "sign") { tpm, key in
            OpenSSLP256.sign(digest: digest, in: EVP_PKEY_CTX_new_from_pkey(tpm.library, key, preferably.cString))
        }
    }

    private static func using<Result>(
        _ text: Data, to action: String, _ body: (OpenSSLTPM, OpaquePointer) throws -> Result?
    ) throws -> Result {
        try using(action) { tpm in
            let slot = UnsafeMutablePointer<OpaquePointer?>.allocate(capacity: 1)
            slot.initialize(to: nil)
            let decoder = OSSL_DECODER_CTX_new_for_pkey(slot, pem.cString, nil, nil, 0, tpm.library, preferably.cString)
            defer {
                OSSL_DECODER_CTX_free(decoder)
                EVP_PKEY_free(slot.pointee)
                slot.deallocate()
            }
            let status = text.withBuffer { text in
                var start = UnsafePointer(text.bytes)
                var count = text.count
                return OSSL_DECODER_from_data(decoder, &start, &count)
            }
            guard status == 1, let key = slot.pointee else { return nil }
            // The decoder would as gladly load a software key that someone has put there.
            guard EVP_PKEY_get0_provider(key) == tpm.providers.first else { throw notATPMKey }
            return try body(tpm, key)
        }
    }

    /// `body` returns nil with the error in OpenSSL's queue.
    private static func using<Result>(_ action: String, mayRetry: Bool = true, _ body: (OpenSSLTPM) throws -> Result?)
        throws -> Result
    {
        try shared.withValue { shared in
            var errors = ""
            // A failed try at making a key can itself keep a slot.
            for attempt in 1...(mayRetry ? 20 : 1) {
                ERR_clear_error()
                let tpm = try shared ?? OpenSSLTPM()
                // After a failure the connection may be unusable, as when the TPM was restarted.
                shared = nil
                if let result = try excludingOtherProcesses({ try body(tpm) }) {
                    shared = tpm
                    ERR_clear_error()
                    return result
                }
                errors = takeErrors()
                // Another process has the slots for a moment.
                guard errors.contains("out of memory for object contexts") else { break }
                Thread.sleep(forTimeInterval: .random(in: 0...0.01 * Double(attempt)))
            }
            throw refusal(to: action, errors: errors)
        }
    }

    private static func refusal(to action: String, errors: String) -> AtRestError {
        guard let start = errors.range(of: #"\b(tpm|tcti|esapi|sys|rmt):[^\n]*"#, options: .regularExpression) else {
            return notATPMKey
        }
        // Only this answer shows whose key it is. "Cannot load" alone may as well mean that the slots are full.
        guard !errors.contains("integrity check failed") else {
            return AtRestError(
                .keyMissing, "the key belongs to another TPM, or this one has been cleared, or the key is damaged",
                hint: "a vault opens with its recovery key, and can then be given a protector for this device")
        }
        var hint: String?
        if errors.contains("lockout") {
            hint = "wait, or clear it with tpm2_dictionarylockout"
        } else if errors.contains("out of memory") {
            hint = "use /dev/tpmrm0, or run tpm2_flushcontext -t"
        }
        return AtRestError(
            .keyUnavailable, "the TPM could not \(action): \(String(errors[start]).escapingControls)", hint: hint)
    }

    private static let notATPMKey = AtRestError(
        .damaged, "the key is damaged, or is not one that a TPM holds")

    private static func point(of key: OpaquePointer?) -> Data? {
        var der: UnsafeMutablePointer<UInt8>?
        let count = Int(i2d_PUBKEY(key, &der))
        defer { CRYPTO_free(der, nil, 0) }
        guard let der else { return nil }
        return OpenSSLP256.point(decoding: Data(bytes: der, count: count).suffix(65))
    }

    private static func takeErrors() -> String {
        var lines: [String] = []
        var detail: UnsafePointer<CChar>?
        while true {
            let code = ERR_get_error_all(nil, nil, nil, &detail, nil)
            guard code != 0 else { break }
            if let reason = ERR_reason_error_string(code) { lines.append(String(cString: reason)) }
            if let detail { lines.append(String(cString: detail)) }
        }
        return lines.joined(separator: "\n")
    }
}

extension StaticString {
    var cString: UnsafePointer<CChar> { UnsafeRawPointer(utf8Start).assumingMemoryBound(to: CChar.self) }
}
#endif
