import Foundation

/// A vault's two catalogs of files, which share one set of names. Where both have a name, the main one counts.
///
/// The main one also has the cache files that a migration or an earlier release has written.
struct FileStores: Sendable {
    let main: FileStore
    let index: CacheIndex

    /// The file as the last commits have it.
    func file(named name: String, laterParts: Int = .max) throws -> StoredFile? {
        try main.file(named: name, laterParts: laterParts)
            ?? index.use { try $0.file(named: name, laterParts: laterParts) }
    }

    /// Finds a file for a read. `open` returns nil when the bytes are gone, as when someone has replaced the file since.
    func use<Result>(_ name: String, onlyInCache: Bool, open: (StoredFile) throws -> Result?) throws -> Result {
        let storedName = name.inNFC
        func look(in store: FileStore) throws -> Result? {
            try store.use(storedName, onlyInCache: onlyInCache, open: open)
        }
        // A kept file may take a cache file's place between the first two looks.
        guard let result = try look(in: main) ?? index.use(look) ?? look(in: main) else {
            throw FileStore.noSuchFile(name)
        }
        return result
    }

    /// What `list` gives for both catalogs, in the order of the names' bytes.
    func merging<Value>(by name: (Value) -> String, _ list: (FileStore) throws -> [Value]) throws -> [Value] {
        // The index first, for the same reason.
        var cached = try index.use(list)?[...] ?? []
        let others = try list(main)
        guard !cached.isEmpty else { return others }
        var merged: [Value] = []
        for value in others {
            let bytes = name(value).utf8
            while let next = cached.first, !bytes.lexicographicallyPrecedes(name(next).utf8) {
                if !bytes.elementsEqual(name(next).utf8) { merged.append(next) }
                cached.removeFirst()
            }
            merged.append(value)
        }
        return merged + cached
    }

    /// The sizes of those of the selected files that are in the cache.
    func cacheSizes(_ selection: FileTable.Selection) throws -> [Int64] {
        func sizes(in store: FileStore) throws -> [Int64] { try store.present { try $0.sizes(selection.inCache) } }
        return try sizes(in: main) + (index.use(sizes) ?? [])
    }

    /// Those of the names that the index has.
    func namesInIndex(among names: [String]) throws -> [String] {
        try index.use { try $0.namesInCatalog(among: names) } ?? []
    }

    func isInIndex(_ name: String) throws -> Bool {
        try index.use { try !$0.present { try $0.sizes(.named(name)) }.isEmpty } ?? false
    }

    func deleteFromIndex(_ names: [String]) throws {
        guard !names.isEmpty else { return }
        _ = try index.use { try $0.delete { _ in names.map(FileTable.Selection.named) } }
    }

    /// Deletes the cache files that a file in the main catalog hides. Call it after giving a name to either kind, and
    /// before taking one from a kept file.
    func deleteHidden(among names: [String]) throws {
        let cached = try namesInIndex(among: names)
        if !cached.isEmpty { try deleteFromIndex(main.namesInCatalog(among: cached)) }
    }

    /// Makes way in the main catalog for cache files of these names, or throws `alreadyExists`.
    func makeWayForCache(_ names: [String]) throws {
        let taken = try main.namesInCatalog(among: names)
        guard !taken.isEmpty else { return }
        try main.delete { files in
            for name in taken { try files.requireNoKeptFile(named: name) }
            return taken.map(FileTable.Selection.named)
        }
    }

    /// Runs a write on the index, which is made first if there is none.
    func writeToIndex(_ body: (FileStore) throws -> Void) throws {
        for _ in 0..<3 {
            if try index.createIfAbsent() { _ = try? removeUnlistedFromCache(now: Date()) }
            if try index.use(body) != nil { return }
        }
        throw AtRestError(.busy, "the cache was emptied during the write", hint: "write it again")
    }

    /// Removes the cache files whose rows a power cut has lost, and those of abandoned writes. Returns how many there were.
    func removeUnlistedFromCache(now: Date) throws -> Int {
        // In this order, so that a write is seen in one place or another.
        var ids = Set(try Folders.names(in: main.folder[.cache]).filter { Data(hexDigits: $0)?.count == 16 })
        let markers = try WriteMarker.all(in: main.folder).filter { !$0.isAbandoned(now: now) }
        let prefixes = Set(markers.map(\.idPrefix))
        try main.catalog.readLatest { tables in
            try tables.files.forEachID { ids.remove($0) }
            ids.subtract(try tables.pending.ids())
        }
        _ = try index.use { store in try store.catalog.readLatest { try $0.files.forEachID { ids.remove($0) } } }
        let unlisted = ids.filter { !prefixes.contains(String($0.prefix(FileBatch.prefixLength))) }
        for id in unlisted { try Files.remove(main.folder[.cache, id]) }
        return unlisted.count
    }
}
