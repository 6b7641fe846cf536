import Foundation

/// Decides which copy of the keyring counts. Each change raises a generation, and the newest wins, so that neither an
/// old `keyring.age` nor an old spare brings a removed protector back.
struct KeyCopies {
    let files: KeyFiles
    /// `vault.json`. Nil when it is missing or damaged.
    let manifest: Manifest?
    /// Nil when it is missing or damaged.
    let spare: KeyringSpare?

    private let limits: Limits
    /// Set for a `vault.json` that is from a later release, or over a limit.
    private let refusal: AtRestError?

    init(_ files: KeyFiles, limits: Limits) {
        self.files = files
        self.limits = limits
        spare = files.spare.bytes.flatMap { KeyringSpare(parsing: $0, limits: limits) }
        let parsed = Result { try files.manifest.bytes.flatMap { try Manifest(parsing: $0, limits: limits) } }
        switch parsed {
        case .success(let found):
            manifest = found
            refusal = nil
        case .failure(let error):
            manifest = nil
            refusal = error as? AtRestError
        }
    }

    init(in folder: VaultFolder, limits: Limits) throws {
        self.init(try KeyFiles(in: folder, limits: limits), limits: limits)
    }

    /// The spare, unless the other two files say that it is old, or another vault's.
    var trustedSpare: KeyringSpare? {
        guard let spare, let manifest, spare.keyring != files.keyring.bytes else { return spare }
        return manifest.vaultID == spare.manifest.vaultID && manifest.generation <= spare.manifest.generation
            ? spare : nil
    }

    /// Both copies of `vault.json`, the likelier first. Neither is believed until the keyring agrees.
    var manifests: [Manifest] { [trustedSpare?.manifest, manifest].compactMap { $0 } }

    /// The protectors as far as can be told without a key.
    func listing() throws -> Manifest? {
        try requireKnownManifest()
        if manifests.isEmpty, files.manifest == .lost(.unreadable) { throw Self.unreadable(.manifest) }
        return manifests.first
    }

    func requireKnownManifest() throws {
        guard let refusal else { return }
        guard spare != nil, refusal.code == .unsupported else { throw refusal }
        throw refusal.advising(
            "use a later release; if none has had this vault, vault.json is damaged, and a repair mends it")
    }

    /// Throws when there is no keyring to try a key on.
    func requireKeyring() throws {
        guard case .lost(let reason) = files.keyring, trustedSpare == nil else { return }
        guard reason != .unreadable else { throw Self.unreadable(.keyring) }
        let message = "the vault has lost its keyring.age, and has no usable keyring.spare"
        throw AtRestError.damage(reason, message, hint: "keep the folder, and restore a backup").about(
            .keyFile(.keyring))
    }

    /// The one to change, for what a later release has added to it, or a new one when both are lost or another vault's.
    func manifestToRewrite(for vaultID: Data) -> Manifest {
        let own = [manifest, spare?.manifest].compactMap { $0 }.filter { $0.vaultID == vaultID }
        return own.max { $0.generation < $1.generation } ?? Manifest(vaultID: vaultID)
    }

    func unlock(with identity: AgeIdentity) throws -> UnlockedKeyring {
        try requireKeyring()
        guard let spare = trustedSpare, spare.keyring != files.keyring.bytes else {
            return try unlock(files.keyring.bytes ?? Data(), with: identity)
        }
        if let first = try unlockIfFirstCopyFits(identity), !isBetter(spare, than: first.keyring) { return first }
        return try unlock(spare.keyring, with: identity)
    }

    /// Nil when `keyring.age` is lost or damaged, or is not for this identity.
    private func unlockIfFirstCopyFits(_ identity: AgeIdentity) throws -> UnlockedKeyring? {
        do {
            return try files.keyring.bytes.map { try unlock($0, with: identity) }
        } catch let error as AtRestError where error.code == .wrongKey || error.item == .keyFile(.keyring) {
            return nil
        }
    }

    /// The next read may well succeed, so this is not called damage.
    static func unreadable(_ part: VaultPart) -> AtRestError {
        AtRestError(.io, "cannot read \(part.rawValue): input/output error", underlyingError: POSIXError(.EIO))
            .because(.unreadable).about(.keyFile(part))
    }

    private func isBetter(_ spare: KeyringSpare, than keyring: Keyring) -> Bool {
        guard spare.manifest.vaultID == keyring.vaultID else { return manifest != nil }
        return spare.manifest.generation > keyring.generation
    }

    private func unlock(_ file: Data, with identity: AgeIdentity) throws -> UnlockedKeyring {
        let keyring = try Keyring(opening: file, with: identity, limits: limits)
        return UnlockedKeyring(identity: identity, keyring: keyring, file: file, source: files)
    }
}
