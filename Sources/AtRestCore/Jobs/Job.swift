import Foundation

/// The cancellation and progress of one call.
///
/// Unchecked: the lock guards the flag and the supervisor, and progress is advanced by one thread at a time.
package final class Job: @unchecked Sendable {
    private let lock = NSLock()
    private var wasCancelled: Bool = false
    private let handler: ProgressHandler?
    private var total: Int64?
    private var completed: Int64 = 0
    private var reported: Int64 = 0

    private let parent: Job?
    private let mayUseThreads: Bool
    private var supervisor: (any Supervisor)?

    /// A part of `parent`'s work is cancelled with it, and reports no progress of its own.
    package init(progress: ProgressHandler? = nil, parent: Job? = nil, allowsThreads: Bool = true) {
        handler = progress
        mayUseThreads = allowsThreads
        self.parent = parent
    }

    /// From now on the job also fails while the supervisor interrupts it.
    package func supervised(by supervisor: any Supervisor) throws -> Job {
        try supervisor.check()
        lock.withLock { self.supervisor = supervisor }
        return self
    }

    var allowsThreads: Bool {
        lock.withLock { supervisor }?.allowsThreads ?? parent?.allowsThreads ?? mayUseThreads
    }

    package func cancel() {
        lock.withLock { wasCancelled = true }
    }

    static let cancellation = AtRestError(.cancelled, "the work was cancelled")

    package var isCancelled: Bool { lock.withLock { wasCancelled } || parent?.isCancelled == true }

    package func checkCancellation() throws {
        lock.lock()
        let wasCancelled = self.wasCancelled
        let supervisor = self.supervisor
        lock.unlock()
        try supervisor?.check()
        try parent?.checkCancellation()
        try SignalCleanup.checkForSignal()
        if wasCancelled { throw Self.cancellation }
    }

    package func begin(total: Int64?) throws {
        self.total = total
        completed = 0
        try report()
    }

    /// Reports at most about a thousand times when the total is known, to spare a user interface.
    package func advance(by bytes: Int) throws {
        try checkCancellation()
        completed += Int64(bytes)
        if completed - reported > (total ?? 0) / 1000 { try report() }
    }

    /// For work that can only estimate how far it is. Progress never goes back.
    package func advance(toFraction fraction: Double) throws {
        try advance(by: max(0, Int(Int64(min(fraction, 1) * Double(total ?? 0)) - completed)))
    }

    /// Call before committing, so that a handler that throws still leaves the old state.
    package func end() throws {
        try checkCancellation()
        completed = max(completed, total ?? 0)
        total = completed
        try report()
    }

    private func report() throws {
        reported = completed
        try handler?(JobProgress(completedUnitCount: completed, totalUnitCount: total.map { max($0, completed) }))
    }
}
