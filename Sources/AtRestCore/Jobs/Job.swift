import Foundation

/// The cancellation and progress of one call.
///
/// Unchecked: the lock guards the flag and the gate, and progress is advanced by one thread at a time.
package final class Job: @unchecked Sendable {
    private let lock: NSLock = NSLock()
    private var wasCancelled: Bool = false
    private let handler: ProgressHandler?
    private var total: Int64?
    private var completed: Int64 = 0
    private var reported: Int64 = 0

    private let parent: Job?
    private let mayUseThreads: Bool
    private var gate: Gate?

    /// A part of `parent`'s work is cancelled with it, and reports no progress of its own.
    package init(progress: ProgressHandler? = nil, parent: Job? = nil, allowsThreads: Bool = true) {
        (handler, mayUseThreads) = (progress, allowsThreads)
        self.parent = parent
    }

    /// From now on the job also fails while the gate is closed.
    package func passing(_ gate: Gate) throws -> Job {
        try gate.check()
        lock.withLock { self.gate = gate }
        return self
    }

    package var allowsThreads: Bool { lock.withLock { gate }?.allowsThreads ?? parent?.allowsThreads ?? mayUseThreads }

    package func cancel() {
        lock.withLock { wasCancelled = true }
    }

    package static let cancellation: AtRestError = AtRestError(.cancelled, "the work was cancelled")

    package var isCancelled: Bool { lock.withLock { wasCancelled } || parent?.isCancelled == true }

    package func checkCancellation() throws {
        let (wasCancelled, gate) = lock.withLock { (self.wasCancelled, self.gate) }
        try gate?.check()
        try parent?.checkCancellation()
        try SignalCleanup.checkForSignal()
        if wasCancelled { throw Self.cancellation }
    }

    package func begin(total: Int64?) throws {
        (self.total, completed) = (total, 0)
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

extension Job {
    /// Runs blocking work off the cooperative pool, and passes the task's cancellation on to it.
    package static func run<Value: Sendable>(
        progress: ProgressHandler? = nil, _ work: @escaping @Sendable (Job) throws -> Value
    ) async throws -> Value {
        let job = Job(progress: progress)
        let system = Files.system
        return try await withTaskCancellationHandler {
            try await withCheckedThrowingContinuation { continuation in
                onAnotherThread {
                    let result = Result {
                        try job.checkCancellation()
                        return try Files.$system.withValue(system) { try work(job) }
                    }
                    continuation.resume(with: result)
                }
            }
        } onCancel: {
            job.cancel()
        }
    }

    /// A serial queue gets a thread of its own, whereas the global queues share theirs with Swift's tasks.
    package static func onAnotherThread(_ work: @escaping @Sendable () -> Void) {
        DispatchQueue(label: "AtRest").async(execute: work)
    }

    /// Calls `body` for each index, on a few threads when there are many, and stops at the first failure.
    package func forEach(upTo count: Int, many: Int = 64, _ body: @escaping @Sendable (Int) throws -> Void) throws {
        let (next, failure) = (Locked(0), Locked<(any Error)?>(nil))
        let (group, system) = (DispatchGroup(), Files.system)
        // Emptied at the end, or a thread that is slow to exit would keep what `body` holds, and so delay its clean-up.
        let shared = Locked([body])
        defer { shared.withValue { $0 = [] } }
        let drain: @Sendable () -> Void = {
            guard let body = shared.withValue({ $0.first }) else { return }
            do {
                while true {
                    let index = next.withValue { next in
                        defer { next += 1 }
                        return next
                    }
                    guard index < count else { break }
                    try Files.$system.withValue(system) { try SystemCalls.releasingTemporaries { try body(index) } }
                }
            } catch {
                next.withValue { $0 = count }
                failure.withValue { $0 = $0 ?? error }
            }
        }
        let work: @Sendable () -> Void = {
            drain()
            group.leave()
        }
        for _ in 0..<(count < many || !allowsThreads ? 0 : min(ProcessInfo.processInfo.activeProcessorCount, 4) - 1) {
            group.enter()
            Self.onAnotherThread(work)
        }
        group.enter()
        work()
        group.wait()
        if let error = failure.withValue({ $0 }) { throw error }
    }

    /// Blocks this thread on asynchronous work, and cancels that work with the job.
    package func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
        let done = DispatchSemaphore(value: 0)
        let outcome = Locked<Result<Value, any Error>?>(nil)
        let task = Task {
            do {
                let value = try await work()
                outcome.withValue { $0 = .success(value) }
            } catch {
                outcome.withValue { $0 = .failure(error) }
            }
            done.signal()
        }
        defer { task.cancel() }
        while true {
            _ = done.wait(timeout: .now() + .milliseconds(50))
            try checkCancellation()
            if let result = outcome.withValue({ $0 }) { return try result.get() }
        }
    }
}
