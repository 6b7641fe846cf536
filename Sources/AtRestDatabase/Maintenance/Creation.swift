import AtRestCore

extension DatabaseFile {
    /// Makes the database under another name, with what `fill` writes, and renames it. That takes one flush where a commit
    /// takes four. The caller flushes the folder.
    ///
    /// Returns false, and changes nothing, when there is a file at its path, or a side file that SQLite has to look at.
    package func createIfAbsent(_ fill: (SQLTransaction) throws -> Void = { _ in }) throws -> Bool {
        guard try Files.status(of: path) == nil else { return false }
        for suffix in ["-journal", "-wal"] where try Files.status(of: path + suffix)?.size ?? 0 > 0 { return false }
        try DatabasePath.requireShortEnough(path)
        return try DatabaseDraft.with(beside: path) { draft in
            try AtRestError.preparingChange { try write(draftAt: draft.path, fill) }
            do {
                try draft.rename(to: path, replacing: false, named: name)
                return true
            } catch let error as AtRestError where error.code == .alreadyExists {
                return false
            }
        }
    }

    private func write(draftAt draftPath: String, _ fill: (SQLTransaction) throws -> Void) throws {
        var draftOptions = options
        draftOptions.usesWAL = false
        let draft = DatabaseFile(path: draftPath, keys: keys, options: draftOptions)
        let database = EncryptedDatabase(try draft.connect(creating: true), to: draft) {
            try draft.connect(creating: false)
        }
        try database.withoutTransaction { try $0.execute("PRAGMA synchronous = OFF") }
        // Even an empty transaction writes page 1.
        try database.write(fill)
        try database.close()
        guard keys?.flushes != false else { return }
        try Files.attempt("write \(name)") { try Files.system.barrier(atPath: draftPath) }
    }
}
