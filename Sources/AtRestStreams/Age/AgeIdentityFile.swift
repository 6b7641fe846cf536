import AtRestCore
import AtRestKeys
import Foundation

/// An identity file, which may itself be an age file under a passphrase.
struct AgeIdentityFile: Sendable {
    let input: ByteInput
    let isLocked: Bool
    private let content: SecretBytes
    private let limits: Limits

    /// The identities in files that are not locked. Unsupported kinds are passed over when there is something else.
    static func identities(in files: [AgeIdentityFile], mayBeNone: Bool = false) throws -> [AgeIdentity] {
        var usable: [AgeIdentity] = []
        for file in files {
            usable += try file.identities(where: isUsableHere)
        }
        if !usable.isEmpty || mayBeNone { return usable }
        // Reading every line gives the error that names the unsupported one.
        return try files.flatMap { try $0.identities() }
    }

    private static func isUsableHere(_ line: String) -> Bool {
        if line.lowercased().hasPrefix(AgeIdentity.postQuantumPrefix) { return AgeIdentity.supportsPostQuantum }
        return AgeKeyText(line) != .unsupportedIdentity
    }

    /// Nil for a file of age's own identities.
    func deviceKey() throws -> DeviceKey? {
        guard DeviceKey.isKeyFile(content) else { return nil }
        let key = try DeviceKey(file: content, named: input.name)
        try key.require(.agreement)
        return key
    }

    func identities(where isWanted: (String) -> Bool = { _ in true }) throws -> [AgeIdentity] {
        guard !DeviceKey.isKeyFile(content) else {
            throw AtRestError(
                .invalidArgument, "\(input.name) holds a device key, which cannot serve here",
                hint: "a vault takes an age identity, or keys of its own on a device")
        }
        let entries = try TextFile(content, named: input.name).entries
        guard !entries.isEmpty else { throw AtRestError(.invalidArgument, "\(input.name) holds no identity") }
        return try entries.filter { isWanted($0.text) }.map {
            try AgeIdentity($0.text, place: "line \($0.lineNumber) of \(input.name)")
        }
    }

    func unlocked(passphrase: (@Sendable () throws -> Passphrase)?) throws -> AgeIdentityFile {
        guard isLocked else { return self }
        guard let passphrase else {
            throw AtRestError(.keyMissing, "\(input.name) is protected by a passphrase, and none was given")
        }
        do {
            var plaintext = try Decryptor(limits: limits, passphrase: passphrase).decrypt(content.insecureExport())
            defer { plaintext.wipe() }
            return AgeIdentityFile(input: input, isLocked: false, content: SecretBytes(plaintext), limits: limits)
        } catch let error as AtRestError where error.code == .wrongKey || error.code == .damaged {
            throw error.reworded("cannot unlock \(input.name): \(error.message)")
        }
    }
}

extension AgeIdentityFile {
    init(_ input: ByteInput, limits: Limits) throws {
        let content = try input.readKeyFile(limits: limits)
        var data = content.insecureExport()
        defer { data.wipe() }
        let isLocked = FileType(recognizing: data, fileSize: nil) == .age
        self.init(input: input, isLocked: isLocked, content: content, limits: limits)
        guard isLocked else { return }
        let stream = try LookaheadStream(ByteInput.data(data).open(job: Job()).stream)
        guard try AgeSummary(of: stream, limits: limits).scryptWorkFactor != nil else {
            throw AtRestError(
                .invalidArgument, "\(input.name) is an encrypted file, not an identity file",
                hint: "check whether the identity and the input are the wrong way round")
        }
    }
}
