import Foundation

extension VaultFiles {
    /// No UTF-8 has the byte FF, so it sorts after every longer name.
    private static let hasPrefix: String = "name >= ?1 AND name < ?1 || x'ff'"

    /// What is known of a file, or nil when there is none of that name.
    public func info(named name: String) throws -> VaultFileInfo? { try infos("name = ?1", name.inNFC).first }

    /// The files whose names start with `prefix`, in the order of their names' bytes.
    public func list(prefix: String = "") throws -> [VaultFileInfo] { try infos(Self.hasPrefix, prefix.inNFC) }

    /// The plaintext bytes in the files whose names start with `prefix`.
    public func totalSize(prefix: String = "") throws -> Int64 {
        let sum = "SELECT ifnull(sum(size), 0) FROM file WHERE \(scoped(Self.hasPrefix)) AND lastUse ISNULL"
        let cached = try present("size", where: Self.hasPrefix + " AND lastUse NOT NULL", prefix.inNFC)
        return try (state.rows(sum, [prefix.inNFC]) + cached).reduce(0) { try $0 + $1.value(at: 0, as: Int64.self) }
    }

    /// Renames a file. Unless `replacing`, a new name that is taken throws `alreadyExists`.
    ///
    /// A cache file stays one, and so never replaces a file that is kept: that throws `alreadyExists` too.
    public func move(named name: String, to newName: String, replacing: Bool = false) throws {
        let name = try state.storedName(name)
        let newName = try state.storedName(newName, isNew: true)
        // Only for its pruning: a cache file that is gone does not keep its name.
        _ = try state.files.info(named: newName)
        // Nor may it replace one that is there.
        guard try info(named: name) != nil else { throw FileRecord.noSuchFile(name) }
        try changing { transaction in
            let movesCacheFile =
                try transaction.first(Int.self, "SELECT 1 FROM file WHERE name = ? AND lastUse NOT NULL", [name]) != nil
            if isCache || movesCacheFile { try NewFile.requireNoOrdinaryFile(named: newName, in: transaction) }
            if name != newName, try FileRecord.delete(where: "name = ?", [newName], in: transaction) > 0, !replacing {
                throw AtRestError(.alreadyExists, "the vault already has a file \(quoted(newName))")
            }
            guard try transaction.execute("UPDATE file SET name = ? WHERE \(scoped("name = ?"))", [newName, name]) == 1
            else {
                throw FileRecord.noSuchFile(name)
            }
        }
    }

    /// Deletes a file and its key. Throws `notFound` when there is none.
    public func delete(named name: String) throws { try delete(named: [name]) }

    /// Deletes all of the files in one commit, or none if one of them is not there.
    public func delete(named names: [String]) throws {
        try changing { transaction in
            for name in Set(names.map(\.inNFC)).sorted()
            where try FileRecord.delete(where: scoped("name = ?"), [name], in: transaction) == 0 {
                throw FileRecord.noSuchFile(name)
            }
        }
    }

    /// Deletes, in one commit, the files whose names start with `prefix`, and returns how many there were.
    @discardableResult
    public func deleteAll(prefix: String) throws -> Int {
        try changing { try FileRecord.delete(where: scoped(Self.hasPrefix), [prefix.inNFC], in: $0) }
    }

    /// Returns the names that went.
    func evict(toFit budget: Int64) throws -> [String] {
        guard budget >= 0 else { throw AtRestError(.invalidArgument, "a cache's size cannot be negative") }
        // Files that are gone take no room, and must not push others out.
        _ = try present("size", where: Self.hasPrefix, "")
        let isOver = """
            lastUse NOT NULL AND name IN (SELECT name FROM (
                SELECT name, sum(size) OVER (ORDER BY lastUse DESC, name) AS total FROM file WHERE lastUse NOT NULL
            ) WHERE total > ?)
            """
        return try changing { transaction in
            let names = try transaction.all(
                String.self, "SELECT name FROM file WHERE \(isOver) ORDER BY lastUse", [budget])
            try FileRecord.delete(where: isOver, [budget], in: transaction)
            return names
        }
    }

    private func scoped(_ condition: String) -> String { isCache ? condition + " AND lastUse NOT NULL" : condition }

    private func infos(_ condition: String, _ argument: String) throws -> [VaultFileInfo] {
        try present(VaultFileInfo.columns, where: condition, argument).map(VaultFileInfo.init)
    }

    /// The rows, less those of cache files that are gone, which the next write prunes.
    private func present(_ columns: String, where condition: String, _ argument: String) throws -> [SQLRow] {
        let sql =
            "SELECT \(columns), name, iif(lastUse ISNULL, NULL, id) FROM file WHERE \(scoped(condition)) ORDER BY name"
        func look() throws -> (rows: [SQLRow], gone: Int) {
            var gone = 0
            let rows = try state.rows(sql, [argument]).filter { row in
                guard let id = try row.value(at: row.values.count - 1, as: String?.self),
                    try Files.status(of: state.folder[.cache, id]) == nil
                else { return true }
                state.cacheUse.noteGone(name: try row.value(at: row.values.count - 2), id: id)
                gone += 1
                return false
            }
            return (rows, gone)
        }
        // One that seems gone may just have been replaced.
        let first = try look()
        return try first.gone == 0 ? first.rows : look().rows
    }

    @discardableResult
    private func changing<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result {
        let result = try state.write(body)
        // The change has happened. Whatever this leaves, the next sweep takes.
        try? Sweeper(state: state).removeDeleted()
        return result
    }
}

extension VaultState {
    var files: VaultFiles { VaultFiles(state: self) }
}
