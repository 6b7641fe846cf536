extension Vault {
    /// Deletes the cache files that have gone unused the longest, until the rest hold at most `bytes` of plaintext.
    ///
    /// - Returns: Their names, the longest unused first.
    @discardableResult
    public func evictCache(toFit bytes: Int64) throws -> [String] {
        guard bytes >= 0 else { throw AtRestError(.invalidArgument, "a cache's size cannot be negative") }
        let store = files.store
        guard try catalog.readLatest({ try $0.files.cacheSize() }) > bytes else { return [] }
        // One listing is much quicker than a look at each file.
        let listedIDs = Set(try Folders.names(in: folder[.cache]))
        var evicted: [String] = []
        try store.delete { files in
            var gone: [String] = []
            var total: Int64 = 0
            evicted = []
            try files.forEachCacheFile { file in
                // Files that are gone take no room, and must not push others out.
                if let id = file.cacheID, try !listedIDs.contains(id) && Files.status(of: folder[.cache, id]) == nil {
                    return gone.append(file.name)
                }
                total += file.value
                if total > bytes { evicted.append(file.name) }
            }
            return (gone + evicted).map(FileTable.Selection.named)
        }
        return evicted.reversed()
    }
}
