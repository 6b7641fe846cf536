import AtRestCore

/// Copies that work on pages, so they keep every rowid and need none of the app's collations or functions.
extension DatabaseFile {
    /// The same file, with another wait for locks.
    package func waiting(upTo timeout: Duration) -> DatabaseFile {
        var options = options
        options.busyTimeout = timeout
        return DatabaseFile(path: path, keys: keys, options: options)
    }

    /// Writes every page again under the current key, in place and in one transaction. Open connections carry on.
    package func reseal(job: Job) throws {
        // SQLite rewrites pages only from another database, and that copy must be taken while no one else can write.
        let writer = try connect(creating: false)
        let copy = try Connection.scratch()
        try copy.execute("PRAGMA page_size = \(writer.integer("PRAGMA page_size")); CREATE TABLE placeholder(x)")
        guard writer.mainFile?.wal == nil else {
            // Beside a long reader, each try would only add another copy of every page to the WAL.
            try writer.emptyWAL(waitingAtMost: .seconds(1))
            let reader = try connect(creating: false)
            try writer.overwrite(with: copy, job: job) { try copy.overwrite(with: reader, job: job) }
            // The old pages stay in the main file until a checkpoint.
            return try writer.emptyWAL(waitingAtMost: .seconds(1))
        }
        // Here the write lock keeps readers out too, so one connection does both steps and holds it in between.
        try writer.execute("BEGIN EXCLUSIVE; PRAGMA main.locking_mode = EXCLUSIVE; ROLLBACK")
        try copy.overwrite(with: writer, job: job)
        let counter = try writer.rawMainFile?.changeCounter()
        // The lock now lasts to the end of the next transaction, which then deletes its journal as usual.
        try writer.execute("PRAGMA main.locking_mode = NORMAL")
        try writer.overwrite(with: copy, job: job) {
            guard
                try writer.mainFile?.wal != nil
                    || writer.rawMainFile?.changeCounter() != counter
            else { return }
            throw AtRestError(.busy, "\(name) changed while it was being given its new key")
        }
    }

    /// Copies the bytes of a database that no one has open, sound or not, to a name that must be free. The copy appears
    /// whole or not at all, and is durable on return.
    package func copyAsItIs(to newPath: String, job: Job) throws {
        // The database last, since without it the others count for nothing.
        for suffix in Replacement.sideFiles { try Files.remove(newPath + suffix) }
        for suffix in ["-journal", "-wal", ""] {
            guard let source = try OpenFile.readingIfPresent(path + suffix) else { continue }
            try DatabaseDraft.with(beside: newPath) { draft in
                let copy = try OpenFile(draft.path, .create)
                try ByteInput.opened(source).copy(to: copy, job: job)
                try copy.sync(as: .barrier)
                try copy.close()
                try draft.move(to: newPath + suffix, replacing: false, named: quoted(newPath))
            }
        }
    }

    /// Writes one consistent state to a new file in the same format, while others may write.
    package func copyPages(to newPath: String, job: Job) throws {
        let source = try connect(creating: false)
        try DatabaseFile(path: newPath, keys: keys, options: options).connect(creating: true).overwrite(
            with: source, job: job)
    }
}
