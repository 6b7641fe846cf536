import Foundation

/// The threads on which blocking work runs for an `async` caller, and on which large jobs find help.
///
/// They are our own, since Dispatch's global queues share theirs with Swift's tasks, and must not be blocked.
///
/// Unchecked: the condition guards all state.
package final class WorkerPool: @unchecked Sendable {
    package typealias Work = @Sendable () -> Void

    package static let shared = WorkerPool()

    /// Enough to keep a disk busy. More would mostly wait for each other's locks.
    private static let mostAtWork: Int = 16
    /// Including those that are inside `waitingForTheApp(_:)`.
    private static let mostThreads: Int = 256
    private static let longestIdleTime: TimeInterval = 10
    private static let threadName: String = "AtRest"

    private let condition = NSCondition()
    /// A queue, of which the first `takenCount` have been taken.
    private var backlog: [Work?] = []
    private var takenCount: Int = 0
    private var threadCount: Int = 0
    /// Those that are asleep or starting.
    private var idleCount: Int = 0
    private var waitingForAppCount: Int = 0

    private var queuedCount: Int { backlog.count - takenCount }
    private var atWorkCount: Int { threadCount - idleCount - waitingForAppCount }

    /// Runs `work` when a thread is free, in the order of submission.
    package func submit(_ work: @escaping Work) {
        condition.withLock {
            backlog.append(work)
            findThread()
        }
    }

    /// Runs `work` only if it can start at once, so that it is safe to wait for it. Returns whether it does.
    @discardableResult
    func submitIfFree(_ work: @escaping Work) -> Bool {
        condition.withLock {
            let demand = atWorkCount + queuedCount
            guard demand < Self.mostAtWork, demand + waitingForAppCount < Self.mostThreads else { return false }
            backlog.append(work)
            findThread()
            return true
        }
    }

    /// For a wait that only the app can end, perhaps by another call of ours. The thread gives up its place meanwhile.
    func waitingForTheApp<Result>(_ wait: () throws -> Result) rethrows -> Result {
        guard Thread.current.threadDictionary[Self.threadName] != nil else { return try wait() }
        condition.withLock {
            waitingForAppCount += 1
            findThread()
        }
        defer { condition.withLock { waitingForAppCount -= 1 } }
        return try wait()
    }

    private func findThread() {
        guard queuedCount > 0 else { return }
        condition.signal()
        guard queuedCount > idleCount, atWorkCount + idleCount < Self.mostAtWork, threadCount < Self.mostThreads else {
            return
        }
        threadCount += 1
        idleCount += 1
        let thread = Thread { self.serve() }
        thread.name = Self.threadName
        thread.qualityOfService = .userInitiated
        thread.start()
    }

    private func serve() {
        Thread.current.threadDictionary[Self.threadName] = true
        while SystemCalls.releasingTemporaries(runNext) {
            condition.withLock { idleCount += 1 }
        }
    }

    /// Returns false when the thread is to end.
    private func runNext() -> Bool {
        guard let work = condition.withLock(waitForWork) else { return false }
        work()
        return true
    }

    private func waitForWork() -> Work? {
        defer { idleCount -= 1 }
        while queuedCount == 0 || atWorkCount >= Self.mostAtWork {
            let wasWoken = condition.wait(until: Date(timeIntervalSinceNow: Self.longestIdleTime))
            if !wasWoken, queuedCount == 0 {
                threadCount -= 1
                return nil
            }
        }
        let work = backlog[takenCount]
        backlog[takenCount] = nil
        takenCount += 1
        if takenCount * 2 >= backlog.count {
            backlog.removeFirst(takenCount)
            takenCount = 0
        }
        return work
    }
}
