import AtRest

extension Option {
    static let recipient = Option(
        name: "recipient", letter: "r", value: .text("RECIPIENT"), repeats: true,
        help: "Encrypt to this age recipient, age1….")
    static let askPassphrase = Option(name: "passphrase", letter: "p", help: "Ask for a new passphrase.")
    fileprivate static let recipientsFile = Option(
        name: "recipients-file", letter: "R", value: .keyFile("FILE"), repeats: true,
        help: "Encrypt to the recipients in this file, one a line.")
    fileprivate static let armor = Option(
        name: "armor", letter: "a", help: "Write text instead of binary. Reading a range of it reads it all.")
}

extension Command {
    static let encrypt = Command(
        name: "encrypt",
        summary: "Encrypt a file of any size, in age's or Tink's format.",
        forms: [
            "(-r RECIPIENT | -R FILE | -i FILE)... [-a] [-o OUT] [IN]",
            "(-p | --passphrase-file F) [-a] [-o OUT] [IN]",
            "--keyset F [--context TEXT | --context-hex HEX] [-o OUT] [IN]",
        ],
        details: "OUT may be the input. It is replaced only when the whole job has succeeded.",
        examples: [
            "atrest encrypt -i key.txt -o talk.mp4.age talk.mp4",
            "tar c photos | atrest encrypt -p -o photos.tar.age",
        ],
        options: [
            .recipient, .recipientsFile, .identity, .askPassphrase, .passphraseFile, .armor, .keyset, .context,
            .contextHex, .output,
        ],
        operands: [.input]
    ) { arguments in
        let recipientOptions: [Option] = [.recipient, .recipientsFile, .identity]
        try arguments.allowOne(of: recipientOptions, [.askPassphrase], [.passphraseFile], [.keyset])
        try arguments.allowOne(of: [.armor], [.keyset])
        guard (recipientOptions + [.askPassphrase, .passphraseFile, .keyset]).contains(where: arguments.has) else {
            throw arguments.misuse("no key was given", hint: "use -r, -R, -i, -p, --passphrase-file or --keyset")
        }
        let input = try arguments.input()
        let output = try arguments.output()
        let isShown = Terminal.shows(arguments.outputPath)
        if isShown, !arguments.has(.armor) {
            throw TerminalText.refusal("the output is binary", or: arguments.has(.keyset) ? "" : ", use -a for text")
        }
        let encryptor = try encryptor(for: arguments)
        try ProgressBar.showing(unless: isShown) { try encryptor.encrypt(input, to: output, progress: $0) }
    }

    private static func encryptor(for arguments: Arguments) throws -> Encryptor {
        if let (keyset, context) = try arguments.keyset() { return Encryptor(keyset: keyset, associatedData: context) }
        let passphrase = try arguments.has(.askPassphrase) ? PassphrasePrompt.new() : arguments.passphraseFromFile()
        if let passphrase {
            return try Encryptor(passphrase: passphrase, armored: arguments.has(.armor))
        }
        let recipients = try arguments.options.flatMap { option, value -> [AgeRecipient] in
            switch option {
            case .recipient: [try recipient(value)]
            case .recipientsFile: try AgeRecipient.load(from: .argument(value))
            case .identity:
                try AgeRecipient.load(fromIdentities: .argument(value)) {
                    try PassphrasePrompt.existing(
                        for: quoted(value), otherwise: "encrypt to its recipient, which `atrest keygen -y` prints")
                }
            default: []
            }
        }
        return try Encryptor(recipients: recipients, armored: arguments.has(.armor))
    }

    private static func recipient(_ text: String) throws -> AgeRecipient {
        do {
            return try AgeRecipient(text)
        } catch let error as AtRestError where (try? Files.status(of: text))?.kind == .file {
            throw AtRestError(error.code, error.message, hint: "for a file, use -R (recipients) or -i (identities)")
        }
    }
}
