import Foundation

extension KeyCopies {
    /// What all three files should say.
    private struct Expected {
        /// Nil when it is lost.
        let keyring: Data?
        /// Nil when it is not known.
        let manifest: Manifest?
        let hasSpare: Bool
    }

    /// What is wrong with each file. Without `unlocked`, they are only compared with each other.
    func damage(given unlocked: UnlockedKeyring?) -> [AtRestError] {
        let expected = unlocked.map(expected(by:)) ?? expectedWithoutKey
        // A kill in the middle of a change leaves this, and the next opening finishes it.
        if let manifest, let newest = expected.manifest, manifest.vaultID == newest.vaultID,
            manifest.generation == newest.generation - 1, manifest.listsExactly(newest.entries)
        {
            return []
        }
        var found: [AtRestError] = []
        func note(_ part: VaultPart, _ reason: AtRestError.Reason?) {
            if let reason { found.append(AtRestError.damage(reason, Self.message(for: reason)).about(.keyFile(part))) }
        }
        note(.manifest, faultOfManifest(expected))
        note(.keyring, faultOfKeyring(expected, identity: unlocked?.identity))
        if expected.hasSpare { note(.spare, faultOfSpare(expected)) }
        return found
    }

    private func expected(by unlocked: UnlockedKeyring) -> Expected {
        let manifest = Manifest(vaultID: unlocked.keyring.vaultID).describing(unlocked.keyring)
        return Expected(keyring: unlocked.file, manifest: manifest, hasSpare: unlocked.keyring.hasSpare)
    }

    private var expectedWithoutKey: Expected {
        if let trustedSpare {
            return Expected(keyring: trustedSpare.keyring, manifest: trustedSpare.manifest, hasSpare: true)
        }
        let keyring = files.keyring.bytes.flatMap { FileType(recognizing: $0, fileSize: nil) == .age ? $0 : nil }
        let hasSpare = files.spare != .lost(.missing) || manifest?.generation ?? 0 > 0
        return Expected(keyring: keyring, manifest: manifest, hasSpare: hasSpare)
    }

    private func faultOfManifest(_ expected: Expected) -> AtRestError.Reason? {
        if case .lost(let reason) = files.manifest { return reason }
        guard let manifest, let wanted = expected.manifest else { return .malformed }
        return manifest.fault(against: wanted)
    }

    private func faultOfKeyring(_ expected: Expected, identity: AgeIdentity?) -> AtRestError.Reason? {
        if case .lost(let reason) = files.keyring { return reason }
        guard let file = files.keyring.bytes, file != expected.keyring else { return nil }
        if expected.keyring?.starts(with: file) == true { return .truncated }
        guard let identity, let other = try? Keyring(opening: file, with: identity, limits: Limits()) else {
            return .altered
        }
        return other.vaultID == expected.manifest?.vaultID ? .outOfDate : .replaced
    }

    private func faultOfSpare(_ expected: Expected) -> AtRestError.Reason? {
        if case .lost(let reason) = files.spare { return reason }
        guard let spare else { return .malformed }
        if let fault = expected.manifest.flatMap(spare.manifest.fault(against:)) { return fault }
        return spare.keyring == expected.keyring ? nil : .altered
    }

    private static func message(for reason: AtRestError.Reason) -> String {
        switch reason {
        case .missing: "it is missing"
        case .unreadable: "it cannot be read from the disk"
        case .truncated: "it is cut short"
        case .outOfDate: "it is an older copy, or a change of keys was cut short"
        case .replaced: "it is another vault's"
        case .malformed: "it cannot be parsed, or fails its checksum"
        default: "it does not agree with the other key files"
        }
    }
}

extension Manifest {
    fileprivate func fault(against wanted: Manifest) -> AtRestError.Reason? {
        guard vaultID == wanted.vaultID else { return .replaced }
        guard generation >= wanted.generation else { return .outOfDate }
        let hasAll = wanted.entries.allSatisfy { entry in entries.contains { $0.agrees(with: entry) } }
        return hasAll && generation == wanted.generation ? nil : .altered
    }
}
