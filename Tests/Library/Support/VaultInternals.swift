@testable import AtRest

extension Vault {
    /// For what no call of the library would write.
    func executeInCatalog(_ sql: String) throws { try catalog.write { _ = try $0.sql.change(sql, []) } }
}
