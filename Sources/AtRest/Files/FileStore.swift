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

    /// Whether it is the cache's own, whose files are never flushed.
    var isDisposable: Bool { catalog.item == .cacheIndex }

    /// The file as the last commit has it.
    func file(named name: String, laterParts: Int = .max) throws -> StoredFile? {
        let record = try catalog.readLatest(
            orRemainsIf: { $0 != nil }, { try $0.files.record(named: name, laterParts: laterParts) })
        return record.map { StoredFile(record: $0, store: self) }
    }

    /// Those of the names that it has.
    func namesInCatalog(among names: [String]) throws -> [String] {
        try catalog.readLatest { tables in try names.filter { try tables.files.contains(.named($0)) } }
    }

    /// Finds a file for a read, which counts as a use of a cache file. Nil when there is none.
    ///
    /// `open` returns nil when the bytes are gone, as when someone has replaced the file since it was found.
    func use<Result>(_ name: String, onlyInCache: Bool, open: (StoredFile) throws -> Result?) throws -> Result? {
        var goneVersion: String?
        while let file = try file(named: name), file.record.isCache || !onlyInCache {
            let record = file.record
            if record.isCache, record.version == goneVersion {
                cacheUse.noteGone(name: record.name, id: record.id)
                break
            }
            do {
                if let result = try open(file) {
                    if record.isCache { cacheUse.noteRead(of: record.name) }
                    return result
                }
            } catch let error as AtRestError where isDisposable && error.code == .damaged && error.item == .file(name) {
                // A power cut has torn it, as far as anyone can tell.
                try? Files.remove(folder[.cache, record.id])
                cacheUse.noteGone(name: record.name, id: record.id)
                throw Self.noSuchFile(name)
            }
            goneVersion = record.version
        }
        return nil
    }

    /// For a reader whose key was wiped.
    func reopenReader(named name: String, version: String, job: Job) throws -> DecryptingReader {
        guard let file = try file(named: name), file.record.version == version, let opened = try file.openIfCurrent()
        else {
            throw AtRestError(
                .notFound, "\(quoted(name)) was replaced, added to, moved or deleted, and the lock wiped its key")
        }
        return try opened.reader(job: job)
    }

    /// Up to `limit` files of the selection that come after `last`. Cache files that are gone leave room for the next ones.
    func page(after last: String?, limit: Int, of selection: (_ after: String?) -> FileTable.Selection) throws
        -> [VaultFileInfo]
    {
        var page: [VaultFileInfo] = []
        var last = last
        while page.count < limit {
            let wanted = selection(last)
            let room = limit - page.count
            var isAtEnd = false
            page += try present { files in
                let listed = try files.infos(wanted, limit: room)
                isAtEnd = listed.count < room
                last = listed.last?.name
                return listed
            }
            if isAtEnd { break }
        }
        return page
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
