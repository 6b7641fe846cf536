import AtRest

extension Command {
    static let database = Command(
        name: "db",
        summary: "Work with encrypted SQLite databases, native or SQLCipher's.",
        forms: ["COMMAND DB KEY [OPTIONS]"],
        details:
            "KEY is --key-file F, --passphrase-file F, --passphrase-hex-file F or -p, with optional --format and --pragma. It can also be --vault DIR with -i FILE or a passphrase; DB is then a name in that vault.",
        examples: [
            "atrest keygen --type raw -o db.key",
            "atrest db encrypt notes.db --key-file db.key",
            "atrest db sql notes.db --key-file db.key 'SELECT count(*) FROM note'",
        ],
        subcommands: [.databaseSQL, encryptDatabase, decryptDatabase, rekeyDatabase, checkDatabase, salvageDatabase])

    private static let inPlace: String = """
        The result is verified before it takes its name, and a kill at any point leaves the old database or the new \
        one. Close every program that uses a database which is to be replaced: one that is idle cannot always be seen.
        """

    private static let encryptDatabase = Command(
        name: "encrypt",
        summary: "Encrypt a plain database, in place unless -o is given.",
        forms: ["PLAIN KEY [-o DB]"],
        details: inPlace,
        examples: ["atrest db encrypt notes.db --key-file db.key"],
        options: Option.databaseKey + [.output],
        operands: [Operand(name: "PLAIN")]
    ) { arguments in
        let path = arguments.operands[0]
        if arguments.has(.vault) {
            guard let name = arguments[.output] else { throw arguments.misuse("with --vault, -o NAME is needed") }
            _ = try arguments.input()
            let vault = try arguments.databaseVault()
            return try ProgressBar.showing {
                try vault?.importDatabase(.plain(atPath: path), named: name, progress: $0)
            }
        }
        try DatabaseKeyOptions.current.requireKey(in: arguments)
        _ = try arguments.input()
        let result = try DatabaseKeyOptions.current.file(
            at: arguments.databaseOutput() ?? path, from: arguments, isNew: true)
        try ProgressBar.showing { try DatabaseFile.plain(atPath: path).convert(to: result, progress: $0) }
    }

    private static let decryptDatabase = Command(
        name: "decrypt",
        summary: "Write a plain copy of an encrypted database.",
        forms: ["DB KEY -o PLAIN"],
        details: "A kill can leave a plain draft beside PLAIN. The next run with the same PLAIN removes it.",
        examples: ["atrest db decrypt notes.db --key-file db.key -o plain.db"],
        options: Option.databaseKey + [.output],
        operands: [Operand(name: "DB")]
    ) { arguments in
        guard let output = try arguments.databaseOutput() else { throw arguments.misuse("-o PLAIN is missing") }
        let file = try arguments.database()
        try ProgressBar.showing { try file.convert(to: .plain(atPath: output), progress: $0) }
    }

    private static let rekeyDatabase = Command(
        name: "rekey",
        summary: "Give a database a new key, and perhaps a new format.",
        forms: ["DB KEY (--new-key-file F | --new-passphrase-file F) [--new-format native|sqlcipher]"],
        details: inPlace,
        examples: ["atrest db rekey old.db --passphrase-file pass.txt --new-key-file db.key --new-format native"],
        options: Option.databaseKey + DatabaseKeyOptions.new.all,
        operands: [Operand(name: "DB")]
    ) { arguments in
        guard !arguments.has(.vault) else {
            throw arguments.misuse(
                "a vault's databases have no keys of their own to change", hint: "use `atrest vault rotate`")
        }
        try DatabaseKeyOptions.new.requireKey(in: arguments)
        let file = try arguments.database()
        let result = try DatabaseKeyOptions.new.file(
            at: arguments.operands[0], from: arguments, isNew: true, previous: file.format())
        try ProgressBar.showing { try file.convert(to: result, progress: $0) }
    }

