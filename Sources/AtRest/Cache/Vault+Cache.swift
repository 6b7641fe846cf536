extension Vault {
    /// Deletes the cache files that have gone unused the longest, until the rest hold at most `bytes` of plaintext.
    ///
    /// - Returns: Their names.
    @discardableResult
    public func evictCache(toFit bytes: Int64) throws -> [String] {
        guard bytes >= 0 else { throw AtRestError(.invalidArgument, "a cache's size cannot be negative") }
        let store = files.store
        // Files that are gone take no room, and must not push others out.
        _ = try store.present { try $0.sizes(.prefixed("").inCache) }
        return try store.changeFiles { table in
            let names = try table.namesByUse(.cacheBeyond(bytes))
            try table.delete(.cacheBeyond(bytes))
            return names
        }
    }
}
