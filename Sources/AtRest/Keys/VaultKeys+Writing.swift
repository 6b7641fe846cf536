/// All that writes a live vault's key files. Each call takes the lock on the folder.
extension VaultKeys {
    /// Rewrites the keyring, for a `KeyChange` or to record what has been re-encrypted.
    ///
    /// The change takes effect when the new spare has its name. Only a failure to flush that is thrown afterwards.
    func rewriteKeyring(_ edit: (inout UnlockedKeyring) throws -> Void) throws {
        try whileUnchanging {
            try KeyCopies(in: folder, limits: limits).requireKnownManifest()
            try AtRestError.preparingChange(addSpareIfLacking)
            let old = try current()
            var new = old
            try edit(&new)
            let files = try prepareNextGeneration(&new, after: old)
            try switching(to: new) { try files.moveIntoPlace(.spare) }
            // While vault.json is behind, the next opening makes up for a failure here.
            guard (try? files.moveIntoPlace(.keyring)) != nil else { return }
            try? files.moveIntoPlace(.manifest)
        }
    }

    /// Gives a vault from an earlier release its spare, or finishes a change of keys that a kill has cut short.
    func bringFilesUpToDate() throws {
        let known = try current()
        let manifest = try known.source?.manifest.bytes.flatMap { try Manifest(parsing: $0, limits: limits) }
        let isUnfinished = manifest?.vaultID == vaultID && manifest?.generation ?? 0 < known.keyring.generation
        guard isUnfinished || !known.keyring.hasSpare else { return }
        try restoreFiles()
        if isUnfinished { lifecycle.events.note(.repaired, "the key files, of which one was behind the others") }
    }

    /// Writes all three files again from the keyring that counts.
    func restoreFiles() throws {
        try whileUnchanging {
            let known = try current()
            guard known.keyring.hasSpare else { return try addSpareIfLacking() }
            try folder.removeTemporaryFiles()
            try NewKeyFiles(for: known, keeping: manifestToRewrite(), in: folder).moveAllIntoPlace()
        }
    }

    /// For a backup.
    func copyFiles(to other: VaultFolder) throws {
        try whileUnchanging {
            try NewKeyFiles(for: current(), keeping: manifestToRewrite(), in: other).renameAll()
        }
    }

    /// What is wrong with the key files.
    func damage() throws -> [AtRestError] {
        try whileUnchanging { try KeyCopies(in: folder, limits: limits).damage(given: current()) }
    }

    private func addSpareIfLacking() throws {
        let old = try current()
        guard !old.keyring.hasSpare else { return }
        var new = old
        let files = try prepareNextGeneration(&new, after: old)
        // The keyring first here: it keeps out the earlier release, which would leave a spare behind as it changed keys.
        for part in [VaultPart.keyring, .spare, .manifest] { try files.moveIntoPlace(part) }
        lifecycle.events.note(.upgraded, "the keyring has a second copy")
    }

    private func prepareNextGeneration(_ new: inout UnlockedKeyring, after old: UnlockedKeyring) throws -> NewKeyFiles {
        try folder.removeTemporaryFiles()
        new.keyring.startGeneration()
        new.file = try new.keyring.sealed(limits: limits)
        new.source = nil

        let before = old.keyring.members.map(\.entry)
        let after = new.keyring.members.map(\.entry)
        var manifest = try manifestToRewrite()
        try manifest.noteOrigin(of: after.filter { entry in !before.contains { $0.id == entry.id } }, in: folder)
        try manifest.noteRemoval(of: before.filter { entry in !after.contains { $0.id == entry.id } }, in: folder)
        return try NewKeyFiles(for: new, keeping: manifest, in: folder)
    }

    private func manifestToRewrite() throws -> Manifest {
        try KeyCopies(in: folder, limits: limits).manifestToRewrite(for: vaultID)
    }
}
