/// Where in a file the audit is looking.
struct Place {
    enum Step {
        case member(String)
        case element(Int)
        /// Into a document that a value holds.
        case inside
    }

    enum Origin {
        case bytes
        case fileName
        case document(Document)
        /// The first step is the column.
        case row(DatabaseReader.Row, isCoreData: Bool)
        case unusedSpace
    }

    /// An index into the group's files.
    var file: Int = 0
    var origin: Origin = .bytes
    var steps: [Step] = []
    /// False for a keyed archive, which cannot be taken apart by its names.
    var isPreferences: Bool = false

    /// Residue is bytes that no live structure accounts for. Copies of one secret there are reported once.
    var isResidue: Bool {
        switch origin {
        case .bytes, .unusedSpace: true
        case .row(let row, _): row.isStale
        case .document, .fileName: false
        }
    }

    var isCookie: Bool { if case .document(.cookies) = origin { true } else { false } }

    func location(offset: Int64?) -> String {
        switch origin {
        case .bytes: return "offset \(offset ?? 0)"
        case .fileName: return "the name"
        case .unusedSpace: return "offset \(offset ?? 0), in free space"
        case .document(let document):
            return (document == .cookies ? "cookie " : "") + (steps.isEmpty ? "the root" : Self.path(steps))
        case .row(let row, _):
            var parts: [String] = []
            if let table = row.table { parts.append("table " + Self.clipped(table)) }
            if !steps.isEmpty { parts.append("column " + Self.path(steps)) }
            if let id = row.id { parts.append("row \(id)") }
            if row.isStale { parts.append("deleted or replaced, in the page at offset \(row.image.offset)") }
            return (row.state == .guessed ? "perhaps " : "") + parts.joined(separator: ", ")
        }
    }

    /// `path` leads to the file from where the audit was started.
    func remedy(for rule: AuditRule, path: String) -> String {
        let file = Self.shellWord(path)
        let first: String? = if case .member(let name)? = steps.first { Self.clipped(name) } else { nil }
        switch (rule, origin) {
        case (.legacyDictionary, .document):
            let entry = first.map { " --entry " + Self.shellWord($0) } ?? ""
            return
                "atrest legacy migrate --format defaults-dictionary\(entry) --passphrase-file F --vault VAULT --name NAME \(file)"
        case (.legacyDictionary, _), (.ecb, _): return "move it into a vault with AtRestLegacy, which authenticates it"
        case (.keyBesideCiphertext, _):
            return "keep the key in the Keychain or Secret Service, as a vault does, and encrypt under a new one"
        case (_, .fileName): return "store the file in a vault, which encrypts names too"
        case (_, .unusedSpace): return Self.purge
        case (_, .row(let row, let isCoreData)):
            guard !row.isStale, let table = row.table, let first else { return Self.purge }
            guard !isCoreData else { return "make the attribute an EncryptedAttribute, and run CoreDataMigration" }
            return
                "atrest fields encrypt \(file) \(Self.shellWord(Self.clipped(table))) \(Self.shellWord(first)) --vault VAULT"
        case (_, .document(.cookies)):
            return "use an ephemeral URLSession, and keep the session in a vault's preferences"
        case (_, .document(.propertyList)) where first != nil && isPreferences:
            return "atrest prefs import VAULT \(file) --key \(Self.shellWord(first ?? "")) --remove"
        default: return "stop writing it there, or run atrest vault put VAULT NAME \(file) and remove the file"
        }
    }

    private static let purge: String =
        "set PRAGMA secure_delete = ON, then run VACUUM and PRAGMA wal_checkpoint(TRUNCATE), and remove a kept journal"

    /// A name is in the place of every finding below it.
    static func clipped(_ name: String) -> String {
        name.utf8.count <= 256 ? name : String(decoding: name.utf8.prefix(8), as: UTF8.self) + "…"
    }

    private static func path(_ steps: [Step]) -> String {
        var text = ""
        var needsDot = false
        for step in steps {
            switch step {
            case .member(let name): text += (needsDot ? "." : "") + clipped(name)
            case .element(let index): text += "[\(index)]"
            case .inside: text += " > "
            }
            needsDot = !text.hasSuffix(" > ")
        }
        return text.hasSuffix(" > ") ? String(text.dropLast(3)) : text
    }

    private static func shellWord(_ text: String) -> String {
        let isPlain =
            !text.isEmpty && text.withBuffer { $0.consists(of: .alphanumerics + .pastASCII + ByteSet("_./@:+-")) }
        if isPlain { return text }
        let pieces = text.split(separator: "'", omittingEmptySubsequences: false)
        return "'" + pieces.joined(separator: "'\\''") + "'"
    }
}
