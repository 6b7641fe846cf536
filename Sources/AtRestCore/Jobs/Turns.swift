import Foundation

/// Lets workers act one after another in a numbered order, and stops all of them at the first failure.
///
/// Unchecked: the condition guards all state.
final class Turns: @unchecked Sendable {
    private let condition = NSCondition()
    private var current: Int = 0
    private var failure: (any Error)?
    private var helpers: Int = 0
    private var isClosed: Bool = false

    /// Returns false when someone has failed, so that the turn will never come.
    func wait(for turn: Int) -> Bool {
        // Waking a sleeping core takes a good part of a write, and the output idles meanwhile. So stay awake briefly.
        let deadline = ContinuousClock.now + .microseconds(250)
        while condition.withLock({ current != turn }), .now < deadline { sched_yield() }
        return condition.withLock {
            while current != turn, failure == nil { condition.wait() }
            return failure == nil
        }
    }

    func pass() { change { current += 1 } }

    func fail(_ error: any Error) { change { failure = failure ?? error } }

    /// Returns false when the work is already over. No one waits for a helper that has not joined.
    func join() -> Bool {
        condition.withLock {
            if !isClosed { helpers += 1 }
            return !isClosed
        }
    }

    func leave() { change { helpers -= 1 } }

    /// Waits for the helpers that joined, and throws the first failure.
    func waitForWorkers() throws {
        try condition.withLock {
            isClosed = true
            while helpers > 0 { condition.wait() }
            if let failure { throw failure }
        }
    }

    private func change(_ body: () -> Void) {
        condition.withLock(body)
        condition.broadcast()
    }
}
