import AtRestLegacy
import Foundation

extension Option {
    fileprivate static let base64 = Option(name: "base64", letter: "a", help: "Write one line of base64.")
    fileprivate static let destination = Option(
        name: "vault", value: .path("DIR"), help: "The vault to move it into.")
    fileprivate static let name = Option(name: "name", value: .text("NAME"), help: "Its name in the vault.")
    fileprivate static let check = Option(
        name: "check", value: .choice(["signature", "utf8", "json"]),
        help: "Take a plaintext that is not of this kind for a wrong key.")
    fileprivate static let removeOriginal = Option(
        name: "remove", help: "Remove IN once the vault's copy is durable and has been read back.")
    fileprivate static let vaultPassphraseFile = Option(
        name: "vault-passphrase-file", value: .keyFile("F"), help: "Read the vault's passphrase from this file.")
}

extension Command {
    static let legacy = Command(
        name: "legacy",
        summary: "Open what other code has encrypted, and move it into a vault.",
        forms: ["COMMAND --format FORMAT [OPTIONS]"],
        examples: ["atrest legacy decrypt --format openssl --passphrase-file pass.txt --pbkdf2 -o notes.txt notes.enc"],
        subcommands: [decryptOld, encryptOld, migrate])

    private static let decryptOld = Command(
        name: "decrypt",
        summary: "Decrypt an old format, or any range of it.",
        forms: ["--format FORMAT OPTIONS [--check KIND] [--offset N] [--length N] [-o OUT] [IN]"],
        details: """
            Base64 is recognised. Only rncryptor and sealed-box are authenticated: for the others, about one wrong key in \
            255 gives rubbish and no error, and so does most damage.
            \(FormatChoice.table)
            """,
        examples: [
            "atrest legacy decrypt --format cbc --key-file old.key --iv 000102030405060708090a0b0c0d0e0f -o talk.mp4 talk.enc"
        ],
        options: FormatChoice.options + [.check, .offset, .length, .output],
        operands: [.input]
    ) { arguments in
        let choice = try FormatChoice.chosen(in: arguments)
        let offset = try arguments.number(.offset) ?? 0
        let length = try arguments.number(.length)
        let input = try arguments.input()
        let output = try arguments.output()
        let format = try arguments.checking(choice.make(arguments, false))
        try arguments.writePlaintext(to: output) { output, progress in
            try format.decrypt(input, to: output, offset: offset, length: length, progress: progress)
        }
    }

    private static let encryptOld = Command(
        name: "encrypt",
        summary: "Write an old format, for as long as an old app must read it.",
        forms: ["--format FORMAT OPTIONS [-a] [-o OUT] [IN]"],
        details: "It does not write openssl, rncryptor or ECB.\n" + FormatChoice.table,
        examples: ["atrest legacy encrypt --format sealed-box --key-file old.key -a -o name.b64 name.txt"],
        options: FormatChoice.options + [.base64, .output],
        operands: [.input]
    ) { arguments in
        let choice = try FormatChoice.chosen(in: arguments)
        guard choice.isWritable, arguments[.legacyMode] != "ecb" else {
            throw arguments.misuse(
                "\(choice.isWritable ? "ECB" : choice.name) is only read, and never written",
                hint: "use `atrest encrypt`")
        }
        let input = try arguments.input()
        let output = try arguments.output()
        guard arguments.has(.base64) || !Terminal.shows(arguments.outputPath) else {
            throw arguments.misuse("binary output is not sent to a terminal", hint: "use -o or -a")
        }
        let format = try choice.make(arguments, true)
        try ProgressBar.showing {
            try format.insecureEncrypt(input, to: output, inBase64: arguments.has(.base64), progress: $0)
        }
        let flaw = format.isAuthenticated ? "is a legacy format" : "is insecure: it is not authenticated"
        Console.note("atrest: warning: \(choice.name) \(flaw); write it only until the old app is gone")
    }

    private static let migrate = Command(
        name: "migrate",
        summary: "Move a file in an old format into a vault.",
        forms: [
            "--format FORMAT OPTIONS --vault DIR --name NAME [--check signature|utf8|json [--remove]] IN "
                + "[-i FILE | --vault-passphrase-file F | --pin-file F]"
        ],
        details: """
            No plaintext is written to disk, and nothing in the vault is replaced. If it is cut short, run it again. \
            --remove needs --check, except for sealed-box, and rncryptor with a passphrase. A check can miss an IV that \
            is nearly right, so look at one result before removing any original.
            \(FormatChoice.table)
            """,
        examples: [
            "atrest legacy migrate --format rncryptor --passphrase-file old.txt --vault notes --name 1.jpg --check signature --remove 1.rnc -i key.txt"
        ],
        options: FormatChoice.options + [
            .destination, .name, .check, .removeOriginal, .identity, .vaultPassphraseFile, .pinFile,
        ],
        operands: [Operand(name: "IN")]
    ) { arguments in
        let choice = try FormatChoice.chosen(in: arguments)
        let path = arguments.operands[0]
        let removes = arguments.has(.removeOriginal)
        guard let folder = arguments[.destination], let name = arguments[.name] else {
            throw arguments.misuse("--vault and --name are needed")
        }
        // A rerun finds the original gone, and the vault then says whether that is well.
        let isThere = try path == "-" || Files.status(of: path) != nil
        if isThere { _ = try arguments.input() }
        if removes, try arguments.readsKey(from: path) {
            throw arguments.misuse("\(quoted(path)) is a key file, so it is never removed")
        }
        let format = try arguments.checking(choice.make(arguments, false))
        if format.needsCheck { try arguments.require(.check, for: .removeOriginal) }
        let vault = try arguments.vault(at: folder, passphraseFrom: .vaultPassphraseFile)
        try ProgressBar.showing {
            try LegacyMigration(into: vault, removingOriginals: removes).migrateFile(
                atPath: path == "-" ? nil : path, format: format, named: name, job: Job(progress: $0))
        }
        if !isThere { Console.note("atrest: note: \(quoted(path)) is gone, and was migrated earlier") }
    }
}

extension Arguments {
    fileprivate func checking(_ format: LegacyFormat) -> LegacyFormat {
        switch self[.check] {
        case "signature": format.checking(.signature())
        case "utf8": format.checking(.utf8)
        case "json": format.checking(.json)
        default: format
        }
    }
}
