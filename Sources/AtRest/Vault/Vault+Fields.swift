import Foundation

extension Vault {
    /// A field whose keys come from this vault, and follow its rotations. Make it once, and keep it.
    ///
    /// Its values are bound to `name`, which must never change, whatever the table or column is called.
    public func field<Value: Codable>(
        _ type: Value.Type, _ name: String, search: FieldSearch = [], order: FieldOrder? = nil,
        options: FieldOptions = FieldOptions()
    ) throws -> Field<Value> {
        try Field(FieldSpec(name: name, search: search, order: order, options: options), keys: fieldKeys)
    }

    /// Opens an ordinary SQLite file, which must exist unless `creating`, for its encrypted fields.
    public func fieldDatabase(at url: URL, creating: Bool = false, options: DatabaseOptions = DatabaseOptions()) throws
        -> FieldDatabase
    {
        try FieldDatabase(atPath: url.filePath(), keys: fieldKeys, creating: creating, options: options)
    }

    package var fieldKeys: FieldKeys {
        FieldKeys(source: state.keys.source(label: "AtRest vault fields"), gate: state.gate, limits: state.limits)
    }
}
