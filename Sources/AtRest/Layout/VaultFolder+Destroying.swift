import Foundation

extension VaultFolder {
    func destroyVault(deletingKeysFrom stores: [any SecretStore]) throws {
        // A fixed name, so that a rerun finishes the job, and one that no one would choose.
        let tag = try Crypto.sha256(Data(path.utf8)).prefix(8).hexDigits
        let doomed = VaultFolder(path: FilePaths.joining(FilePaths.folder(of: path), ".atrest-destroyed-" + tag))
        let names = try Folders.names(in: path)
        let wasInterrupted = try doomed.isSurelyVault()
        if wasInterrupted { try doomed.removeParts() }
        // A folder that merely has a `files` or `cache` in it is someone else's.
        guard try isSurelyVault() else {
            if wasInterrupted { return }
            throw AtRestError(
                .notFound, "there is no vault at \(name), so nothing was deleted", underlyingError: POSIXError(.ENOENT))
        }
        for store in stores {
            guard let manifest = try KeyCopies(in: self, limits: Limits()).listing() else {
                throw AtRestError(
                    .damaged, "vault.json is missing or damaged, so the vault's keys cannot be found in the store",
                    hint: "to delete the vault all the same, name no store")
            }
            try StoreProtector(store: store).deleteItems(of: manifest, in: self)
        }
        try OpenVaults.endAll(in: self)
        // Moving it away first ends the vault in one step. That is not possible when other things share its folder.
        let wasMoved =
            names.allSatisfy(Self.isOurs) && (try? Files.system.rename(path, to: doomed.path, replacing: true)) != nil
        try (wasMoved ? doomed : self).removeParts()
        try Folders.sync(FilePaths.folder(of: path))
    }

    private static func isOurs(_ name: String) -> Bool {
        Part(rawValue: name) != nil || name.hasPrefix(".atrest-") || name == Folders.finderFile
    }

    private func removeParts() throws {
        for name in try Folders.names(in: path) where name.hasPrefix(".atrest-") {
            try Folders.removeTree(FilePaths.joining(path, name))
        }
        for part in Part.allCases {
            // Other processes keep what they have read for as long as the store stays the same.
            if part == .store, let status = try Files.status(of: self[part], followingLinks: false),
                status.kind == .file, status.linkCount == 1
            {
                try? OpenFile(self[part], .truncate).close()
            }
            try Folders.removeTree(self[part])
        }
        if try Folders.names(in: path) == [Folders.finderFile] {
            try Files.remove(FilePaths.joining(path, Folders.finderFile))
        }
        // It stays when it holds anything else, or is a mount point.
        try? Files.system.removeFolder(path)
    }
}
