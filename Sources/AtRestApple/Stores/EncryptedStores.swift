import AtRest
import Foundation

/// The stores of a Core Data or SwiftData container, which have been loaded and found to be encrypted.
public struct EncryptedStores: Sendable {
    /// The folders that they are in.
    public let folders: [EncryptedFolder]
    private let files: [DatabaseFile]
    private let accepted: Set<AcceptedPlaintext>

    /// Registers the folder of each store, unless the stores would keep data in the clear that is not accepted.
    init(registering urls: [URL], with vault: Vault, plaintext: [AcceptedPlaintext], accepted: Set<AcceptedPlaintext>)
        throws
    {
        try Self.refuse(plaintext, except: accepted)
        var folders: [EncryptedFolder] = []
        var files: [DatabaseFile] = []
        // Core Data takes that path for a store in memory.
        for url in urls where url.path != "/dev/null" {
            let folder = try vault.encryptDatabases(in: url.deletingLastPathComponent())
            files.append(try folder.databaseFile(at: url))
            if !folders.contains(where: { $0.url == folder.url }) { folders.append(folder) }
        }
        self.folders = folders
        self.files = files
        self.accepted = accepted
    }

    /// Throws unless each store is now a file that opens with the vault's keys, and nothing beside it is plain.
    func checkAfterLoading() throws {
        for file in files { _ = try file.format() }
        for folder in folders { try folder.check() }
    }

    func requireAccepted(_ plaintext: AcceptedPlaintext) throws { try Self.refuse([plaintext], except: accepted) }

    private static func refuse(_ plaintext: [AcceptedPlaintext], except accepted: Set<AcceptedPlaintext>) throws {
        let refused = Set(plaintext).subtracting(accepted).map(\.description).sorted()
        guard !refused.isEmpty else { return }
        throw AtRestError(
            .invalidArgument, "the store would keep data in the clear: \(refused.joined(separator: ", "))",
            hint: "turn that off, or name it in `accepting`")
    }
}
