import AtRestCore
import Foundation

/// The lines of an identity file, decrypted first if it is itself an age file.
struct AgeIdentityFile {
    private let name: String
    private let entries: [TextFile.Entry]

    init(_ input: ByteInput, limits: Limits, passphrase: (@Sendable () throws -> Passphrase)?) throws {
        var content = try input.readKeyFile(limits: limits)
        var data = content.insecureExport()
        defer { data.wipe() }
        if FileType(recognizing: data, fileSize: nil) == .age {
            content = try Self.decrypt(data, named: input.name, limits: limits, passphrase: passphrase)
        }
        name = input.name
        entries = try TextFile(content, named: name).entries
    }

    func identities(skippingUnsupported: Bool) throws -> [AgeIdentity] {
        guard !entries.isEmpty else { throw AtRestError(.invalidArgument, "\(name) holds no identity") }
        let supported = entries.filter { AgeKeyText($0.text) != .unsupportedIdentity }
        return try (skippingUnsupported && !supported.isEmpty ? supported : entries).map {
            try AgeIdentity($0.text, place: "line \($0.lineNumber) of \(name)")
        }
    }

    private static func decrypt(
        _ data: Data, named name: String, limits: Limits, passphrase: (@Sendable () throws -> Passphrase)?
    ) throws -> SecretBytes {
        guard
            try AgeSummary(of: LookaheadStream(ByteInput.data(data).open(job: Job()).stream), limits: limits)
                .scryptWorkFactor != nil
        else {
            throw AtRestError(
                .invalidArgument, "\(name) is an encrypted file, not an identity file",
                hint: "check whether the identity and the input are the wrong way round")
        }
        guard let passphrase else {
            throw AtRestError(.keyMissing, "\(name) is protected by a passphrase, and none was given")
        }
        do {
            var plaintext = try Decryptor(limits: limits, passphrase: passphrase).decrypt(data)
            defer { plaintext.wipe() }
            return SecretBytes(plaintext)
        } catch let error as AtRestError where error.code == .wrongKey || error.code == .damaged {
            throw AtRestError(error.code, "cannot unlock \(name): \(error.message)", hint: error.hint)
        }
    }
}
