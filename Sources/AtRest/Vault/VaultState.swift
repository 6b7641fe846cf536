import Foundation

/// What a vault's files, preferences and databases share.
final class VaultState: Sendable {
    private struct Handle {
        weak var object: AnyObject?
        let forgetKeys: (AnyObject) -> Void
    }

    /// Long, because a rotation or a large commit of another process should be waited for, not failed on.
    static let busyTimeout: Duration = .seconds(120)

    private static let schema: String = """
        CREATE TABLE feature(name TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE file(
            name TEXT PRIMARY KEY, id TEXT NOT NULL, key BLOB NOT NULL, context BLOB NOT NULL, header BLOB NOT NULL,
            storedSize INTEGER NOT NULL, size INTEGER NOT NULL, type TEXT NOT NULL, modified REAL NOT NULL) WITHOUT ROWID;
        CREATE TABLE pending(id TEXT PRIMARY KEY, since REAL NOT NULL, isDeleted INTEGER NOT NULL) WITHOUT ROWID;
        CREATE TABLE database(name TEXT PRIMARY KEY, id TEXT NOT NULL, isReady INTEGER NOT NULL) WITHOUT ROWID;
        CREATE TABLE preference(name TEXT PRIMARY KEY, value BLOB NOT NULL);
        CREATE TABLE importedPreference(name TEXT PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID;
        """

    let folder: VaultFolder
    let keys: VaultKeys
    let limits: Limits
    let storeFile: DatabaseFile
    let store: EncryptedDatabase
    let preferenceCache: PreferenceCache = PreferenceCache()
    /// Kept, so that a URI works for as long as the vault does.
    let databaseFiles: Locked<[String: DatabaseFile]> = Locked([:])
    private let handles: Locked<[Handle]> = Locked([])

    init(_ unlocked: VaultKeys.Unlocked, in folder: VaultFolder, limits: Limits, isTemporary: Bool = false) throws {
        (self.folder, self.limits) = (folder, limits)
        keys = VaultKeys(unlocked, in: folder, limits: limits, isTemporary: isTemporary)
        storeFile = try Self.storeFile(in: folder, keys: keys)
        store = try storeFile.open()
        try VaultFolder.refuse(features: read { try $0.all(String.self, "SELECT name FROM feature") })
    }

    static func createStore(in folder: VaultFolder, keys: VaultKeys) throws {
        try storeFile(in: folder, keys: keys).openOrCreate().write { try $0.execute(schema) }
    }

    static func storeFile(in folder: VaultFolder, keys: VaultKeys) throws -> DatabaseFile {
        try databaseFile(at: folder[.store], source: keys.source(label: "AtRest vault store"))
    }

    static func databaseFile(at path: String, source: any VersionedKeySource, options: DatabaseOptions? = nil) throws
        -> DatabaseFile
    {
        var settings = options ?? DatabaseOptions()
        (settings.format, settings.belongsToVault) = (.native, true)
        if options == nil { settings.busyTimeout = busyTimeout }
        return try DatabaseFile(atPath: path, key: .versioned(source), options: settings)
    }

    func read<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result {
        guard !keys.isLocked else { throw VaultKeys.locked }
        return try store.read(body)
    }

    @discardableResult
    func write<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result {
        // Finds out first whether the vault is locked or gone.
        _ = try keys.current()
        return try store.write(body)
    }

    /// `forgetKeys` is called at each `lock()` for as long as `object` lives.
    func track<Object: AnyObject>(_ object: Object, forgetKeys: @escaping (Object) -> Void) -> Object {
        handles.withValue { handles in
            if handles.count == handles.capacity { handles.removeAll { $0.object == nil } }
            handles.append(Handle(object: object) { ($0 as? Object).map(forgetKeys) })
        }
        // It may have been made just before a lock that has already gone through the list.
        if keys.isLocked { forgetKeys(object) }
        return object
    }

    func lock() {
        keys.lock()
        store.disconnect()
        preferenceCache.clear()
        for handle in handles.withValue({ $0 }) { handle.object.map(handle.forgetKeys) }
    }

    /// A name as it is stored: in NFC, so that it is found however it was typed.
    func storedName(_ name: String, isNew: Bool = false) throws -> String {
        let stored = name.inNFC
        guard !stored.isEmpty, !stored.utf8.contains(0) else {
            throw AtRestError(.invalidArgument, "a name cannot be empty, or hold a NUL character")
        }
        guard !isNew || stored.utf8.count <= limits.nameBytes else {
            throw AtRestError.overLimit("the name is over the limit of \(limits.nameBytes) bytes", raise: "nameBytes")
        }
        return stored
    }
}

extension String {
    var inNFC: String { utf8.allSatisfy { $0 < 0x80 } ? self : precomposedStringWithCanonicalMapping }
}
