import Foundation

/// A keyring, with what has opened it.
struct UnlockedKeyring {
    var identity: AgeIdentity
    var keyring: Keyring
    /// The age file that `keyring` came from.
    var file: Data
    /// What was on disk when it was read. Nil for one that was made here.
    var source: KeyFiles?
    /// The secret stores that the vault was opened with, in which the inbox's recipient may be.
    var stores: [any SecretStore] = []
}

extension UnlockedKeyring {
    /// Tries each protector in turn. It only ever reads: no answer from a store leads to a new key.
    ///
    /// `isMending` passes over a `vault.json` that would be refused, if the spare has a good one.
    init(opening folder: VaultFolder, using protectors: [Protector], limits: Limits, isMending: Bool = false) throws {
        while true {
            let files = try KeyFiles(in: folder, limits: limits)
            do {
                let copies = KeyCopies(files, limits: limits)
                if files.keyring.bytes == nil { try folder.requireVault() }
                if !isMending || copies.spare == nil { try copies.requireKnownManifest() }
                self = try Unlocking(copies: copies, limits: limits).first(of: protectors)
                return
            } catch let error as AtRestError where !error.isRetryable && error.code != .cancelled {
                // The files may have been read on either side of someone else's change.
                if try KeyFiles(in: folder, limits: limits) == files { throw error }
            }
        }
    }

    /// Throws when one of the recovery keys does not open the vault, although another of the protectors does.
    static func requireRecoveryKeys(among protectors: [Protector], of folder: VaultFolder, limits: Limits) throws {
        let others = protectors.filter { !$0.isRecoveryKey }
        guard !others.isEmpty else { return }
        for key in protectors where key.isRecoveryKey {
            do {
                _ = try UnlockedKeyring(opening: folder, using: [key], limits: limits)
            } catch let error as AtRestError where error.code == .wrongKey {
                // Their own failure comes first: an app acts on a missing or locked key.
                _ = try UnlockedKeyring(opening: folder, using: others, limits: limits)
                throw AtRestError(
                    .invalidArgument, "the vault exists already, and that recovery key does not open it",
                    hint: "open it without that key, and call addProtector if it should have it")
            }
        }
    }
}
