import AtRest

/// The options that give a database's key and format. `rekey` has two sets of them.
struct DatabaseKeyOptions {
    let keyFile: Option
    let passphraseFile: Option
    let passphraseHexFile: Option
    let prompt: Option
    let format: Option
    let pragma: Option

    static let current = DatabaseKeyOptions(
        keyFile: Option(
            name: "key-file", value: .keyFile("F"), help: "Read the key in hex: 64 digits, or SQLCipher's 96 or 160."),
        passphraseFile: .passphraseFile,
        passphraseHexFile: Option(
            name: "passphrase-hex-file", value: .keyFile("F"),
            help: "Read, in hex, the bytes that an app gave to sqlite3_key."),
        prompt: Option(name: "passphrase", letter: "p", help: "Ask for the passphrase."),
        format: Option(
            name: "format", value: .choice(["native", "sqlcipher"]),
            help: "New databases are native, and existing ones are recognised, unless this says otherwise."),
        pragma: Option(
            name: "pragma", value: .text("NAME=VALUE"), repeats: true,
            help: "One of SQLCipher's settings, such as cipher_page_size=8192. It implies that format."))

    static let new = DatabaseKeyOptions(
        keyFile: Option(name: "new-key-file", value: .keyFile("F"), help: "Read the new key in hex."),
        passphraseFile: Option(name: "new-passphrase-file", value: .keyFile("F"), help: "Read the new passphrase."),
        passphraseHexFile: Option(
            name: "new-passphrase-hex-file", value: .keyFile("F"), help: "Read the new passphrase's bytes in hex."),
        prompt: Option(name: "new-passphrase", help: "Ask for the new passphrase."),
        format: Option(
            name: "new-format", value: .choice(["native", "sqlcipher"]), help: "Change the format as well."),
        pragma: Option(
            name: "new-pragma", value: .text("NAME=VALUE"), repeats: true,
            help: "A setting for the SQLCipher result. With none, it keeps those that it had."))

    var all: [Option] { [keyFile, passphraseFile, passphraseHexFile, prompt, format, pragma] }

    func requireKey(in arguments: Arguments) throws {
        try arguments.require(.vault, for: .identity, .pinFile)
        try arguments.allowOne(of: [keyFile], [passphraseFile], [passphraseHexFile], [prompt])
        guard ![keyFile, passphraseFile, passphraseHexFile, prompt].contains(where: arguments.has) else { return }
        throw arguments.misuse(
            "no key was given", hint: "use \(keyFile.spelling), \(passphraseFile.spelling) or \(prompt.spelling)")
    }

    /// `previous` is the format that the database has now, when it is being converted.
    func file(at path: String, from arguments: Arguments, isNew: Bool = false, previous: DatabaseFormat? = nil) throws
        -> DatabaseFile
    {
        try requireKey(in: arguments)
        guard path != "-" else { throw arguments.misuse("a database must be a file, not standard input or output") }
        var options = DatabaseOptions(format: try chosenFormat(arguments, previous: previous))
        options.isReadOnly = arguments.has(.readOnly)
        let key: DatabaseKey =
            if let file = arguments[keyFile] {
                .raw(try SecretBytes.loadHex(from: .argument(file)))
            } else if let file = arguments[passphraseFile] {
                .passphrase(try Passphrase.load(from: .argument(file)))
            } else if let file = arguments[passphraseHexFile] {
                .passphraseBytes(try SecretBytes.loadHex(from: .argument(file)))
            } else {
                .passphrase(try isNew ? PassphrasePrompt.new() : PassphrasePrompt.existing(for: quoted(path)))
            }
        return try DatabaseFile(atPath: path, key: key, options: options)
    }

    private func chosenFormat(_ arguments: Arguments, previous: DatabaseFormat?) throws -> DatabaseFormat? {
        switch (arguments[format], arguments.values(of: pragma)) {
        case (nil, []): previous
        case ("native", []): .native
        case ("native", _): throw arguments.misuse("\(pragma.spelling) is for SQLCipher's format, not the native one")
        case (_, []): .sqlCipher(previous?.sqlCipherSettings ?? .version4)
        case (_, let pragmas): .sqlCipher(try SQLCipherSettings(pragmas: pragmas))
        }
    }
}

extension Option {
    static let vault = Option(name: "vault", value: .path("DIR"), help: "DB is a name in this vault.")
    static let readOnly = Option(name: "read-only", help: "Refuse every write.")
    static let databaseKey: [Option] = DatabaseKeyOptions.current.all + [.vault, .identity, .pinFile]
}
