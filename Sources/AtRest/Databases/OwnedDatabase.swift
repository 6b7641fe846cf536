extension VaultKeys {
    /// Long, because a rotation or a large commit of another process should be waited for, not failed on.
    private static let busyTimeout: Duration = .seconds(120)

    /// A database under the keys for `label`, which obeys the vault's lifecycle. The catalog is one too.
    func databaseFile(at path: String, label: String, options: DatabaseOptions? = nil, hasBeenCreated: Bool = false)
        throws
        -> DatabaseFile
    {
        var settings = options ?? DatabaseOptions()
        if settings.chosenBusyTimeout == nil { settings.busyTimeout = Self.busyTimeout }
        settings.format = .native
        settings.supervisor = lifecycle
        settings.owner = VaultAsOwner(hasCreatedDatabase: hasBeenCreated, folder: folder)
        return try DatabaseFile(atPath: path, key: .versioned(source(label: label)), options: settings)
    }
}

private struct VaultAsOwner: DatabaseOwner {
    let hasCreatedDatabase: Bool
    let folder: VaultFolder

    func error(forMissingFile name: String) -> AtRestError {
        AtRestError(.damaged, "the vault's database \(name) is missing")
    }

    func error(forReplacing name: String) -> AtRestError {
        AtRestError(
            .invalidArgument, "\(name) belongs to a vault, and is never replaced", hint: "rotate the vault for new keys"
        )
    }

    func checkPlainCopy(at path: String) throws { try folder.refusePlaintext(at: path) }
}
