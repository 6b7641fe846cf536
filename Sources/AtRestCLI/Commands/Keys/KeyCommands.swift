import AtRest
import Foundation

extension Option {
    fileprivate static let keyDevice = Option(
        name: "device", value: .choice(["tpm", "secure-enclave", "software"]), help: "Where the key is kept.")
    fileprivate static let usage = Option(
        name: "usage", value: .choice(["agreement", "signing"]), help: "What it is for. By default, agreement.")
    fileprivate static let age = Option(name: "age", help: "Print it as an age recipient.")
    fileprivate static let info = Option(name: "info", value: .text("TEXT"), help: "The KDF's shared info.")
    fileprivate static let keyLength = Option(
        name: "length", value: .text("N"), help: "The bytes to derive. By default, 32.")
    fileprivate static let zeroIV = Option(name: "zero-iv", help: "Apple's older form of ECIES.")
}

extension Operand {
    fileprivate static let keyFile = Operand(name: "KEYFILE")
    fileprivate static let publicKey = Operand(name: "PUBLIC.pem")
}

extension Command {
    static let key = Command(
        name: "key", summary: "Make and use P-256 keys that never leave this device.", forms: ["COMMAND [OPTIONS]"],
        details:
            "Any P-256 private key in PEM form serves as a software KEYFILE. `atrest decrypt -i KEYFILE` opens age files.",
        examples: ["atrest key create --device tpm -o device.key", "atrest key public device.key --age"],
        subcommands: [createKey, printPublicKey, sign, verifySignature, agree, seal, open, deleteKey])

    private static let createKey = Command(
        name: "create", summary: "Make a key.",
        forms: ["--device tpm|secure-enclave|software [--usage agreement|signing] -o KEYFILE"],
        details: "The key is gone without its file, and an existing file is never overwritten.",
        examples: ["atrest key create --device tpm --usage signing -o login.key"],
        options: [.keyDevice, .usage, .output]
    ) { arguments in
        guard let kind = arguments[.keyDevice], arguments.has(.output) else {
            throw arguments.misuse("--device and -o are both needed")
        }
        guard let device = Platform.device(ofKind: kind) else {
            throw arguments.misuse("this system has no \(kind)", hint: "use \(Platform.hardware.kind) or software")
        }
        let output = try arguments.output()
        let key = try DeviceKey(generatingOn: device, for: arguments[.usage] == "signing" ? .signing : .agreement)
        try key.insecureExport(to: output)
        if !device.isHardware {
            Console.note("atrest: warning: this is a software key, so whoever reads its file has it")
        }
    }

    private static let printPublicKey = Command(
        name: "public", summary: "Print a key's public half.", forms: ["KEYFILE [--age]"],
        examples: ["atrest key public login.key > login.pem"],
        options: [.age], operands: [.keyFile]
    ) { arguments in
        let key = try arguments.deviceKey()
        if arguments.has(.age) {
            try key.require(.agreement)
            try Console.print(AgeRecipient(key.publicKey).description)
        } else {
            try Console.print(String(key.publicKey.pem.dropLast()))
        }
    }

    private static let sign = Command(
        name: "sign", summary: "Sign with ECDSA and SHA-256, in DER.", forms: ["KEYFILE [-o OUT] [IN]"],
        examples: ["atrest key sign login.key -o report.sig report.pdf"], options: [.output],
        operands: [.keyFile, .input]
    ) { arguments in
        let input = try arguments.input(at: 1, besides: 0..<1)
        let output = try arguments.binaryOutput()
        let key = try arguments.deviceKey()
        let signature = try ProgressBar.showing { try key.signature(for: input, progress: $0) }
        try signature.withBuffer(output.write)
    }

    private static let verifySignature = Command(
        name: "verify", summary: "Check a signature. The status is 1 when it is not good.",
        forms: ["PUBLIC.pem SIGNATURE [IN]"],
        examples: ["atrest key verify login.pem report.sig report.pdf"],
        operands: [.publicKey, Operand(name: "SIGNATURE"), .input]
    ) { arguments in
        let input = try arguments.input(at: 2, besides: 0..<2)
        let key = try P256PublicKey.load(from: .argument(arguments.operands[0]))
        let signature = try ByteInput.argument(arguments.operands[1]).readKeyFile(limits: Limits()).insecureExport()
        do {
            if try ProgressBar.showing({ try key.isValidSignature(signature, for: input, progress: $0) }) {
                return try Console.print("ok")
            }
            Console.note("atrest: error: the signature is not this key's for this data")
        } catch let error as AtRestError where error.code == .damaged {
            _ = Console.report(error)
        }
        throw ExitStatus.no
    }

