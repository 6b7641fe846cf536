import Foundation

/// Every row that can still be read from a damaged catalog, from either copy, gathered in a temporary database.
final class CatalogRemains: Sendable {
    /// The catalog's change counter when it was read.
    let counter: UInt32?
    /// Whether no row can be missing or out of date.
    let isWhole: Bool
    /// Whether a catalog that is made from it would have all that the old one had, also of a later release's.
    let canReplaceCatalog: Bool
    let lostPageCount: Int64

    private let scratch: EncryptedDatabase

    /// `hasBytes` says whether a file's id is in the vault's folder.
    init(of image: DatabaseImage, hasBytes: (String) throws -> Bool, lifecycle: VaultLifecycle, job: Job) throws {
        counter = try image.changeCounter()
        scratch = try .scratch(supervisor: lifecycle)
        let outcome = try scratch.write { transaction in
            try Tables(in: transaction).create()
            return try CatalogGathering(from: image, into: transaction, job: job).run(hasBytes: hasBytes)
        }
        isWhole = outcome.isWhole
        canReplaceCatalog = isWhole && !outcome.hasUnknownParts
        lostPageCount = outcome.lostPageCount
    }

    /// For a question that it cannot answer.
    var loss: AtRestError {
        let reason: AtRestError.Reason = lostPageCount > 0 ? .altered : .inconsistent
        let message = "store.db is damaged, and some of its entries may be lost or out of date"
        return .damage(reason, message, hint: "keep the folder, and use Vault.salvage").about(.catalog)
    }

    func read<Result>(_ body: (Tables) throws -> Result) throws -> Result {
        try scratch.read { try body(Tables(sql: Reading(transaction: $0, counter: counter))) }
    }

    /// Makes a sound catalog of it.
    func write(to file: DatabaseFile, job: Job) throws {
        try file.openOrCreate().run(.write, job: job) { transaction in
            let tables = Tables(in: transaction)
            try tables.create()
            try scratch.read { source in
                for layout in Tables.layouts { try layout.copyRows(from: source, to: transaction) }
            }
            try tables.upgrade()
        }
    }

    private struct Reading: CatalogSQL {
        let transaction: SQLTransaction
        let counter: UInt32?

        func forEachRow(_ sql: String, _ arguments: Arguments, _ body: (SQLRow) throws -> Void) throws {
            try transaction.forEachRow(sql, arguments, body)
        }

        func change(_ sql: String, _ arguments: Arguments) throws -> Int { try transaction.change(sql, arguments) }
        func changeCounter() -> UInt32? { counter }
    }
}
