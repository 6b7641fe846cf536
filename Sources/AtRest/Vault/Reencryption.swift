import Foundation

/// The work that follows a new root key. The keyring records what is done, so any process can take the rest up.
struct Reencryption {
    struct Item {
        enum Kind {
            case catalog
            case database(DatabaseRecord)
            case inboxRecipient
        }

        let kind: Kind

        /// As the keyring records it.
        var id: String {
            switch kind {
            case .catalog: "store"
            case .database(let record): record.id
            case .inboxRecipient: "inbox"
            }
        }

        /// As it is reported.
        var name: String {
            switch kind {
            case .catalog: "store.db"
            case .database(let record): "database \(quoted(record.name))"
            case .inboxRecipient: "the inbox's recipient"
            }
        }
    }

    /// Up to this many bytes are rewritten before a vault that is opening returns. More could outlast an app's launch.
    private static let mostBytesAtOnce: Int64 = 16 << 20

    let state: VaultState
    /// How long to wait for someone else's transaction.
    var patience: Duration = .seconds(10)

    func remainingItems() throws -> [Item] {
        guard let done = try state.keys.current().keyring.reencrypted else { return [] }
        let databases = try state.read { try $0.all(DatabaseRecord.self, "SELECT * FROM database WHERE isReady") }
        let kinds: [Item.Kind] = [.inboxRecipient, .catalog] + databases.map(Item.Kind.database)
        return kinds.map(Item.init).filter { !done.contains($0.id) }
    }

    /// Does every item that can be done, and throws the first failure.
    func finish(job: Job) throws {
        try AtRestError.preparingChange {
            try state.reencrypting.withLock { try finishAlone(job: job) }
        }
    }

    /// For a change of keys that has taken effect, which no failure here may seem to deny.
    func finishIfPossible(job: Job) { try? finish(job: job) }

    /// For a vault that has just become usable. It does little work before it returns, and the rest on another thread.
    func resume() {
        guard !state.isLight, state.keys.isReencrypting, state.reencrypting.try() else { return }
        let isSmall = (try? remainingBytes()) ?? 0 <= Self.mostBytesAtOnce
        if isSmall { try? Reencryption(state: state, patience: .zero).finishAlone(job: Job()) }
        state.reencrypting.unlock()
        guard !isSmall else { return }
        state.reencryptionsUnderWay.enter()
        Job.onAnotherThread {
            finishIfPossible(job: Job())
            state.reencryptionsUnderWay.leave()
        }
    }

    private func finishAlone(job: Job) throws {
        let keyring = try state.keys.current().keyring
        guard keyring.reencrypted != nil else { return }
        var done: Set<String> = []
        var firstFailure: AtRestError?
        for item in try remainingItems() {
            do {
                try job.checkCancellation()
                try perform(item, job: job)
                done.insert(item.id)
            } catch let error as AtRestError {
                let message = "\(item.name) is not yet under the new key: \(error.message)"
                firstFailure =
                    firstFailure
                    ?? AtRestError(error.code, message, hint: error.hint, underlyingError: error.underlyingError)
            }
        }
        if firstFailure == nil || !done.isEmpty {
            try record(done, isAll: firstFailure == nil, version: keyring.currentVersion)
        }
        if let firstFailure { throw firstFailure }
    }

    private func perform(_ item: Item, job: Job) throws {
        switch item.kind {
        case .catalog: try state.storeFile.waiting(upTo: patience).reseal(job: job)
        case .database(let record): try state.file(for: record, options: nil).waiting(upTo: patience).reseal(job: job)
        case .inboxRecipient: try VaultInbox(state: state).updateStoredRecipients()
        }
    }

    private func record(_ done: Set<String>, isAll: Bool, version: UInt32) throws {
        try state.keys.change { unlocked in
            // After yet another rotation, this work counts for nothing.
            guard unlocked.keyring.currentVersion == version, let earlier = unlocked.keyring.reencrypted else { return }
            unlocked.keyring.reencrypted = isAll ? nil : earlier.union(done)
        }
    }

    private func remainingBytes() throws -> Int64 {
        var total: Int64 = 0
        for item in try remainingItems() {
            switch item.kind {
            case .catalog: total += try Files.status(of: state.folder[.store])?.size ?? 0
            case .database(let record): total += try Files.status(of: state.path(of: record))?.size ?? 0
            case .inboxRecipient: break
            }
        }
        return total
    }
}
