import Foundation

/// What a vault's files, its cache and its inbox work with: the folder for the bytes, and the catalog for the rest.
final class FileStore: Sendable {
    let folder: VaultFolder
    let catalog: Catalog
    let lifecycle: VaultLifecycle
    let limits: Limits
    /// Where `async` writes queue. They take turns at the catalog, so more would only wait there.
    let writeLane = Lane(places: 4, within: .commits)
    let cacheUse: CacheUse

    init(folder: VaultFolder, catalog: Catalog, cacheUse: CacheUse, lifecycle: VaultLifecycle, limits: Limits) {
        self.folder = folder
        self.catalog = catalog
        self.cacheUse = cacheUse
        self.lifecycle = lifecycle
        self.limits = limits
    }

    var sweeper: FileSweeper { FileSweeper(folder: folder, catalog: catalog, lifecycle: lifecycle) }

    static func noSuchFile(_ name: String) -> AtRestError {
        AtRestError(.notFound, "the vault has no file \(quoted(name))")
    }

    /// The file as the last commit has it.
    func file(named name: String) throws -> StoredFile? {
        let record = try catalog.readLatest(orRemainsIf: { $0 != nil }, { try $0.files.record(named: name) })
        return record.map { StoredFile(record: $0, store: self) }
    }

    /// Finds a file for a read, which counts as a use of a cache file.
    ///
    /// `open` returns nil when the bytes are gone, as when someone has replaced the file since it was found.
    func use<Result>(_ name: String, onlyInCache: Bool, open: (StoredFile) throws -> Result?) throws -> Result {
        var goneID: String?
        let storedName = name.inNFC
        while let file = try file(named: storedName), file.record.isCache || !onlyInCache {
            let record = file.record
            if record.isCache, record.id == goneID {
                cacheUse.noteGone(name: record.name, id: record.id)
                break
            }
            if let result = try open(file) {
                if record.isCache { cacheUse.noteRead(of: record.name) }
                return result
            }
            goneID = record.id
        }
        throw Self.noSuchFile(name)
    }

    /// For a reader whose key was wiped.
    func reopenReader(named name: String, id: String, job: Job) throws -> DecryptingReader {
        guard let file = try file(named: name), file.record.id == id, let opened = try file.openIfCurrent() else {
            throw AtRestError(.notFound, "\(quoted(name)) was replaced, moved or deleted, and the lock wiped its key")
        }
        return try file.record.decrypting { try $0.reader(for: .opened(opened), job: job) }
    }

    /// What `query` lists, less the cache files that are gone, which the next write prunes.
    func present<Value>(_ query: (FileTable) throws -> [Listed<Value>]) throws -> [Value] {
        if let values = try valuesIfAllPresent(query) { return values }
        // One that seems gone may just have been replaced.
        return try valuesOfPresent(among: catalog.readLatest { try query($0.files) })
    }

    /// A cache file that is gone does not keep its name. This makes sure that the next write knows.
    func pruneIfGone(_ name: String) throws { _ = try present { try $0.sizes(.named(name)) } }

    private func valuesIfAllPresent<Value>(_ query: (FileTable) throws -> [Listed<Value>]) throws -> [Value]? {
        let listed = try catalog.readLatest { try query($0.files) }
        let values = try valuesOfPresent(among: listed)
        return values.count == listed.count ? values : nil
    }

    private func valuesOfPresent<Value>(among listed: [Listed<Value>]) throws -> [Value] {
        var values: [Value] = []
        values.reserveCapacity(listed.count)
        for file in listed {
            if let id = file.cacheID, try Files.status(of: folder[.cache, id]) == nil {
                cacheUse.noteGone(name: file.name, id: id)
            } else {
                values.append(file.value)
            }
        }
        return values
    }
}
