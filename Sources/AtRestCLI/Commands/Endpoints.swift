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
    func input(at index: Int = 0) throws -> ByteInput {
        let path = operand(index) ?? "-"
        guard (keyFilePaths + [path]).count(where: { $0 == "-" }) <= 1 else {
            throw misuse("standard input can be read only once", hint: "name a file for the key or for the input")
        }
        if path != "-" {
            _ = try Files.attempt("open \(quoted(path))") { try Files.system.status(path, followingLinks: true) }
        }
        return .argument(path)
    }

    func output(replacing: Bool = true) throws -> ByteOutput {
        guard let path = outputPath else { return .handle(.standardOutput) }
        if try isKeyFile(path) {
            throw AtRestError(
                .alreadyExists, "\(quoted(path)) is a key file, and those are never overwritten",
                hint: "choose another name, or delete the file yourself if nothing needs its key")
        }
        return .file(atPath: path, replacing: replacing)
    }

    /// Whether this command reads its keys from the file, or the file holds a key of any kind that `keygen` makes.
    private func isKeyFile(_ path: String) throws -> Bool {
        guard let status = try Files.status(of: path), status.kind == .file else { return false }
        if try keyFilePaths.contains(where: { try Files.status(of: $0)?.isSameFile(as: status) == true }) {
            return true
        }
        guard status.size <= 64 << 10 else { return false }
        // Any failure only means that the file is something else.
        let file = ByteInput.file(atPath: path)
        return (try? AgeIdentity.load(from: file)) != nil || (try? TinkKeyset.load(from: file)) != nil
            || (try? SecretBytes.loadHex(from: file))?.count == 32
    }

    /// Runs a job that writes plaintext to the output, guarding a terminal and showing progress.
    func writePlaintext(to output: ByteOutput, _ work: (ByteOutput, ProgressHandler?) throws -> Void) throws {
        guard Terminal.shows(outputPath) else { return try ProgressBar.showing { try work(output, $0) } }
        let terminal = TerminalText(output)
        try work(terminal.output, nil)
        try terminal.finish()
    }
}
