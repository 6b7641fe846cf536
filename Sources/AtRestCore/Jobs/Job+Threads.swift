import Foundation

extension Job {
    /// Runs blocking work on the worker pool, and passes the task's cancellation on to it.
    package static func run<Value: Sendable>(
        progress: ProgressHandler? = nil, _ work: @escaping @Sendable (Job) throws -> Value
    ) async throws -> Value {
        let job = Job(progress: progress)
        let system = Files.system
        return try await withTaskCancellationHandler {
            try await withCheckedThrowingContinuation { continuation in
                WorkerPool.shared.submit {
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

    /// Calls `body` for each index, with a few helpers when there are `many`, and stops at the first failure.
    package func forEach(upTo count: Int, many: Int = 64, _ body: @escaping @Sendable (Int) throws -> Void) throws {
        let loop = SharedLoop(count: count, body: body)
        let helpers = DispatchGroup()
        let threadCount = count >= many && allowsThreads ? min(ProcessInfo.processInfo.activeProcessorCount, 4) : 1
        for _ in 1..<max(1, threadCount) {
            helpers.enter()
            let hasStarted = WorkerPool.shared.submitIfFree {
                loop.work()
                helpers.leave()
            }
            if !hasStarted { helpers.leave() }
        }
        loop.work()
        helpers.wait()
        try loop.end()
    }

    /// Blocks this thread on asynchronous work, and cancels that work with the job.
    func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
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
            try waitForTheApp { done.wait(timeout: .now() + .milliseconds(50)) == .success }
            if let result = outcome.withValue({ $0 }) { return try result.get() }
        }
    }

    /// Calls `isReady`, which waits for a moment, until it is true or the job is cancelled.
    func waitForTheApp(until isReady: () throws -> Bool) throws {
        if try !isReady() {
            try WorkerPool.shared.waitingForTheApp {
                repeat { try checkCancellation() } while try !isReady()
            }
        }
        try checkCancellation()
    }
}

/// The indexes of a loop, which any thread can take one at a time.
private final class SharedLoop: Sendable {
    typealias Body = @Sendable (Int) throws -> Void

    private struct State {
        var body: Body?
        var next: Int = 0
        var failure: (any Error)?
    }

    private let count: Int
    private let system: any FileSystem = Files.system
    private let state: Locked<State>

    init(count: Int, body: @escaping Body) {
        self.count = count
        state = Locked(State(body: body))
    }

    func work() {
        guard let body = state.withValue({ $0.body }) else { return }
        do {
            while let index = takeIndex() {
                try Files.$system.withValue(system) { try SystemCalls.releasingTemporaries { try body(index) } }
            }
        } catch {
            state.withValue { $0.failure = $0.failure ?? error }
        }
    }

    /// Throws the first failure. A helper that is slow to leave then keeps nothing that the body holds.
    func end() throws {
        try state.withValue { state in
            state.body = nil
            if let failure = state.failure { throw failure }
        }
    }

    private func takeIndex() -> Int? {
        state.withValue { state in
            guard state.next < count, state.failure == nil else { return nil }
            state.next += 1
            return state.next - 1
        }
    }
}
