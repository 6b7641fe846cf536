import AtRestCore
import Foundation

/// Seals what a store records of its fields, its ledger, as one value, so that no part can be changed or left out.
package struct LedgerSeal: Sendable {
    let field: Field<Data>

    package init(keys: FieldKeys) throws {
        let spec = try FieldSpec(name: "AtRest field ledger", options: FieldOptions(bindsRow: false))
        field = Field(spec, keys: FieldKeys(source: keys.source, supervisor: keys.supervisor, limits: Limits()))
    }

    package func seal(_ ledger: some Encodable) throws -> Data? {
        try field.seal(JSONEncoder().encode(ledger)).ciphertext
    }

    /// Nil for one that is authentic, but is from a later release.
    package func open<Ledger: Decodable>(_ sealed: Data?, as type: Ledger.Type) throws -> Ledger? {
        let json = try field.open(sealed)
        return try? JSONDecoder().decode(type, from: json)
    }
}
