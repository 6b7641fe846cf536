import Foundation

extension VaultFolder {
    init(resolving path: String) throws {
        self.init(path: try FilePaths.resolvedFolder(path))
    }

    /// Builds the vault beside its place and renames it in, so there is never half of one.
    func createVault(using protectors: [Protector], limits: Limits) throws -> VaultKeys.Unlocked {
        try requireVacant()
        if let place = try Files.status(of: path), try Files.status(of: ".")?.isSameFile(as: place) == true {
            throw AtRestError(
                .invalidArgument, "a new vault replaces its folder, so that cannot be the working directory")
        }
        try Keyring.checkProtectorCount(protectors.count, limits: limits)
        if protectors.contains(where: \.hasPIN) {
            for protector in protectors { try protector.requireNoSilentBypass(hadPIN: true) }
        }
        var keyring = try Keyring(vaultID: Crypto.randomData(count: 16))
        var enrolled: [Enrollment] = []
        var staged: StagedFolder?
        defer { if staged?.isInPlace != true { for enrollment in enrolled { enrollment.undo() } } }
        for protector in protectors {
            let enrollment = try protector.enroll(vaultID: keyring.vaultID, limits: limits)
            enrolled.append(enrollment)
            if keyring.member(for: enrollment.identity) == nil { try keyring.add(enrollment, limits: limits) }
        }
        guard let identity = enrolled.first?.identity else {
            throw AtRestError(.invalidArgument, "a vault needs a protector")
        }

        let staging = try StagedFolder(becoming: path)
        staged = staging
        let draft = VaultFolder(path: staging.path)
        let unlocked = VaultKeys.Unlocked(
            identity: identity, keyring: keyring, file: try keyring.sealed(limits: limits),
            stores: protectors.compactMap(\.store))
        try AtRestError.preparingChange { try draft.fill(for: unlocked, limits: limits) }
        try staging.commit()
        return unlocked
    }

    private func fill(for unlocked: VaultKeys.Unlocked, limits: Limits) throws {
        try makeSubfolders()
        let entries = unlocked.keyring.members.map(\.entry)
        var manifest = Manifest(vaultID: unlocked.keyring.vaultID)
        try manifest.noteOrigin(of: entries, in: self)
        try manifest.write(listing: entries, in: self)
        try replace(.keyring, with: unlocked.file)
        try VaultState.createStore(in: self, keys: VaultKeys(unlocked, in: self, limits: limits))
    }

    func requireRecoveryKeys(among protectors: [Protector], limits: Limits) throws {
        let others = protectors.filter { !$0.isRecoveryKey }
        for key in protectors where key.isRecoveryKey && !others.isEmpty {
            do {
                _ = try VaultKeys.unlock(self, using: [key], limits: limits)
            } catch let error as AtRestError where error.code == .wrongKey {
                // Their own failure comes first: an app acts on a missing or locked key.
                _ = try VaultKeys.unlock(self, using: others, limits: limits)
                throw AtRestError(
                    .invalidArgument, "the vault exists already, and that recovery key does not open it",
                    hint: "open it without that key, and call addProtector if it should have it")
            }
        }
    }

    func destroyVault(deletingKeysFrom stores: [any SecretStore]) throws {
        // A fixed name, so that a rerun finishes the job, and one that no one would choose.
        let tag = try Crypto.sha256(Data(path.utf8)).prefix(8).hexDigits
        let doomed = VaultFolder(path: FilePaths.joining(FilePaths.folder(of: path), ".atrest-destroyed-" + tag))
        let (names, wasInterrupted) = (try Folders.names(in: path), try doomed.isSurelyVault())
        if wasInterrupted { try doomed.removeParts() }
        // A folder that merely has a `files` or `cache` in it is someone else's.
        guard try isSurelyVault() else {
            if wasInterrupted { return }
            throw AtRestError(
                .notFound, "there is no vault at \(name), so nothing was deleted", underlyingError: POSIXError(.ENOENT))
        }
        for store in stores {
            guard let manifest = try Manifest(in: self, limits: Limits()) else {
                throw AtRestError(
                    .damaged, "vault.json is missing or damaged, so the vault's keys cannot be found in the store",
                    hint: "to delete the vault all the same, name no store")
            }
            try Protector.deleteKeys(of: manifest, in: self, from: store)
        }
        try VaultKeys.endAll(in: self)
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
