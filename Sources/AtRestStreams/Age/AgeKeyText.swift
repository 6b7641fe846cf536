import AtRestCore

/// What a line of text appears to be, so that a refusal can name the slip without repeating the text.
enum AgeKeyText {
    case recipient, identity, unsupportedRecipient, unsupportedIdentity, keyset, other

    init(_ text: String) {
        let lower = text.lowercased()
        func starts(_ prefixes: String...) -> Bool { prefixes.contains(where: lower.hasPrefix) }
        if starts("age-plugin-") || (starts("-----begin") && lower.contains("private key")) {
            self = .unsupportedIdentity
        } else if lower.contains("age-secret-key-") {
            self = .identity
        } else if starts("ssh-", "github:") || (starts("age1") && Self.hasPluginName(lower)) {
            self = .unsupportedRecipient
        } else if starts("age1") {
            self = .recipient
        } else if starts("{") {
            self = .keyset
        } else {
            self = .other
        }
    }

    /// Such a recipient reads `age1NAME1…`, and its checksum tells it from a mistyped plain one.
    private static func hasPluginName(_ text: String) -> Bool {
        guard let separator = text.lastIndex(of: "1"), !["age", "age1tag", "age1pq"].contains(text[..<separator]) else {
            return false
        }
        return Bech32.decode(text, prefix: String(text[..<separator])) != nil
    }

    func refusal(at place: String, wanted: AgeKeyText) -> AtRestError {
        let form = wanted == .recipient ? "age1…" : "AGE-SECRET-KEY-1…"
        func error(_ cause: String, hint: String? = nil) -> AtRestError {
            AtRestError(.invalidArgument, "\(place) \(cause)", hint: hint)
        }
        switch (self, wanted) {
        case (.identity, .recipient), (.unsupportedIdentity, .recipient):
            return error("is a secret key, not a recipient", hint: "use its public half, the identity's recipient")
        case (.recipient, .identity), (.unsupportedRecipient, .identity):
            return error(
                "is a recipient, which cannot decrypt", hint: "use the file that holds the secret key, \(form)")
        case (.unsupportedRecipient, _), (.unsupportedIdentity, _):
            return error("is a kind of key that is not supported: SSH or plugin", hint: "use an X25519 key, \(form)")
        case (.recipient, _), (.identity, _):
            return error(
                "is mistyped or incomplete: it fails its checksum", hint: "copy it again, with nothing else on its line"
            )
        case (.keyset, _):
            return error("is JSON, not an age key", hint: "a Tink keyset has to be given as a keyset")
        case (.other, _):
            return error("is not an age key of the form \(form)")
        }
    }
}
