extension VaultKeys {
    /// Long, because a rotation or a large commit of another process should be waited for, not failed on.
    private static let busyTimeout: Duration = .seconds(120)
    /// An extension may be killed at a few tens of megabytes.
    private static let lightCacheKiB: Int = 1 << 10

    /// A database under the keys for `label`, which obeys the vault's lifecycle. The catalog is one too.
    func databaseFile(label: String, owner: VaultAsOwner, at path: String, options: DatabaseOptions? = nil) throws
        -> DatabaseFile
    {
        var settings = databaseOptions(from: options)
        settings.owner = owner
        return try DatabaseFile(atPath: path, key: .versioned(source(label: label)), options: settings)
    }

    func databaseOptions(from options: DatabaseOptions?) -> DatabaseOptions {
        var settings = options ?? DatabaseOptions()
        if settings.chosenBusyTimeout == nil { settings.busyTimeout = Self.busyTimeout }
        if !lifecycle.allowsThreads { settings.cacheKiB = Self.lightCacheKiB }
        settings.format = .native
        settings.supervisor = lifecycle
        return settings
    }
}

struct VaultAsOwner: DatabaseOwner {
    let item: AtRestError.Item
    var hasCreatedDatabase: Bool = false
    /// Nil for the catalog, which is never deleted by itself.
    var isDeleted: (@Sendable () -> Bool)?
    private let folder: VaultFolder

    init(of item: AtRestError.Item, in folder: VaultFolder) {
        self.item = item
        self.folder = folder
    }

    var mayDelete: Bool { isDeleted != nil }
    var keepsEmptyJournal: Bool { item.kind != .database }
    var isDisposable: Bool { item == .cacheIndex }

    func hasDeleted() -> Bool { isDeleted?() ?? false }

    func error(forMissingFile name: String) -> AtRestError {
        .damage(.missing, "the vault's database \(name) is missing").about(item)
    }

    func error(forReplacing name: String) -> AtRestError {
        AtRestError(
            .invalidArgument, "\(name) belongs to a vault, and is never replaced", hint: "rotate the vault for new keys"
        )
    }

    func checkPlainCopy(at path: String) throws { try folder.refusePlaintext(at: path) }
}