    private static let checkDatabase = Command(
        name: "check",
        summary: "Authenticate every page, then run SQLite's integrity check.",
        forms: ["DB KEY"],
        details: "The status is 4 when there is damage.",
        examples: ["atrest db check notes.db --key-file db.key"],
        options: Option.databaseKey,
        operands: [Operand(name: "DB")]
    ) { arguments in
        let file = try arguments.database()
        let report = try ProgressBar.showing { try file.verify(progress: $0) }
        if !report.pagesAreAuthenticated {
            Console.note("atrest: warning: this format has no HMAC, so a changed page can go unnoticed")
        }
        for part in report.unchecked { Console.note("atrest: warning: not checked: \(part)") }
        guard !report.isIntact else { return try Console.print("ok") }
        let unlisted = report.damagedPageCount - Int64(report.damagedPages.count)
        let findings = report.damagedPages.map { "page \($0) is not authentic, or is missing" } + report.problems
        for line in findings { try Console.print(line.escapingControls) }
        if unlisted > 0 { try Console.print("and \(unlisted) more pages") }
        let more = findings.count > 1 ? ", and more" : ""
        throw AtRestError(.damaged, "the check of \(quoted(arguments.operands[0])) found damage: \(findings[0])\(more)")
    }

    private static let salvageDatabase = Command(
        name: "salvage",
        summary: "Write a new database, under the same key, of every row that can still be read.",
        forms: ["DB KEY -o NEW"],
        details:
            "DB is not changed. The status is 4 when anything was lost. With --vault, NEW is a name in that vault.",
        examples: ["atrest db salvage notes.db --key-file db.key -o saved.db"],
        options: Option.databaseKey + [.output],
        operands: [Operand(name: "DB")]
    ) { arguments in
        guard let name = arguments[.output] else { throw arguments.misuse("-o NEW is missing") }
        let report: DatabaseSalvageReport
        if let vault = try arguments.databaseVault() {
            report = try ProgressBar.showing {
                try vault.salvageDatabase(named: arguments.operands[0], as: name, progress: $0)
            }
        } else {
            let path = try arguments.databaseOutput() ?? name
            let file = try arguments.database()
            report = try ProgressBar.showing { try file.salvage(toPath: path, job: Job(progress: $0)) }
        }
        for note in report.notes { Console.note("atrest: warning: \(note)") }
        let whole = report.tables.filter(\.isComplete).map {
            "whole: the table \(quoted($0.name)), with \($0.rowCount) \($0.rowCount == 1 ? "row" : "rows")"
        }
        try Console.print(lines: whole + report.allLosses.map { "lost: \($0)".escapingControls })
        guard let first = report.allLosses.first else { return try Console.print("ok") }
        throw AtRestError(.damaged, "\(quoted(name)) was written, but \(first)")
    }
}

extension Arguments {
    /// The existing database that the first operand names.
    func database(creatingInVault: Bool = false) throws -> DatabaseFile {
        if let vault = try databaseVault() {
            var readOnly = DatabaseOptions()
            readOnly.isReadOnly = true
            readOnly.busyTimeout = .seconds(120)
            return try vault.databaseFile(
                named: operands[0], creating: creatingInVault, options: has(.readOnly) ? readOnly : nil)
        }
        try DatabaseKeyOptions.current.requireKey(in: self)
        _ = try input()
        return try DatabaseKeyOptions.current.file(at: operands[0], from: self)
    }

    fileprivate func databaseVault() throws -> Vault? {
        let own = DatabaseKeyOptions.current
        try allowOne(of: [.vault], [own.keyFile, own.passphraseHexFile, own.format, own.pragma])
        guard let folder = self[.vault] else { return nil }
        return try vault(at: folder)
    }

    fileprivate func databaseOutput() throws -> String? {
        guard self[.output] != "-" else { throw misuse("a database must be a file, not standard output") }
        // Only for its refusal of key files.
        _ = try output()
        return outputPath
    }
}
