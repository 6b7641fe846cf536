import AtRest

extension Option {
    fileprivate static let type = Option(
        name: "type", value: .choice(["age", "pq", "tink", "raw"]),
        help: "An age identity (the default), a post-quantum one, a Tink JSON keyset, or 64 hex digits.")
    fileprivate static let toRecipient = Option(
        name: "to-recipient", letter: "y", help: "Print the recipient of each identity in FILE.")
}

extension Command {
    static let keygen = Command(
        name: "keygen",
        summary: "Make a key, or print an identity's recipient.",
        forms: ["[--type age|pq|tink|raw] [-o FILE]", "-y [--passphrase-file F] [FILE]"],
        details: "An existing file is never overwritten. Keep a copy of the key: without it, the data is gone.",
        examples: ["atrest keygen -o key.txt", "atrest keygen -y key.txt"],
        options: [.type, .output, .toRecipient, .passphraseFile],
        operands: [Operand(name: "FILE", isRequired: false)]
    ) { arguments in
        try arguments.allowOne(of: [.toRecipient], [.type])
        try arguments.require(.toRecipient, for: .passphraseFile)
        if arguments.has(.toRecipient) { return try printRecipients(arguments) }
        guard arguments.operands.isEmpty else {
            throw arguments.misuse("keygen takes a file only after -o or -y", hint: "name the new key's file with -o")
        }
        let output = try arguments.output()
        switch arguments[.type] {
        case "tink":
            try TinkKeyset.generate().insecureExport(to: output)
        case "raw":
            try SecretBytes.random().insecureExportHex(to: output)
        default:
            let identity = try arguments[.type] == "pq" ? AgeIdentity.generatePostQuantum() : .generate()
            try identity.insecureExport(to: output)
            if !Terminal.shows(arguments.outputPath) { Console.note("Public key: \(identity.recipient)") }
        }
    }

    private static func printRecipients(_ arguments: Arguments) throws {
        let input = try arguments.input()
        let output = try arguments.output()
        let recipients = try AgeRecipient.load(fromIdentities: input) {
            try arguments.passphraseFromFile() ?? PassphrasePrompt.existing(for: input.name)
        }
        let text = recipients.map { "\($0)\n" }.joined()
        try output.neverReplacing.write(ByteBuffer(copying: Array(text.utf8)))
    }
}
