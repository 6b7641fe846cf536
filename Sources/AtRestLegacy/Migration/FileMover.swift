import Foundation

/// One run over files. The order for each is: write, read back, commit, and only then remove the original.
final class FileMover {
    struct Source {
        /// Nil for standard input.
        let path: String?
        let format: LegacyFormat
        let name: String

        /// Zero for a file that cannot be looked at, which is reported when it is opened.
        var size: Int64 {
            guard let path, let status = try? Files.status(of: path) else { return 0 }
            return status.size
        }
    }

    /// Small files share a commit. They are open meanwhile, and a phone has few descriptors.
    private static let mostFiles: Int = 32
    private static let mostBytes: Int64 = 4 << 20

    private let vault: Vault
    private let removes: Bool
    private let restoresDeleted: Bool
    private let job: Job
    private var report = LegacyReport()
    private var waiting: [OriginalFile] = []

    init(_ migration: LegacyMigration, restoresDeleted: Bool, job: Job) throws {
        vault = migration.vault
        removes = migration.removesOriginals
        self.restoresDeleted = restoresDeleted
        self.job = try vault.supervising(job)
    }

    func move(_ sources: [Source]) throws -> LegacyReport {
        if removes {
            for source in sources { try source.format.requireProof() }
        }
        try job.begin(total: sources.map(\.size).reduce(0, +))
        for source in sources {
            // The second of two with one name is then compared with the first.
            if waiting.contains(where: { $0.name == source.name }) { try flush() }
            try SystemCalls.releasingTemporaries {
                let original = try report.attempt(source.name) { report in try open(source, into: &report) }
                if let original { waiting.append(original) }
            }
            let waitingBytes = waiting.map(\.plaintext.length).reduce(0, +)
            if waiting.count == Self.mostFiles || waitingBytes >= Self.mostBytes { try flush() }
        }
        try flush()
        try job.end()
        return report
    }

    /// Nil when there is nothing to write.
    private func open(_ source: Source, into report: inout LegacyReport) throws -> OriginalFile? {
        let name = try vault.newName(source.name)
        let earlier = try vault.importRecord(for: name)
        let present = try vault.files.info(named: name)
        guard let original = try OriginalFile(source, named: name, toRemove: removes, job: Job(parent: job)) else {
            let wasMigrated =
                try earlier?.origin == OriginalFile.origin(of: source.path) && (present != nil || !restoresDeleted)
            if wasMigrated {
                report.migrated.append(name)
            } else {
                report.missing.append(name)
            }
            return nil
        }
        let isKnown = earlier == original.record && !restoresDeleted
        guard present != nil || isKnown else { return original }
        // An original that stays is not read again at each launch.
        if isKnown, present == nil || !removes {
            if present?.size == original.plaintext.length {
                report.migrated.append(name)
            } else {
                report.superseded.append(name)
            }
            try job.advance(by: Int(clamping: original.size))
        } else if try isInVault(original, share: 1) {
            // Also a new commit before a removal, since a kill may have come just before the last one's sync.
            if removes || earlier != original.record { try vault.save(original.record, for: name) }
            try finish(original, into: &report)
        } else {
            guard isKnown else { throw LegacyReport.conflict(name) }
            report.superseded.append(name)
        }
        return nil
    }

    private func flush() throws {
        guard !waiting.isEmpty else { return }
        defer { waiting = [] }
        var written: [OriginalFile] = []
        let added = try FileIntake.perform(names: waiting.map(\.name), into: vault.files) { intake in
            for (index, original) in waiting.enumerated() {
                try report.attempt(original.name) { _ in
                    try write(original, at: index, of: intake)
                    written.append(original)
                }
            }
        }
        for original in written {
            try report.attempt(original.name) { report in
                // Another process may have been doing the same.
                let isStored = try added.contains(original.name) || isInVault(original, share: 0)
                guard isStored else { throw LegacyReport.conflict(original.name) }
                try finish(original, into: &report)
            }
        }
    }

    /// Accepts the copy once it has been read back.
    private func write(_ original: OriginalFile, at index: Int, of intake: FileIntake) throws {
        let input = ByteInput.bytes(original.plaintext, named: quoted(original.name))
        let copy = try intake.write(input, at: index, modified: original.modified, job: part(of: original, share: 0.5))
        guard let copy, try matches(copy, original, share: 0.5) else {
            throw AtRestError(
                .io, "the new copy of \(quoted(original.name)) differs from the original, which may have changed")
        }
        intake.accept(original.name, as: original.record)
    }

    private func finish(_ original: OriginalFile, into report: inout LegacyReport) throws {
        if removes { try original.remove() }
        report.migrated.append(original.name)
    }

    /// A cache file is no copy, since it can be evicted.
    private func isInVault(_ original: OriginalFile, share: Double) throws -> Bool {
        try vault.files.info(named: original.name)?.isCache == false
            && matches(vault.files.reader(named: original.name), original, share: share)
    }

    private func matches(_ copy: DecryptingReader, _ original: OriginalFile, share: Double) throws -> Bool {
        let part = part(of: original, share: share)
        try part.begin(total: original.plaintext.length)
        return try copy.file(job: part).hasSameContent(as: original.plaintext, job: part)
    }

    /// One pass over a file, which stands for `share` of its size in the whole run's progress.
    private func part(of original: OriginalFile, share: Double) -> Job {
        let job = job
        let size = Double(original.size) * share
        let counted = Locked(0)
        return Job(
            progress: { progress in
                let reached = Int(size * (progress.fractionCompleted ?? 0))
                try counted.withValue { counted in
                    try job.advance(by: reached - counted)
                    counted = reached
                }
            }, parent: job)
    }
}
