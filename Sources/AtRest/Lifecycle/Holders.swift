/// Who must let go of what. These are the vault's own holders. The lower modules register three more:
///
/// - A `LockLease` releases one connection's file locks, and wipes its page keys when keys are withdrawn.
/// - A `Session` closes one of our own connections, which opens again at its next use.
/// - A `FieldCore` wipes a field's keys when they are withdrawn.
extension VaultLifecycle {
    /// The root keys go first, so that nothing can derive a key again once it has been taken back.
    func enter(_ state: State, wiping keys: VaultKeys) {
        keys.wipe()
        enter(state)
    }

    /// Decoded values are dropped, and observers are woken to find out.
    func register(_ cache: PreferenceCache, and watcher: PreferenceWatcher) {
        register(cache) { cache, _ in
            cache.clear()
            return true
        }
        register(watcher) { watcher, _ in
            watcher.wakeAll()
            return true
        }
    }

    /// What could not be saved in time waits out a suspension, but is not kept past a lock.
    func register(_ unsaved: UnsavedPreferences) {
        register(unsaved) { unsaved, interruption in
            if interruption.withdrawsKeys { unsaved.remove(unsaved.entries, failure: interruption.error) }
            return true
        }
    }

    /// Names are secrets too.
    func register(_ use: CacheUse) {
        register(use) { use, interruption in
            if interruption.withdrawsKeys { use.forget() }
            return true
        }
    }

    /// A writer holds no lock, so it can wait out a suspension. It cannot outlive its key.
    func register(_ writer: EncryptingWriter) {
        register(writer) { writer, interruption in
            guard interruption.withdrawsKeys else { return true }
            let locked = AtRestError(
                .keyUnavailable, "the vault was locked during the write", hint: "unlock it, and start again")
            writer.discard(because: interruption.error.code == .keyUnavailable ? locked : interruption.error)
            return true
        }
    }

    /// A reader loses its key, and gets it back from the catalog once the vault is unlocked.
    func register(_ reader: DecryptingReader, of store: FileStore, record: FileRecord) {
        let name = record.name
        let version = record.version
        // Weak, or the vault would keep itself, and its keys, for good.
        register(reader) { [weak store] reader, interruption in
            guard interruption.withdrawsKeys, let store else { return true }
            reader.forgetKey { job in try store.reopenReader(named: name, version: version, job: job) }
            return true
        }
    }

    /// A reader holds no lock, so a player can go on while the vault is suspended.
    func admitReader() throws {
        if state != .suspended { try admit() }
    }
}
