import Foundation

/// A keyring, with what has opened it.
struct UnlockedKeyring {
    var identity: AgeIdentity
    var keyring: Keyring
    /// The file that `keyring` came from.
    var file: Data
    /// The secret stores that the vault was opened with, in which the inbox's recipient may be.
    var stores: [any SecretStore] = []
}

extension UnlockedKeyring {
    /// Tries each protector in turn. It only ever reads: no answer from a store leads to a new key.
    init(opening folder: VaultFolder, using protectors: [Protector], limits: Limits) throws {
        while true {
            let file = try folder.readKeyring(limits: limits)
            do {
                let manifest = try Manifest(in: folder, limits: limits)
                self = try Self.unlock(file, manifest: manifest, using: protectors, limits: limits)
                return
            } catch let error as AtRestError where !error.isRetryable && error.code != .cancelled {
                // The two files may have been read on either side of someone else's change.
                if try folder.readKeyring(limits: limits) == file { throw error }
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

    private static func unlock(_ file: Data, manifest: Manifest?, using protectors: [Protector], limits: Limits) throws
        -> UnlockedKeyring
    {
        var failures: [AtRestError] = []
        let attempts = protectors.flatMap { $0.kind.attempts(on: manifest, limits: limits) }
        for attempt in attempts {
            do {
                let identity = try attempt.identity()
                let keyring = try Keyring(opening: file, with: identity, limits: limits)
                guard let entry = attempt.entry else {
                    return UnlockedKeyring(identity: identity, keyring: keyring, file: file)
                }
                guard keyring.vaultID == manifest?.vaultID, let member = keyring.member(for: identity),
                    entry.agrees(with: member.entry)
                else { throw AtRestError(.damaged, "vault.json has been changed: the keyring does not agree with it") }
                let stores = protectors.compactMap(\.store).filter { $0.kind == entry.kind }
                return UnlockedKeyring(identity: identity, keyring: keyring, file: file, stores: stores)
            } catch let error as AtRestError where error.code != .cancelled {
                failures.append(error)
            }
        }
        throw failures.min { rank(of: $0) < rank(of: $1) } ?? errorForNoAttempt(on: manifest)
    }

    /// "Try later" comes before everything, so that an app never gives up on a vault that is only locked.
    private static func rank(of failure: AtRestError) -> Int {
        if failure.isRetryable { return 0 }
        switch failure.code {
        case .keyMissing: return 3
        case .wrongKey: return 2
        default: return 1
        }
    }

    private static func errorForNoAttempt(on manifest: Manifest?) -> AtRestError {
        // Not keyMissing, which an app would take for a restored backup.
        if manifest?.entries.contains(where: \.info.needsPIN) == true {
            return AtRestError(.wrongKey, "the vault needs its PIN, and none was given for its device")
        }
        let cause =
            manifest == nil ? "vault.json is missing or damaged" : "the vault has no protector of the kind given"
        return AtRestError(.keyMissing, cause, hint: "a key file or the recovery key may open it")
    }
}
