import Foundation

/// One piece of the work that follows a new root key.
struct ReencryptionStep {
    /// As the keyring records it.
    let id: String
    /// As it is reported.
    let name: String
    /// The file that it rewrites, if there is one.
    let path: String?
    /// It waits up to `timeout` for someone else's transaction.
    let perform: (_ timeout: Duration, Job) throws -> Void

    static func resealing(_ file: DatabaseFile, at path: String, id: String, name: String) -> ReencryptionStep {
        ReencryptionStep(id: id, name: name, path: path) { timeout, job in
            try file.waiting(upTo: timeout).reseal(job: job)
        }
    }
}

/// Brings a vault's items under its current root key. The keyring records what is done, so any process can take up the rest.
final class Reencryption: Sendable {
    /// Up to this many bytes are rewritten before a vault that is opening returns. More could outlast an app's launch.
    private static let mostBytesAtOnce: Int64 = 16 << 20
    private static let usualTimeout: Duration = .seconds(10)

    private let items: [any VaultItem]
    private let keys: VaultKeys
    /// So that two threads do not both do the work.
    private let lock = NSLock()
    private let backgroundWork = DispatchGroup()

    init(of items: [any VaultItem], keys: VaultKeys) {
        self.items = items
        self.keys = keys
    }

    func remainingSteps() throws -> [ReencryptionStep] {
        guard let done = try keys.current().keyring.reencrypted else { return [] }
        let all = try items.flatMap { try $0.reencryptionSteps() }
        return all.filter { !done.contains($0.id) }
    }

    /// Does every step that can be done, and throws the first failure.
    func finish(job: Job) throws {
        try AtRestError.preparingChange {
            try lock.withLock { try performSteps(timeout: Self.usualTimeout, job: job) }
        }
    }

    /// Does little work before it returns, and the rest on another thread.
    func resume() {
        guard keys.isReencrypting, lock.try() else { return }
        let byteCount = (try? remainingBytes()) ?? 0
        let isSmall = byteCount <= Self.mostBytesAtOnce
        if isSmall { try? performSteps(timeout: .zero, job: Job()) }
        lock.unlock()
        guard !isSmall else { return }
        backgroundWork.enter()
        WorkerPool.shared.start { [self] in
            try? finish(job: Job())
            backgroundWork.leave()
        }
    }

    func waitForBackgroundWork() { backgroundWork.wait() }

    private func performSteps(timeout: Duration, job: Job) throws {
        let keyring = try keys.current().keyring
        guard keyring.reencrypted != nil else { return }
        var done: Set<String> = []
        var failures: [AtRestError] = []
        for step in try remainingSteps() {
            do {
                try job.checkCancellation()
                try step.perform(timeout, job)
                done.insert(step.id)
            } catch let error as AtRestError where error.reason == .deleted {
                done.insert(step.id)
            } catch let error as AtRestError {
                let message = "\(step.name) is not yet under the new key: \(error.message)"
                failures.append(error.reworded(message))
            }
        }
        if failures.isEmpty || !done.isEmpty {
            try record(done, isAll: failures.isEmpty, version: keyring.currentVersion)
        }
        if let first = failures.first { throw first }
    }

    private func record(_ done: Set<String>, isAll: Bool, version: UInt32) throws {
        try keys.rewriteKeyring { unlocked in
            // After yet another rotation, this work counts for nothing.
            guard unlocked.keyring.currentVersion == version, let earlier = unlocked.keyring.reencrypted else { return }
            unlocked.keyring.reencrypted = isAll ? nil : earlier.union(done)
        }
    }

    private func remainingBytes() throws -> Int64 {
        var total: Int64 = 0
        for path in try remainingSteps().compactMap(\.path) { total += try Files.status(of: path)?.size ?? 0 }
        return total
    }
}
