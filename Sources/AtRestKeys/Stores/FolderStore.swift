import AtRestCore
import Foundation

/// Files in a folder. It protects nothing, so it is only for the handles of keys, and never offered as a secret store.
struct FolderStore: SecretStore {
    let path: String

    var kind: String { "folder" }

    func secret(named name: String) throws -> SecretBytes? {
        guard let opened = try OpenFile.readingIfPresent(file(name)) else { return nil }
        return try ByteInput.opened(opened).readKeyFile(limits: Limits())
    }

    func addSecret(_ secret: SecretBytes, named name: String) throws {
        try write(secret, named: name, replacing: false)
    }
    func setSecret(_ secret: SecretBytes, named name: String) throws { try write(secret, named: name, replacing: true) }

    func deleteSecret(named name: String) throws {
        guard try Files.status(of: file(name)) != nil else { return }
        try Files.remove(file(name))
        try Folders.sync(path)
    }

    func names(withPrefix prefix: String) throws -> [String] {
        let files = try Folders.names(in: path).filter { $0.hasSuffix(".pem") }
        let names = files.compactMap { $0.dropLast(".pem".count).removingPercentEncoding }
        return names.filter { $0.utf8.starts(with: prefix.utf8) }
    }

    private func write(_ secret: SecretBytes, named name: String, replacing: Bool) throws {
        try Folders.make(path)
        try ByteOutput.file(atPath: file(name), replacing: replacing).write(secret.buffer)
    }

    private func file(_ name: String) throws -> String {
        let escaped = FilePaths.fileName(escaping: name)
        guard escaped.count <= 250 else {
            throw AtRestError(
                .invalidArgument, "the label is too long for a file's name", hint: "keep it within 75 bytes")
        }
        return FilePaths.joining(path, escaped + ".pem")
    }
}
