import Foundation

/// Tries protectors on one reading of the key files.
struct Unlocking {
    /// One way in which a protector may open the vault.
    struct Attempt {
        let way: UnlockAttempt
        /// That of the `vault.json` which its entry is from.
        let vaultID: Data?
    }

    let copies: KeyCopies
    let limits: Limits

    /// Throws the most telling failure when none fits.
    func first(of protectors: [Protector]) throws -> UnlockedKeyring {
        try copies.requireKeyring()
        var failures: [AtRestError] = []
        for attempt in protectors.flatMap(attempts(with:)) {
            do {
                var unlocked = try perform(attempt)
                unlocked.stores = protectors.compactMap(\.store).filter { $0.kind == attempt.way.entry?.kind }
                return unlocked
            } catch let error as AtRestError where error.code != .cancelled {
                failures.append(error)
            }
        }
        throw mostTelling(of: failures)
    }

    /// An entry that both copies of `vault.json` have is tried once, since a try may be slow, or be counted.
    func attempts(with protector: Protector) -> [Attempt] {
        var attempts: [Attempt] = []
        let manifests: [Manifest?] = copies.manifests.isEmpty ? [nil] : copies.manifests
        for manifest in manifests {
            for way in protector.kind.attempts(on: manifest, limits: limits) {
                let vaultID = way.entry == nil ? nil : manifest?.vaultID
                guard !attempts.contains(where: { $0.vaultID == vaultID && $0.way.entry?.json == way.entry?.json })
                else {
                    continue
                }
                attempts.append(Attempt(way: way, vaultID: vaultID))
            }
        }
        return attempts
    }

    func perform(_ attempt: Attempt) throws -> UnlockedKeyring {
        let unlocked = try copies.unlock(with: attempt.way.identity())
        guard let entry = attempt.way.entry else { return unlocked }
        guard unlocked.keyring.vaultID == attempt.vaultID, let member = unlocked.keyring.member(for: unlocked.identity),
            entry.agrees(with: member.entry)
        else {
            throw AtRestError.damage(.altered, "vault.json has been changed: the keyring does not agree with it")
                .about(.keyFile(.manifest))
        }
        return unlocked
    }

    func mostTelling(of failures: [AtRestError]) -> AtRestError {
        failures.min { Self.rank(of: $0) < Self.rank(of: $1) } ?? errorForNoAttempt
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

    private var errorForNoAttempt: AtRestError {
        let manifest = copies.manifests.first
        if manifest == nil, copies.files.manifest == .lost(.unreadable) { return KeyCopies.unreadable(.manifest) }
        // Not keyMissing, which an app would take for a restored backup.
        if manifest?.entries.contains(where: \.info.needsPIN) == true {
            return AtRestError(.wrongKey, "the vault needs its PIN, and none was given for its device")
        }
        let cause =
            manifest == nil ? "vault.json is missing or damaged" : "the vault has no protector of the kind given"
        return AtRestError(.keyMissing, cause, hint: "a key file or the recovery key may open it")
    }
}
