import Foundation

/// Examines a vault that may not open. It changes nothing in the folder.
struct Doctor {
    private let folder: VaultFolder
    private let limits: Limits
    private let job: Job
    private let copies: KeyCopies
    private var diagnosis = VaultDiagnosis()

    init(for folder: VaultFolder, limits: Limits, job: Job) throws {
        try folder.requireVault()
        self.folder = folder
        self.limits = limits
        self.job = job
        copies = try KeyCopies(in: folder, limits: limits)
        if copies.spare == nil { try copies.requireKnownManifest() }
    }

    mutating func examine(using protectors: [Protector]) throws -> VaultDiagnosis {
        diagnosis.protectors = (copies.manifests.first?.entries ?? []).map { .init(info: $0.info) }
        if let unlocked = try tryEach(protectors) {
            do {
                diagnosis.report = try Vault(unlocked, in: folder, limits: limits, mode: .onlyLooking).verify(job: job)
                diagnosis.wasOpened = true
                return diagnosis
            } catch let error as AtRestError where error.code == .keyMissing {
                diagnosis.openingFailure = error
            }
        }
        try examineWithoutKey()
        try job.end()
        return diagnosis
    }

    /// Unlike opening, it goes on after one has fitted.
    private mutating func tryEach(_ protectors: [Protector]) throws -> UnlockedKeyring? {
        guard !protectors.isEmpty else { return nil }
        let unlocking = Unlocking(copies: copies, limits: limits)
        var first: UnlockedKeyring?
        var failures: [AtRestError] = []
        for protector in protectors {
            for attempt in unlocking.attempts(with: protector) {
                try job.checkCancellation()
                do {
                    try copies.requireKeyring()
                    let unlocked = try unlocking.perform(attempt)
                    first = first ?? unlocked
                    note(nil, forProtector: unlocked.keyring.member(for: unlocked.identity)?.entry.id)
                    // A PIN that was tried on the next entry would count as a wrong one.
                    break
                } catch let error as AtRestError where error.code != .cancelled {
                    // A later release's vault is not for this one to judge.
                    if error.code == .unsupported, error.item == nil { throw error }
                    failures.append(error)
                    note(error, forProtector: attempt.way.entry?.id)
                }
            }
        }
        if first == nil { diagnosis.openingFailure = unlocking.mostTelling(of: failures) }
        return first
    }

    private mutating func note(_ failure: AtRestError?, forProtector id: String?) {
        guard let index = diagnosis.protectors.firstIndex(where: { $0.info.id == id && !$0.isUsable }) else { return }
        diagnosis.protectors[index].isUsable = failure == nil
        diagnosis.protectors[index].failure = failure
    }

    private mutating func examineWithoutKey() throws {
        var damage = copies.damage(given: nil)
        if let failure = diagnosis.openingFailure, failure.item != nil,
            !damage.contains(where: { $0.item == failure.item })
        {
            damage.append(failure)
        }
        let isKeyringLost = copies.trustedSpare == nil || diagnosis.openingFailure?.item == .keyFile(.keyring)
        for error in damage {
            let item = error.item ?? .keyFile(.keyring)
            let remedy: VaultReport.Remedy = item == .keyFile(.keyring) && isKeyringLost ? .restoreVault : .repair
            diagnosis.report.note(VaultReport.Problem(item, error, remedy: remedy))
        }

        try examinePages(of: .catalog, at: folder[.store])
        for name in try Folders.names(in: folder[.databases]).sorted()
        where name.hasSuffix(".db") && !name.hasPrefix(".") {
            try examinePages(of: .database(String(name.dropLast(3))), at: folder[.databases, name])
        }
    }

    private mutating func examinePages(of item: AtRestError.Item, at path: String) throws {
        do {
            guard try !KeylessCheck.run(onDatabaseAt: path, job: job) else { return }
            let cause = "it has a journal or a WAL, or is being written, so checking it takes a key"
            diagnosis.report.unchecked.append(VaultReport.Problem(unchecked: item, cause))
        } catch let error as AtRestError where error.isDamage {
            var remedy: VaultReport.Remedy?
            if item == .catalog { remedy = [.missing, .replaced].contains(error.reason) ? .restoreVault : .repair }
            diagnosis.report.note(VaultReport.Problem(item, error, remedy: remedy))
        }
    }
}
