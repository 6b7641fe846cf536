import AtRest

extension Command {
    static let decrypt = Command(
        name: "decrypt",
        summary: "Decrypt a file, or any range of it.",
        forms: [
            "[-i FILE]... [--passphrase-file F] [--offset N] [--length N] [--salvage] [-o OUT] [IN]",
            "--keyset F [--context TEXT | --context-hex HEX] [--offset N] [--length N] [--salvage] [-o OUT] [IN]",
        ],
        details: """
            Armor is recognised, and a passphrase is asked for when one is needed. A range is clipped at the end.
            Every byte is authenticated before it is written. After a failure, standard output has had the part in \
            front of the damage, so check the status; a file named by -o is left as it was.
            """,
        examples: [
            "atrest decrypt -i key.txt -o talk.mp4 talk.mp4.age",
            "atrest decrypt -i key.txt --offset 3000000000 --length 65536 -o part.bin talk.mp4.age",
        ],
        options: [.identity, .passphraseFile, .keyset, .context, .contextHex, .offset, .length, .salvage, .output],
        operands: [.input]
    ) { arguments in
        try arguments.allowOne(of: [.identity, .passphraseFile], [.keyset])
        let offset = try arguments.number(.offset) ?? 0
        let length = try arguments.number(.length)
        let input = try arguments.input()
        let output = try arguments.output()
        let decryptor = try decryptor(for: arguments, input: input)
        if arguments.has(.salvage) {
            let report = try arguments.writePlaintext(to: output) { output, progress in
                try decryptor.salvage(input, to: output, offset: offset, length: length, progress: progress)
            }
            return try report.conclude()
        }
        try arguments.writePlaintext(to: output) { output, progress in
            try decryptor.decrypt(input, to: output, offset: offset, length: length, progress: progress)
        }
    }

    private static func decryptor(for arguments: Arguments, input: ByteInput) throws -> Decryptor {
        if let (keyset, context) = try arguments.keyset() { return Decryptor(keyset: keyset, associatedData: context) }
        let given = try arguments.passphraseFromFile()
        return try Decryptor(identityFiles: arguments.values(of: .identity).map(ByteInput.argument)) { file in
            try given ?? PassphrasePrompt.existing(for: (file ?? input).name)
        }
    }
}
