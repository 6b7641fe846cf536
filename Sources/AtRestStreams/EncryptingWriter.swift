import AtRestCore
import Foundation

/// Encrypts data that is handed to it in pieces of any size.
///
/// There is no such thing as a partly written file: it appears at ``finish()``, whole. After a failed write,
/// finishing fails too. A pipe or closure that never gets the last segment holds data that every reader refuses.
public final class EncryptingWriter: Sendable {
    private enum State {
        case open(any ByteSink)
        case finished
        case abandoned
    }

    private let state: Locked<State>
    private let job: Job
    private let reason: Locked<AtRestError> = Locked(
        AtRestError(.invalidArgument, "the writer has finished, was discarded, or failed earlier"))

    package init(_ sink: any ByteSink, job: Job) {
        state = Locked(.open(sink))
        self.job = job
    }

    /// Adds a piece.
    public func write(_ piece: Data) throws {
        try withSink(then: State.open) { try piece.withBuffer($0.write) }
    }

    /// Adds a piece, off the cooperative pool.
    public func write(_ piece: Data) async throws {
        try await offThePool { try $0.write(piece) }
    }

    /// Writes the last segment, and puts the file in place. Calling it again does nothing.
    public func finish() throws {
        if case .finished = state.withValue({ $0 }) { return }
        try withSink(then: { _ in .finished }, { try $0.finish() })
    }

    /// Finishes off the cooperative pool.
    public func finish() async throws {
        try await offThePool { try $0.finish() }
    }

    /// Gives up, unless already finished. No file appears, and an existing one stays as it was.
    public func discard() {
        job.cancel()
        // A write that is under way sees the cancellation instead.
        state.withValueIfFree { if case .open = $0 { $0 = .abandoned } }
    }

    /// Later calls throw `reason`.
    package func discard(because reason: AtRestError) {
        self.reason.withValue { $0 = reason }
        discard()
    }

    package func finishing<Result>(after body: (EncryptingWriter) throws -> Result) throws -> Result {
        defer { discard() }
        let result = try body(self)
        try finish()
        return result
    }

    private func withSink(then next: (any ByteSink) -> State, _ body: (any ByteSink) throws -> Void) throws {
        try state.withValue { state in
            guard case .open(let sink) = state else {
                throw reason.withValue { $0 }
            }
            // Stays so if `body` throws: carrying on would leave a hole in the plaintext.
            state = .abandoned
            try job.checkCancellation()
            try body(sink)
            state = next(sink)
            if case .open = state, job.isCancelled { state = .abandoned }
        }
    }

    private func offThePool(_ body: @escaping @Sendable (EncryptingWriter) throws -> Void) async throws {
        do {
            try await withTaskCancellationHandler {
                try await Job.run { _ in try body(self) }
            } onCancel: {
                job.cancel()
            }
        } catch {
            // A piece that was cancelled before it began is a hole too.
            discard()
            throw error
        }
    }
}
