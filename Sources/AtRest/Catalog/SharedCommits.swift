import Foundation

/// Lets writers that wait at the same moment share one commit, and so its flushes.
///
/// One of them leads: once it has the write lock, it runs the changes of all who are waiting. If anything fails, nothing
/// is committed, and each makes its change again by itself. So one's failure is never another's.
final class SharedCommits: Sendable {
    typealias Change = (Tables) throws -> Void

    private enum Outcome {
        case committed
        case failed(any Error)
        case mustGoAlone
    }

    // Unchecked: the leader runs `change` only while its owner waits, and the lock guards the rest.
    private final class Request: @unchecked Sendable {
        let job: Job?
        let wakeUp = DispatchSemaphore(value: 0)
        var change: Change?
        var outcome: Outcome?

        init(_ change: @escaping Change, job: Job?) {
            self.change = change
            self.job = job
        }
    }

    private struct State {
        var waiting: [Request] = []
        var hasLeader: Bool = false

        /// Returns false when a leader has taken it already.
        mutating func withdraw(_ request: Request) -> Bool {
            guard let index = waiting.firstIndex(where: { $0 === request }) else { return false }
            waiting.remove(at: index)
            return true
        }
    }

    private static let largestGroup: Int = 256

    private let lifecycle: VaultLifecycle
    private let state = Locked(State())

    init(lifecycle: VaultLifecycle) {
        self.lifecycle = lifecycle
    }

    var waitingCount: Int { state.withValue { $0.waiting.count } }

    /// `change` may run on another thread, and more than once. `commit` runs a change in a durable transaction.
    func run(_ change: Change, job: Job?, commit: (Change) throws -> Void) throws {
        try withoutActuallyEscaping(change) { try share($0, job: job, commit: commit) }
    }

    private func share(_ change: @escaping Change, job: Job?, commit: (Change) throws -> Void) throws {
        // A thread inside a transaction must see whom it waits for, or it could not tell a deadlock.
        guard !EncryptedDatabase.isThreadInTurn else { return try commit(change) }
        let request = Request(change, job: job)
        // The leader may hold the request for a moment longer, but `change` must not outlive this call.
        defer { request.change = nil }
        state.withValue { $0.waiting.append(request) }
        switch try waitOrLead(request, commit: commit) {
        case .committed: return
        case .failed(let error): throw error
        case .mustGoAlone: try commit(change)
        }
    }

    private func waitOrLead(_ request: Request, commit: (Change) throws -> Void) throws -> Outcome {
        var wait = Wait(for: .catalog, supervisor: nil)
        while true {
            if let outcome = state.withValue({ _ in request.outcome }) { return outcome }
            let isLeader = state.withValue { state in
                guard !state.hasLeader, state.withdraw(request) else { return false }
                state.hasLeader = true
                return true
            }
            if isLeader { return lead(request, commit: commit) }
            guard request.wakeUp.wait(timeout: .now() + .milliseconds(20)) == .timedOut else { continue }
            wait.goOn()
            do {
                try lifecycle.check()
                try request.job?.checkCancellation()
            } catch {
                if state.withValue({ $0.withdraw(request) }) { throw error }
            }
        }
    }

    private func lead(_ own: Request, commit: (Change) throws -> Void) -> Outcome {
        var others: [Request] = []
        var outcome = Outcome.committed
        do {
            try commit { tables in
                others = takeWaiting()
                for request in [own] + others {
                    try request.job?.checkCancellation()
                    try request.change?(tables)
                }
            }
        } catch {
            let isUndone = (error as? AtRestError)?.mayHaveTakenEffect != true
            outcome = isUndone && !others.isEmpty ? .mustGoAlone : .failed(error)
        }
        let next = state.withValue { state in
            for request in others { request.outcome = outcome }
            state.hasLeader = false
            return state.waiting.first
        }
        for request in others + [next] { request?.wakeUp.signal() }
        return outcome
    }

    private func takeWaiting() -> [Request] {
        state.withValue { state in
            let taken = Array(state.waiting.prefix(Self.largestGroup))
            state.waiting.removeFirst(taken.count)
            return taken
        }
    }
}
