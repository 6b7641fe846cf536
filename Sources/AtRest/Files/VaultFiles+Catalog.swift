import Foundation

extension VaultFiles {
    /// What is known of a file, or nil when there is none of that name.
    public func info(named name: String) throws -> VaultFileInfo? {
        try store.present { try $0.infos(scoped(.named(name.inNFC))) }.first
    }

    /// The files whose names start with `prefix`, in the order of their names' bytes.
    public func list(prefix: String = "") throws -> [VaultFileInfo] {
        try store.present { try $0.infos(scoped(.prefixed(prefix.inNFC))) }
    }

    /// One page of ``list(prefix:)``: up to `limit` files whose names come after `last`. A shorter page is the last one.
    ///
    /// Each page is of one moment of its own. A `limit` below 1 throws `invalidArgument`.
    public func list(prefix: String = "", after last: String? = nil, limit: Int) throws -> [VaultFileInfo] {
        guard limit > 0 else { throw AtRestError(.invalidArgument, "a page must have room for at least one file") }
        var page: [VaultFileInfo] = []
        var last = last?.inNFC
        // Cache files that are gone leave room, which the next ones fill.
        while page.count < limit {
            let selection = scoped(.prefixed(prefix.inNFC, after: last))
            let room = limit - page.count
            var isAtEnd = false
            page += try store.present { files in
                let listed = try files.infos(selection, limit: room)
                isAtEnd = listed.count < room
                last = listed.last?.name
                return listed
            }
            if isAtEnd { break }
        }
        return page
    }

    /// The plaintext bytes in the files whose names start with `prefix`.
    public func totalSize(prefix: String = "") throws -> Int64 {
        let selection = FileTable.Selection.prefixed(prefix.inNFC)
        let cacheSizes = try store.present { try $0.sizes(selection.inCache) }
        let keptSize = isCache ? 0 : try store.catalog.readLatest { try $0.files.keptSize(selection) }
        return keptSize + cacheSizes.reduce(0, +)
    }

    /// Renames a file. Unless `replacing`, a new name that is taken throws `alreadyExists`.
    ///
    /// A cache file stays one, and so never replaces a file that is kept: that throws `alreadyExists` too.
    public func move(named name: String, to newName: String, replacing: Bool = false) throws {
        let name = try name.asStoredName(limits: nil)
        let newName = try newName.asStoredName(limits: store.limits)
        try store.pruneIfGone(newName)
        // A cache file that is gone must not replace one that is there.
        guard try info(named: name) != nil else { throw FileStore.noSuchFile(name) }
        try store.changeFiles { files in
            if try isCache || files.contains(.named(name).inCache) { try files.requireNoKeptFile(named: newName) }
            if name != newName, try files.delete(.named(newName)) > 0, !replacing {
                throw AtRestError(.alreadyExists, "the vault already has a file \(quoted(newName))")
            }
            guard try files.rename(scoped(.named(name)), to: newName) else { throw FileStore.noSuchFile(name) }
        }
    }

    /// Deletes a file and its key. Throws `notFound` when there is none.
    public func delete(named name: String) throws { try delete(named: [name]) }

    /// Deletes all of the files in one commit, or none if one of them is not there.
    public func delete(named names: [String]) throws {
        let names = Set(names.map(\.inNFC)).sorted()
        try store.delete { files in
            for name in names where try !files.contains(scoped(.named(name))) { throw FileStore.noSuchFile(name) }
            return names.map { scoped(.named($0)) }
        }
    }

    /// Deletes, in one commit, the files whose names start with `prefix`, and returns how many there were.
    @discardableResult
    public func deleteAll(prefix: String) throws -> Int {
        try store.delete { _ in [scoped(.prefixed(prefix.inNFC))] }
    }

    func scoped(_ selection: FileTable.Selection) -> FileTable.Selection {
        isCache ? selection.inCache : selection
    }
}
