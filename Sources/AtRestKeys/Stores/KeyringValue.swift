import AtRestCore
import Foundation

/// How a secret is spelled in a Secret Service item.
///
/// A GNOME keyring with no password writes a value that is valid UTF-8 into its file unescaped, and unescapes it when it
/// reads. A line end then makes the whole keyring unloadable, and a backslash or a space at either end is changed. Such
/// a value is stored behind a mark that is not UTF-8, which makes the daemon write hex. Any other is stored as it is.
enum KeyringValue {
    /// Long enough that no key starts with it by chance.
    private static let mark: Data = [0xFF] + Data("AtRest value 1".utf8) + [0x00]

    static func encoding(_ secret: SecretBytes) -> SecretBytes {
        guard isAtRisk(secret) || isMarked(secret) else { return secret }
        return SecretBytes(joining: [SecretBytes(mark), secret])
    }

    static func decoding(_ stored: SecretBytes) -> SecretBytes {
        guard isMarked(stored) else { return stored }
        return SecretBytes(taking: stored.buffer.dropFirst(mark.count))
    }

    /// Whether the daemon would write these bytes as text, and not read the same ones back.
    static func isAtRisk(_ value: SecretBytes) -> Bool {
        let bytes = value.buffer
        guard !bytes.isEmpty, isText(bytes) else { return false }
        let space = UInt8(ascii: " ")
        if bytes[0] == space || bytes[bytes.count - 1] == space { return true }
        return (0..<bytes.count).contains { bytes[$0] < space || bytes[$0] == UInt8(ascii: "\\") }
    }

    private static func isMarked(_ value: SecretBytes) -> Bool {
        SecretBytes(taking: value.buffer.prefix(mark.count)) == SecretBytes(mark)
    }

    /// As GLib has it: UTF-8 with no NUL. No `String` is made, since one could not be wiped.
    private static func isText(_ bytes: ByteBuffer) -> Bool {
        guard bytes.firstIndex(of: 0) == nil else { return false }
        let each = (0..<bytes.count).lazy.map { bytes[$0] }
        let hasError = transcode(each.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true) { _ in }
        return !hasError
    }
}
