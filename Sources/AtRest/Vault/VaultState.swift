import Foundation

/// What a vault's files, preferences and databases share.
final class VaultState: Sendable {
    /// Long, because a rotation or a large commit of another process should be waited for, not failed on.
    static let busyTimeout: Duration = .seconds(120)

    private static let schema: String = """
        CREATE TABLE feature(name TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE file(
            name TEXT PRIMARY KEY, id TEXT NOT NULL, key BLOB NOT NULL, context BLOB NOT NULL, header BLOB NOT NULL,
            storedSize INTEGER NOT NULL, size INTEGER NOT NULL, type TEXT NOT NULL, modified REAL NOT NULL,
            lastUse REAL, isAuthenticated INTEGER NOT NULL, metadata TEXT) WITHOUT ROWID;
        CREATE INDEX cacheByUse ON file(lastUse) WHERE lastUse NOT NULL;
        CREATE TABLE pending(
            id TEXT PRIMARY KEY, since REAL NOT NULL, isDeleted INTEGER NOT NULL, isCache INTEGER NOT NULL,
            importedAs TEXT) WITHOUT ROWID;
        CREATE TABLE receipt(id TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE database(name TEXT PRIMARY KEY, id TEXT NOT NULL, isReady INTEGER NOT NULL) WITHOUT ROWID;
        CREATE TABLE preference(name TEXT PRIMARY KEY, value BLOB NOT NULL);
        CREATE TABLE importedFile(name TEXT PRIMARY KEY, origin TEXT NOT NULL, stamp BLOB NOT NULL) WITHOUT ROWID;
        CREATE TABLE importedPreference(name TEXT PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID;
        """

    let folder: VaultFolder
    let keys: VaultKeys
    let limits: Limits
    /// Opened for an extension: it prompts for nothing, creates nothing, and tidies nothing up.
    let isLight: Bool
    let storeFile: DatabaseFile
    let store: EncryptedDatabase
    let preferenceCache: PreferenceCache = PreferenceCache()
    let cacheUse: CacheUse
    /// Kept, so that a URI works for as long as the vault does.
    let databaseFiles: Locked<[String: DatabaseFile]> = Locked([:])
    /// By kind, the stores that the app has put the inbox's recipient in.
    let recipientStores: Locked<[String: any SecretStore]> = Locked([:])
    /// Taken by whoever is re-encrypting, so that two threads do not both do it.
    let reencrypting: NSLock = NSLock()
    let reencryptionsUnderWay: DispatchGroup = DispatchGroup()
    private let snapshots: SnapshotReader

    var gate: Gate { keys.gate }

    init(
        _ unlocked: VaultKeys.Unlocked, in folder: VaultFolder, limits: Limits, isTemporary: Bool = false,
        isLight: Bool = false
    ) throws {
        (self.folder, self.limits, self.isLight) = (folder, limits, isLight)
        keys = VaultKeys(unlocked, in: folder, limits: limits, isTemporary: isTemporary, isLight: isLight)
        storeFile = try Self.storeFile(in: folder, keys: keys)
        store = try storeFile.withoutSpilling().open()
        snapshots = SnapshotReader(storeFile)
        cacheUse = CacheUse(store: isLight ? nil : storeFile.withoutSpilling(busyTimeout: .seconds(1)))
        gate.watch(preferenceCache) { cache, _ in
            cache.clear()
            return true
        }
        gate.watch(cacheUse) { uses, closure in
            if closure != .suspended { uses.forget() }
            return true
        }
        try VaultFolder.refuse(features: read { try $0.all(String.self, "SELECT name FROM feature") })
    }

    deinit { cacheUse.saveNow() }

    static func createStore(in folder: VaultFolder, keys: VaultKeys) throws {
        try storeFile(in: folder, keys: keys).openOrCreate().write { try $0.execute(schema) }
    }

    static func storeFile(in folder: VaultFolder, keys: VaultKeys) throws -> DatabaseFile {
        try databaseFile(at: folder[.store], keys: keys, label: "AtRest vault store")
    }

    static func databaseFile(
        at path: String, keys: VaultKeys, label: String, options: DatabaseOptions? = nil, isKnownToExist: Bool = false
    ) throws
        -> DatabaseFile
    {
        var settings = options ?? DatabaseOptions()
        (settings.format, settings.gate) = (.native, keys.gate)
        settings.vaultPath = keys.folder.path
        settings.isKnownToExist = isKnownToExist
        if options == nil { settings.busyTimeout = busyTimeout }
        return try DatabaseFile(atPath: path, key: .versioned(keys.source(label: label)), options: settings)
    }

    func read<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result { try store.read(body) }

    /// One query, which does not wait for a commit. Its rows may have no column names.
    func rows(_ sql: String, _ arguments: [(any SQLValueConvertible)?] = []) throws -> [SQLRow] {
        try gate.check()
        return try snapshots.rows(sql, arguments) ?? read { Array(try $0.rows(sql, arguments)) }
    }

    @discardableResult
    func write<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result {
        try cacheUse.saving { save in
            try store.write {
                try save($0)
                return try body($0)
            }
        }
    }

    /// A name as it is stored: in NFC, so that it is found however it was typed.
    func storedName(_ name: String, isNew: Bool = false) throws -> String {
        try name.asStoredName(limits: isNew ? limits : nil)
    }
}