    private static let agree = Command(
        name: "agree", summary: "Print a key from ECDH and the X9.63 KDF, in hex.",
        forms: ["KEYFILE PUBLIC.pem [--info TEXT] [--length N]"],
        examples: ["atrest key agree device.key server.pem --info com.example.notes"], options: [.info, .keyLength],
        operands: [.keyFile, .publicKey]
    ) { arguments in
        let peer = try P256PublicKey.load(from: arguments.input(at: 1, besides: 0..<1))
        let count = Int(clamping: try arguments.number(.keyLength) ?? 32)
        let derived = try arguments.deviceKey().deriveKey(
            with: peer, sharedInfo: Data((arguments[.info] ?? "").utf8), count: count)
        try derived.insecureExportHex(to: .handle(.standardOutput))
    }

    private static let seal = Command(
        name: "seal", summary: "Encrypt a message with Apple's ECIES.", forms: ["PUBLIC.pem [--zero-iv] [-o OUT] [IN]"],
        examples: ["atrest key seal device.pem -o token.ecies token.txt"], options: [.zeroIV, .output],
        operands: [.publicKey, .input]
    ) { arguments in
        let input = try arguments.input(at: 1, besides: 0..<1)
        let output = try arguments.binaryOutput()
        let key = try P256PublicKey.load(from: .argument(arguments.operands[0]))
        let plaintext = try message(in: input, limit: Limits().messageBytes - ECIES.overhead)
        try key.seal(plaintext, as: arguments.form).withBuffer(output.write)
    }

    private static let open = Command(
        name: "open", summary: "Decrypt a message in Apple's ECIES.", forms: ["KEYFILE [--zero-iv] [-o OUT] [IN]"],
        examples: ["atrest key open device.key token.ecies"], options: [.zeroIV, .output], operands: [.keyFile, .input]
    ) { arguments in
        let input = try arguments.input(at: 1, besides: 0..<1)
        let output = try arguments.output()
        let key = try arguments.deviceKey()
        let plaintext = try key.open(message(in: input, limit: Limits().messageBytes), as: arguments.form)
        try arguments.writePlaintext(to: output) { output, _ in try plaintext.withBuffer(output.write) }
    }

    private static let deleteKey = Command(
        name: "delete", summary: "Delete a key for good.", forms: ["KEYFILE --yes"],
        details: "The file is all there is of it, so any copy of the file still works. A key that is gone is no error.",
        examples: ["atrest key delete login.key --yes"], options: [.yes], operands: [.keyFile]
    ) { arguments in
        guard arguments.has(.yes) else {
            throw arguments.misuse("deleting a key cannot be undone", hint: "add --yes to do it")
        }
        guard try Files.status(of: arguments.operands[0]) != nil,
            let path = try FilePaths.finalTarget(of: arguments.operands[0])
        else { return }
        do {
            guard try Files.status(of: path)?.kind == .file else {
                throw AtRestError(.invalidArgument, "it is not a file")
            }
            _ = try DeviceKey.load(from: .file(atPath: path))
        } catch let error as AtRestError where error.code == .invalidArgument {
            throw AtRestError(
                error.code, "\(quoted(path)) is not a device key, so it was not deleted", hint: error.message)
        }
        try Files.remove(path)
        try Folders.sync(FilePaths.folder(of: path))
    }

    private static func message(in input: ByteInput, limit: Int) throws -> Data {
        Data(try input.readAll(limit: limit, of: "an ECIES message", raise: "messageBytes"))
    }
}

extension Arguments {
    fileprivate var form: ECIES { has(.zeroIV) ? .zeroIV : .variableIV }

    fileprivate func deviceKey() throws -> DeviceKey { try DeviceKey.load(from: .argument(operands[0])) }

    fileprivate func binaryOutput() throws -> ByteOutput {
        guard !Terminal.shows(outputPath) else { throw TerminalText.refusal("the output is binary", or: "") }
        return try output()
    }
}
