import AtRestCore
import Foundation

/// Gives threads turns at one connection. No thread starves, and a wait can be given up.
final class TurnLock: Sendable {
    private typealias ThreadID = ObjectIdentifier

    private final class Waiter: Sendable {
        let since: ContinuousClock.Instant = .now
        let wakeUp = DispatchSemaphore(value: 0)
        let isUrgent: Bool

        init(isUrgent: Bool) {
            self.isUrgent = isUrgent
        }

        /// Until then a thread that is running may pass it, which saves short turns a switch of threads each.
        var isOwedTheTurn: Bool { isUrgent || since.duration(to: .now) > .milliseconds(1) }
    }

    private struct State {
        var holder: ThreadID?
        var waiters: [Waiter] = []
    }

    /// One entry for each turn that is being held, at any connection.
    private static let holders = Locked<[ThreadID]>([])

    private let state = Locked(State())

    static var isAnyHeldByThisThread: Bool { holders.withValue { $0.contains(ThreadID(Thread.current)) } }

    /// Runs `body` in its turn. `check` is called now and then during the wait, which its error ends.
    ///
    /// A thread that already has a turn elsewhere may be part of a deadlock, so it throws `busy` after `timeout`. Any
    /// other is sure to get its turn, and waits for it. An urgent one goes to the front.
    func withTurn<Result>(
        timeout: Duration, isUrgent: Bool = false, check: () throws -> Void, _ body: () throws -> Result
    ) throws -> Result {
        let thread = ThreadID(Thread.current)
        if try !take(for: thread, as: nil) { try wait(on: thread, timeout: timeout, isUrgent: isUrgent, check: check) }
        Self.holders.withValue { $0.append(thread) }
        defer { release(by: thread) }
        return try body()
    }

    private func wait(on thread: ThreadID, timeout: Duration, isUrgent: Bool, check: () throws -> Void) throws {
        let mayDeadlock = Self.holders.withValue { $0.contains(thread) }
        let waiter = Waiter(isUrgent: isUrgent)
        state.withValue { state in
            let position = isUrgent ? state.waiters.prefix(while: \.isUrgent).count : state.waiters.count
            state.waiters.insert(waiter, at: position)
        }
        defer { change { state in state.waiters.removeAll { $0 === waiter } } }
        while try !take(for: thread, as: waiter) {
            try check()
            if mayDeadlock, waiter.since.duration(to: .now) > timeout {
                throw AtRestError(
                    .busy, "the database is in use by another thread, and this one is inside a transaction of its own",
                    hint: "use databases in the same order everywhere, or one after the other")
            }
            _ = waiter.wakeUp.wait(timeout: .now() + .milliseconds(20))
        }
    }

    private func take(for thread: ThreadID, as waiter: Waiter?) throws -> Bool {
        try state.withValue { state in
            guard state.holder != thread else {
                throw AtRestError(
                    .invalidArgument, "the database cannot be used from inside one of its own transactions",
                    hint: "use the transaction that the closure was given")
            }
            guard state.holder == nil else { return false }
            if let first = state.waiters.first, first !== waiter, first.isOwedTheTurn { return false }
            state.holder = thread
            return true
        }
    }

    private func release(by thread: ThreadID) {
        Self.holders.withValue { holders in
            if let index = holders.lastIndex(of: thread) { holders.remove(at: index) }
        }
        change { $0.holder = nil }
    }

    /// Wakes the first waiter if the turn is free afterwards.
    private func change(_ body: (inout State) -> Void) {
        let next = state.withValue { state in
            body(&state)
            return state.holder == nil ? state.waiters.first : nil
        }
        next?.wakeUp.signal()
    }
}
