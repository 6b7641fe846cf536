@testable import AtRest
@testable import AtRestDatabase

extension Vault {
    /// How many writers are queued behind the one that leads a shared commit.
    var waitingCommitCount: Int { catalog.sharedCommits.waitingCount }

    func changeCount() throws -> UInt32? { try catalog.changeCounter() }

    /// Relative to the vault's folder.
    func storedParts(of name: String) throws -> [String] {
        try files.stores.file(named: name)?.record.parts.map { "files/" + $0.id } ?? []
    }

    /// For what no call of the library would write.
    func executeInCatalog(_ sql: String) throws { try catalog.write { _ = try $0.sql.change(sql, []) } }

    /// The blocks of the catalog that hold the first rows of these tables, each of which must have several pages.
    func firstLeaves(of tables: [String]) throws -> [Int] {
        let image = try DatabaseImage(of: catalog.file, job: Job())
        return try tables.map { table in
            let roots: [Int64] = try catalog.readLatest {
                try $0.sql.values("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
            }
            return Int(try image.page(roots[0]).flatMap(BTreePage.init)?.cells.first?.child ?? 0) - 1
        }
    }

    /// Relative to the vault's folder.
    func storedPath(of name: String) throws -> String {
        guard let record = try files.stores.file(named: name)?.record else { throw FileStore.noSuchFile(name) }
        return (record.isCache ? "cache/" : "files/") + record.id
    }
}
