import Foundation

extension String {
    package var inNFC: String { utf8.allSatisfy { $0 < 0x80 } ? self : Normalization.nfc.apply(to: self) }

    /// Only a new name has `limits`.
    package func asStoredName(limits: Limits?) throws -> String {
        // No text shrinks to less than a quarter in NFC, so a name that is far too long need not be normalised.
        try Self.checkLength(utf8.count / 4, limits: limits)
        let stored = inNFC
        guard !stored.isEmpty, !stored.utf8.contains(0) else {
            throw AtRestError(.invalidArgument, "a name cannot be empty, or hold a NUL character")
        }
        try Self.checkLength(stored.utf8.count, limits: limits)
        return stored
    }

    private static func checkLength(_ length: Int, limits: Limits?) throws {
        guard let limit = limits?.nameBytes, length > limit else { return }
        throw AtRestError.overLimit("the name is over the limit of \(limit) bytes", raise: "nameBytes")
    }
}
