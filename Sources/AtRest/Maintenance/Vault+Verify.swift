extension Vault {
    /// Reads and authenticates everything, while others may write. It deletes and repairs nothing.
    ///
    /// Damage is in the report. What keeps it from looking at anything, such as a lack of descriptors, is thrown.
    public func verify(progress: ProgressHandler? = nil) throws -> VaultReport {
        try verify(job: Job(progress: progress))
    }

    /// Verifies off the cooperative pool.
    public func verify(progress: ProgressHandler? = nil) async throws -> VaultReport {
        try await Job.run(in: .maintenance, progress: progress) { try self.verify(job: $0) }
    }

    func verify(job: Job) throws -> VaultReport {
        let verification = Verification(
            folder: folder, isDoctor: mode == .onlyLooking, job: try job.supervised(by: lifecycle))
        for item in items { try item.verify(verification) }
        var report = verification.report
        report.leftovers.sort()
        report.plaintext.sort()
        // Damage that keeps this from being known is in the report already.
        report.unfinishedReencryption = (try? unfinishedReencryption()) ?? []
        try job.end()
        return report
    }
}
