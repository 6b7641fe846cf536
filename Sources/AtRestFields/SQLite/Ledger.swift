import AtRestCore
import AtRestDatabase
import Foundation

/// What a database records of its fields and their migration.
struct Ledger: Codable {
    struct Entry: Codable, Equatable {
        enum Phase: String, Codable { case importing, encrypting, encrypted, decrypting }

        /// In the names of its columns, indexes and trigger.
        let id: String
        var spec: FieldSpec
        /// Where it was last seen. Its marker index says where it is.
        var table: String
        var column: String
        var rowColumns: [String]
        var phase: Phase
        /// The version of the folding, once every row has its tokens.
        var tokens: Int?
        /// The signature of the collation, once every row has its rank.
        var ranks: String?
    }

    static let table: String = "atrest_fields"
    private static let currentVersion: Int = 2

    private var version: Int = 1
    var fields: [Entry] = []
    var steps: [StepRecord] = []
    /// Something that should be gone may still be in a free page or the WAL.
    var needsPurge: Bool = false

    static func load(in sql: SQLTransaction, with seal: LedgerSeal) throws -> Ledger {
        guard try sql.first(Int.self, "SELECT 1 FROM sqlite_master WHERE name = ?", [table]) != nil else {
            return Ledger()
        }
        let stored = try sql.first(Data?.self, "SELECT CAST(ledger AS BLOB) FROM \(table)") ?? nil
        let ledger: Ledger?
        do {
            ledger = try seal.open(stored, as: Ledger.self)
        } catch let error as AtRestError where error.code == .wrongKey {
            throw AtRestError(.wrongKey, "the database's fields are under a key that is not here", hint: error.hint)
        } catch let error as AtRestError where error.code == .damaged {
            throw AtRestError(.damaged, "the table \(table), which records the encrypted columns, is damaged")
        }
        guard let ledger, ledger.version <= currentVersion else {
            throw AtRestError(.unsupported, "the database's fields need a later release of AtRest")
        }
        return ledger
    }

    func save(in sql: SQLTransaction, with seal: LedgerSeal) throws {
        guard !fields.isEmpty || !steps.isEmpty || needsPurge else {
            try sql.execute("DROP TABLE IF EXISTS \(Self.table)")
            return
        }
        var stored = self
        // A release that knows only version 1 would write tokens that no search finds.
        stored.version = fields.contains(where: \.spec.options.folding.ignoresPunctuation) ? 2 : 1
        try sql.execute(
            "CREATE TABLE IF NOT EXISTS \(Self.table)(ledger BLOB); DELETE FROM \(Self.table); INSERT INTO \(Self.table) VALUES (?)",
            [seal.seal(stored)])
    }
}

/// Spelled out, because the names are stored for good.
extension FieldSpec: Codable {
    private struct Stored: Codable {
        let name: String
        let exact, prefix, sorts, verbatim, ignoresAccents, ignoresKana, unique, bindsRow: Bool
        /// Left out when it is false.
        let ignoresPunctuation: Bool?
        let locale: String?
        let padding, stretching: Int
    }

    package init(from decoder: any Decoder) throws {
        let stored = try Stored(from: decoder)
        let folding = TextFolding(
            isVerbatim: stored.verbatim, ignoresAccents: stored.ignoresAccents, ignoresKana: stored.ignoresKana,
            ignoresPunctuation: stored.ignoresPunctuation ?? false)
        var search: FieldSearch = []
        if stored.exact { search.insert(.exact) }
        if stored.prefix { search.insert(.prefix) }
        self.init(
            unchecked: stored.name, search: search,
            order: stored.sorts ? FieldOrder(locale: stored.locale) : nil,
            options: FieldOptions(
                folding: folding, isUnique: stored.unique, padding: stored.padding, stretching: stored.stretching,
                bindsRow: stored.bindsRow))
    }

    package func encode(to encoder: any Encoder) throws {
        try Stored(
            name: name, exact: search.contains(.exact), prefix: search.contains(.prefix), sorts: order != nil,
            verbatim: options.folding.isVerbatim,
            ignoresAccents: options.folding.ignoresAccents, ignoresKana: options.folding.ignoresKana,
            unique: options.isUnique,
            bindsRow: options.bindsRow, ignoresPunctuation: options.folding.ignoresPunctuation ? true : nil,
            locale: order?.locale, padding: options.padding, stretching: options.stretching
        ).encode(to: encoder)
    }
}
