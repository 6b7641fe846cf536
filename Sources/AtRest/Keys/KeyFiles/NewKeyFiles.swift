import Foundation

/// A keyring's three files, written and synced, but not yet under their names. So a full disk stops all or none.
///
/// Only under the folder's lock, or in a staging folder.
struct NewKeyFiles {
    /// The spare comes first, so that it is never older than a finished change.
    private static let order: [VaultPart] = [.spare, .keyring, .manifest]

    private var files: [VaultPart: AtomicFile] = [:]

    /// `old` gives `vault.json` whatever the keyring does not know.
    init(for unlocked: UnlockedKeyring, keeping old: Manifest, in folder: VaultFolder) throws {
        let manifest = try old.describing(unlocked.keyring).encoded()
        try prepare(.keyring, with: unlocked.file, in: folder)
        try prepare(.manifest, with: manifest, in: folder)
        guard unlocked.keyring.hasSpare else { return }
        try prepare(.spare, with: KeyringSpare.encoded(keyring: unlocked.file, manifest: manifest), in: folder)
    }

    /// It is durable on return.
    func moveIntoPlace(_ part: VaultPart) throws { try files[part]?.moveIntoPlace() }

    func moveAllIntoPlace() throws {
        for part in Self.order { try moveIntoPlace(part) }
    }

    /// For a staging folder, which is synced as a whole.
    func renameAll() throws {
        for part in Self.order { try files[part]?.rename() }
    }

    private mutating func prepare(_ part: VaultPart, with data: Data, in folder: VaultFolder) throws {
        let file = try AtomicFile(path: folder[part], replacing: true)
        try data.withBuffer { try file.write($0, job: Job()) }
        try file.prepare()
        files[part] = file
    }
}
