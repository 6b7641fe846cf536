import Foundation

/// The threads on which blocking work runs for an `async` caller, and on which large jobs find help.
///
/// They are our own, since Dispatch's global queues share theirs with Swift's tasks, and must not be blocked. Nothing
/// queues here: a `Lane` decides when work may start.
///
/// Unchecked: the condition guards all state.
package final class WorkerPool: @unchecked Sendable {
    package typealias Work = @Sendable () -> Void

    private struct Assignment {
        let work: Work
        let completion: Work
    }

    package static let shared = WorkerPool()

    private static let longestIdleTime: TimeInterval = 10

    private let condition = NSCondition()
    /// For each of these, a thread is starting or waking up.
    private var assignments: [Assignment] = []
    /// The threads that no assignment counts on.
    private var idleCount: Int = 0

    /// Runs `work` at once. By the time of `completion`, the thread is free for whatever that sets off.
    package func start(_ work: @escaping Work, then completion: @escaping Work = {}) {
        let needsThread = condition.withLock {
            assignments.append(Assignment(work: work, completion: completion))
            guard idleCount > 0 else { return true }
            idleCount -= 1
            condition.signal()
            return false
        }
        guard needsThread else { return }
        let thread = Thread { self.serve() }
        thread.name = "AtRest"
        thread.qualityOfService = .userInitiated
        thread.start()
    }

    /// Runs `work` beside the caller's own, unless all helpers are busy. Returns whether it does.
    @discardableResult
    func startHelperIfFree(_ work: @escaping Work) -> Bool {
        guard Lane.helpers.enterIfFree() else { return false }
        let place = LanePlace.current
        start {
            LanePlace.$current.withValue(place, operation: work)
        } then: {
            Lane.helpers.leave()
        }
        return true
    }

    private func serve() {
        while let completion = SystemCalls.releasingTemporaries(runNext) {
            condition.withLock { idleCount += 1 }
            SystemCalls.releasingTemporaries(completion)
        }
    }

    /// Returns the work's completion, or nil when the thread is to end.
    private func runNext() -> Work? {
        guard let assignment = condition.withLock(waitForAssignment) else { return nil }
        assignment.work()
        return assignment.completion
    }

    private func waitForAssignment() -> Assignment? {
        while assignments.isEmpty {
            let wasWoken = condition.wait(until: Date(timeIntervalSinceNow: Self.longestIdleTime))
            if !wasWoken, assignments.isEmpty {
                idleCount -= 1
                return nil
            }
        }
        return assignments.removeFirst()
    }
}
