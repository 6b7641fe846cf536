import AtRest
import Foundation

extension Operand {
    static let name = Operand(name: "NAME")
    fileprivate static let otherFolder = Operand(name: "FOLDER")
}

extension Option {
    fileprivate static let cache = Option(
        name: "cache", help: "It can be downloaded again, so evict may drop it.")
    fileprivate static let maxBytes = Option(
        name: "max-bytes", value: .text("N"), help: "The plaintext bytes that the cache may keep.")
}

extension Command {
    static let vaultFileCommands: [Command] = [
        put, append, get, importFolder, exportFolder, adopt, list, move, remove, evict,
    ]

    private static let put: Command = .onVault(
        "put", "Store a file, replacing any of that name.", form: "NAME [IN] [--cache]",
        example: "vault put notes photos/1.heic 1.heic", options: [.cache], operands: [.name, .input]
    ) { arguments in
        let input = try arguments.input(at: 2)
        let vault = try arguments.vault()
        let files = arguments.has(.cache) ? vault.cache : vault.files
        try ProgressBar.showing { try files.write(input, named: arguments.operands[1], progress: $0) }
    }

    private static let append: Command = .onVault(
        "append", "Add to the end of a file, or make it.", form: "NAME [IN] [--cache]",
        details: "It costs what is added, whatever the file's size. All of IN is added, or none.",
        example: "vault append notes log today.txt", options: [.cache], operands: [.name, .input]
    ) { arguments in
        let input = try arguments.input(at: 2)
        let vault = try arguments.vault()
        let files = arguments.has(.cache) ? vault.cache : vault.files
        try ProgressBar.showing { try files.append(input, named: arguments.operands[1], progress: $0) }
    }

    private static let get: Command = .onVault(
        "get", "Read a file, or a range of it.", form: "NAME [--offset N] [--length N] [--salvage] [-o OUT]",
        example: "vault get notes photos/1.heic -o 1.heic", options: [.offset, .length, .salvage, .output],
        operands: [.name]
    ) { arguments in
        let offset = try arguments.number(.offset) ?? 0
        let length = try arguments.number(.length)
        let output = try arguments.output()
        let vault = try arguments.vault()
        if arguments.has(.salvage) {
            let report = try arguments.writePlaintext(to: output) { output, progress in
                try vault.files.salvage(
                    named: arguments.operands[1], to: output, offset: offset, length: length, progress: progress)
            }
            return try report.conclude()
        }
        try arguments.writePlaintext(to: output) { output, progress in
            try vault.files.read(
                named: arguments.operands[1], to: output, offset: offset, length: length, progress: progress)
        }
    }

    private static let importFolder: Command = .onVault(
        "import", "Store each file below a folder, named by its relative path.", form: "FOLDER",
        details: "All of them are stored, or none. Symbolic links are named and passed over.",
        example: "vault import notes Documents",
        operands: [.otherFolder]
    ) { arguments in
        let vault = try arguments.vault()
        let skipped = try ProgressBar.showing {
            try vault.files.importFolder(atPath: arguments.operands[1], job: Job(progress: $0)).skipped
        }
        for path in skipped {
            Console.note("atrest: warning: passed over \(quoted(path)), which is not a regular file")
        }
    }

    private static let exportFolder: Command = .onVault(
        "export", "Write every file's plaintext below a folder.", form: "FOLDER",
        details:
            "It never writes outside FOLDER, and replaces nothing. A file that cannot be written does not stop the others. Databases and preferences are not exported.",
        example: "vault export notes Documents", operands: [.otherFolder]
    ) { arguments in
        let vault = try arguments.vault()
        let failures = try ProgressBar.showing {
            try vault.files.exportFolder(to: .folder(arguments.operands[1]), progress: $0).failures
        }
        var statuses: [ExitStatus] = []
        for (name, error) in failures.sorted(by: { $0.key < $1.key }) {
            let isNamed = error.message.contains(quoted(name)) || error.item?.kind == .catalog
            let message = isNamed ? error.message : "\(quoted(name)): \(error.message)"
            statuses.append(Console.report(error.reworded(message)))
        }
        if let worst = statuses.max(by: { $0.rawValue < $1.rawValue }) { throw worst }
    }

    private static let adopt: Command = .onVault(
        "adopt", "Take in a Tink file as it is, after verifying it.",
        form: "NAME IN --keyset F [--context TEXT | --context-hex HEX]",
        example: "vault adopt notes talk.mp4 talk.tink --keyset server.json",
        options: [.keyset, .context, .contextHex],
        operands: [.name, Operand(name: "IN")]
    ) { arguments in
        let input = try arguments.input(at: 2)
        guard let (keyset, context) = try arguments.keyset() else { throw arguments.misuse("--keyset is missing") }
        let vault = try arguments.vault()
        try ProgressBar.showing {
            try vault.files.adopt(
                input, named: arguments.operands[1], keyset: keyset, associatedData: context, progress: $0)
        }
    }

    private static let list: Command = .onVault(
        "ls", "List files.", form: "[PREFIX] [--json]", example: "vault ls notes photos/", options: [.json],
        operands: [Operand(name: "PREFIX", isRequired: false)]
    ) { arguments in
        let files = try arguments.vault().files.list(prefix: arguments.operand(1) ?? "")
        if arguments.has(.json) { return try Console.printJSON(elements: files.lazy.map(ListedFile.init)) }
        try Console.print(lines: files.lazy.map { ListedFile($0).line })
    }

    private static let move: Command = .onVault(
        "mv", "Rename a file. The new name must be free.", form: "NAME NEW",
        example: "vault mv notes draft.md final.md",
        operands: [.name, Operand(name: "NEW")]
    ) { try $0.vault().files.move(named: $0.operands[1], to: $0.operands[2]) }

    private static let remove: Command = .onVault(
        "rm", "Delete files: all of them, or none if one is not there.", form: "NAME...",
        example: "vault rm notes draft.md",
        operands: [Operand(name: "NAME", repeats: true)]
    ) { try $0.vault().files.delete(named: Array($0.operands.dropFirst())) }

    private static let evict: Command = .onVault(
        "evict", "Drop the least recently used cache files until the rest fit.", form: "--max-bytes N",
        example: "vault evict notes --max-bytes 500000000", options: [.maxBytes]
    ) { arguments in
        guard let budget = try arguments.number(.maxBytes) else { throw arguments.misuse("--max-bytes is missing") }
        try arguments.vault().evictCache(toFit: budget)
    }
}

private struct ListedFile: Encodable {
    let name: String
    let size: Int64
    let type: String
    let modified: String
    /// These two are left out when false.
    let cache: Bool?
    let unauthenticated: Bool?

    init(_ file: VaultFileInfo) {
        name = file.name
        size = file.size
        type = file.type.name
        modified = file.modificationDate.timestamp()
        cache = file.isCache ? true : nil
        unauthenticated = file.isAuthenticated ? nil : true
    }

    var line: String {
        let padding = String(repeating: " ", count: max(0, 12 - String(size).count))
        return "\(padding)\(size)  \(modified)  \(name.escapingControls)\(mark)"
    }

    private var mark: String {
        if cache != nil { return "  (cache)" }
        if unauthenticated != nil { return "  (unauthenticated)" }
        return ""
    }
}
