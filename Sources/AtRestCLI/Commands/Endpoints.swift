import AtRest
import Foundation

extension ByteInput {
    /// A path from the command line, where `-` is standard input.
    static func argument(_ path: String) -> ByteInput { path == "-" ? .handle(.standardInput) : .file(atPath: path) }
}

extension Arguments {
    /// Nil for standard output.
    var outputPath: String? { self[.output].flatMap { $0 == "-" ? nil : $0 } }

    private var keyFilePaths: [String] {
        options.compactMap { option, value in
            if case .keyFile = option.value { value } else { nil }
        }
    }

    /// Call before asking for a passphrase, so that no one types it in vain.
    /// `besides` are the operands that are read too.
    func input(at index: Int = 0, besides others: Range<Int> = 0..<0) throws -> ByteInput {
        let path = operand(index) ?? "-"
        let paths = keyFilePaths + operands[others] + [path]
        for (index, first) in paths.enumerated() {
            let isReadTwice = try paths[..<index].contains { try Self.isSameStream(first, $0) }
            guard isReadTwice else { continue }
            throw misuse("standard input or a pipe can be read only once", hint: "name a file for the key or the input")
        }
        if path != "-" {
            // After -p, a word that names no file is likely to be the passphrase itself.
            let name = options.contains { $0.option.letter == "p" } ? "the input (-p takes no value)" : quoted(path)
            _ = try Files.attempt("open \(name)") { try Files.system.status(path, followingLinks: true) }
        } else if operand(index) == nil, Terminal.isStandardInput {
            // The file's name may have been forgotten, and an empty input would then replace what is stored.
            Console.note("atrest: no input was named, so it is what you type: end with Ctrl-D, or cancel with Ctrl-C")
        }
        return .argument(path)
    }

    func output() throws -> ByteOutput {
        guard let path = outputPath else { return .handle(.standardOutput) }
        _ = try Files.attempt("create \(quoted(path))") {
            try Files.system.status(FilePaths.folder(of: path), followingLinks: true)
        }
        try VaultPart.refuseToReplace(path)
        if try isKeyFile(path) {
            throw AtRestError(
                .alreadyExists, "\(quoted(path)) holds a key, or looks as if it does, so it is never overwritten",
                hint: "choose another name, or delete the file yourself if nothing needs its key")
        }
        return .file(atPath: path)
    }

    func readsKey(from path: String) throws -> Bool {
        guard let status = try Files.status(of: path) else { return false }
        return try keyFilePaths.contains { try Self.status(ofInput: $0)?.isSameFile(as: status) == true }
    }

    /// Whether this command reads its keys from the file, or the file holds a secret key.
    private func isKeyFile(_ path: String) throws -> Bool {
        guard let status = try Files.status(of: path), status.kind == .file else { return false }
        if try readsKey(from: path) { return true }
        guard status.size <= 64 << 10 else { return false }
        let content = try ByteInput.file(atPath: path).readKeyFile(limits: Limits()).insecureExport()
        let identity = #"(?mi)^\W*(AGE-(SECRET-KEY|PLUGIN)-[A-Z0-9-]{50}|BEGIN [A-Z0-9 ]*PRIVATE KEY-----)"#
        // A failure to parse only means that the file is something else.
        return String(decoding: content, as: UTF8.self).range(of: identity, options: .regularExpression) != nil
            || (try? TinkKeyset.load(from: .data(content))) != nil
            || [32, 48, 80].contains((try? SecretBytes.loadHex(from: .data(content)))?.count)
    }

    private static func status(ofInput path: String) throws -> FileStatus? {
        try path == "-" ? OpenFile(.standardInput, named: "standard input").status : Files.status(of: path)
    }

    /// Whether reading one would use up the other, as with `-` and `/dev/stdin` on a pipe.
    private static func isSameStream(_ first: String, _ second: String) throws -> Bool {
        if first == "-", second == "-" { return true }
        guard let status = try status(ofInput: first), status.kind == .pipe else { return false }
        return try self.status(ofInput: second)?.isSameFile(as: status) == true
    }

    /// Runs a job that writes plaintext to the output, guarding a terminal and showing progress.
    func writePlaintext<Result>(to output: ByteOutput, _ work: (ByteOutput, ProgressHandler?) throws -> Result) throws
        -> Result
    {
        guard Terminal.shows(outputPath) else { return try ProgressBar.showing { try work(output, $0) } }
        let terminal = TerminalText(output)
        let result = try work(terminal.output, nil)
        try terminal.finish()
        return result
    }
}
