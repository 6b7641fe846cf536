extension Vault {
    /// Starts using a new root key, in all processes, and rewrites the catalog and the databases under it.
    /// Files have keys of their own, and are not rewritten.
    public func rotate() throws { try rotate(job: Job()) }

    /// Rotates off the cooperative pool. After a cancellation the new key may be in use; rotating again is harmless.
    public func rotate() async throws { try await Job.run { try self.rotate(job: $0) } }

    private func rotate(job: Job) throws {
        try state.keys.change { try $0.keyring.rotate() }
        try resealDatabases(job: job)
    }

    /// One damaged database does not keep the others under the old key.
    func resealDatabases(job: Job) throws {
        try state.storeFile.reseal(job: job)
        let results = try databaseNames().map { name in
            Result { try databaseFile(named: name, creating: false).reseal(job: job) }
        }
        for case .failure(let error as AtRestError) in results {
            throw AtRestError(
                error.code, "the new key is in use, but a database is not yet under it: \(error.message)",
                hint: "rotate again once that is mended")
        }
        for result in results { try result.get() }
    }
}
