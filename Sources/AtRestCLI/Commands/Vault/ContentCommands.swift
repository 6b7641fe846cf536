import AtRest

extension Command {
    static let contentCommands: [Command] = [info, listDatabases, removeDatabase, setAsideDatabase]

    private static let info: Command = .onVault(
        "info", "Say what a vault is, and how much it holds.", form: "[--json]", example: "vault info notes",
        options: [.json]
    ) { arguments in
        let summary = try arguments.vault().summary()
        if arguments.has(.json) { return try Console.printJSON(Summary(summary)) }
        var lines = ["id: \(summary.id)", "version: \(summary.version)"]
        lines += summary.features.map { "feature: \($0)" }
        lines += summary.protectors.map { "protector: \($0.line)" }
        let totals: KeyValuePairs = [
            "files": summary.files, "cache": summary.cache, "preferences": summary.preferences,
            "databases": summary.databases, "inbox": summary.inbox,
        ]
        lines += totals.map { "\($0.key): \($0.value.count), of \($0.value.size) bytes" }
        try Console.print(lines: lines.map(\.escapingControls))
    }

    private static let listDatabases: Command = .onVault(
        "databases", "List the databases.", form: "[--json]", example: "vault databases notes", options: [.json]
    ) { arguments in
        let databases = try arguments.vault().listDatabases().map(ListedDatabase.init)
        if arguments.has(.json) { return try Console.printJSON(databases) }
        try Console.print(lines: databases.map(\.line))
    }

    private static let removeDatabase: Command = .onVault(
        "rm-database", "Delete a database, also one that is damaged or missing.", form: "NAME",
        example: "vault rm-database notes index", operands: [.name]
    ) { try $0.vault().deleteDatabase(named: $0.operands[1]) }

    private static let setAsideDatabase: Command = .onVault(
        "set-aside-database", "Keep a damaged database under a new name, and print that.", form: "NAME",
        details: "Its old name is then free. It is no longer verified, backed up or re-encrypted.",
        example: "vault set-aside-database notes index", operands: [.name]
    ) { try Console.print($0.vault().setAsideDatabase(named: $0.operands[1]).escapingControls) }
}

extension ProtectorInfo {
    var line: String {
        var notes: [String] = []
        if isRecoveryKey { notes.append("recovery key") }
        if needsPIN { notes.append("with a PIN") }
        if isPostQuantum { notes.append("post-quantum") }
        return "\(id)  \(kind)" + (notes.isEmpty ? "" : " (\(notes.joined(separator: ", ")))")
    }

    var asJSON: [String: String] { ["id": id, "kind": kind] }
}

private struct Summary: Encodable {
    struct Total: Encodable {
        let count: Int
        let size: Int64

        init(_ total: VaultSummary.Total) {
            count = total.count
            size = total.size
        }
    }

    let id: String
    let version: Int
    let features: [String]
    let protectors: [[String: String]]
    let files: Total
    let cache: Total
    let preferences: Total
    let databases: Total
    let inbox: Total

    init(_ summary: VaultSummary) {
        id = summary.id
        version = summary.version
        features = summary.features
        protectors = summary.protectors.map(\.asJSON)
        files = Total(summary.files)
        cache = Total(summary.cache)
        preferences = Total(summary.preferences)
        databases = Total(summary.databases)
        inbox = Total(summary.inbox)
    }
}

private struct ListedDatabase: Encodable {
    let name: String
    let size: Int64
    /// Left out when false.
    let setAside: Bool?

    init(_ database: VaultDatabaseInfo) {
        name = database.name
        size = database.size
        setAside = database.isSetAside ? true : nil
    }

    var line: String {
        let padding = String(repeating: " ", count: max(0, 12 - String(size).count))
        return "\(padding)\(size)  \(name.escapingControls)\(setAside == nil ? "" : "  (set aside)")"
    }
}
