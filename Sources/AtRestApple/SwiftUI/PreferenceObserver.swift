#if APPLE
import AtRest

/// Follows and changes one preference for the main actor, which never waits for the vault.
@MainActor
final class PreferenceObserver<Value: Sendable> {
    let source: PreferenceSource<Value>
    private(set) var state: PreferenceState<Value> = .loading
    private(set) var writeError: AtRestError?

    private let willChange: () -> Void
    private var follower: Task<Void, Never>?
    private var isWriting: Bool = false
    /// Only the newest, so that a slider costs a few commits and not one for each step.
    private var unwritten: Value?

    init(_ source: PreferenceSource<Value>, willChange: @escaping () -> Void) {
        self.source = source
        self.willChange = willChange
        follow()
    }

    deinit { follower?.cancel() }

    var value: Value? {
        guard case .available(let value) = state else { return nil }
        return .some(value)
    }

    func set(_ value: Value) {
        // A read from before this change would put the old value back under the user's finger.
        follower?.cancel()
        willChange()
        if case .available = state { state = .available(value) }
        writeError = nil
        unwritten = .some(value)
        guard !isWriting else { return }
        isWriting = true
        // It holds on to self, so that the change is stored even if the view goes away.
        Task { await self.writeAll() }
    }

    private func writeAll() async {
        while let value = unwritten {
            unwritten = nil
            let write = source.write
            do {
                try await Job.run { _ in try write(value) }
            } catch {
                // A newer value replaces this one, and has an outcome of its own.
                guard unwritten == nil else { continue }
                willChange()
                writeError = Self.ours(error)
            }
        }
        isWriting = false
        follow()
    }

    private func follow() {
        var values = source.values
        values.throwsWhenSuspended = true
        follower = Task { [weak self, values] in
            var iterator = values.makeAsyncIterator()
            while true {
                do {
                    guard let value = try await iterator.next() else { return }
                    self?.show(.available(value))
                } catch {
                    let error = Self.ours(error)
                    self?.show(error.code == .keyUnavailable ? .locked : .unreadable(error))
                }
            }
        }
    }

    private func show(_ new: PreferenceState<Value>) {
        guard !Task.isCancelled else { return }
        switch (state, new) {
        case (.locked, .locked): return
        case (.unreadable(let old), .unreadable(let error)) where old.message == error.message: return
        default:
            willChange()
            state = new
        }
    }

    private static func ours(_ error: any Error) -> AtRestError {
        error as? AtRestError ?? AtRestError(.io, "the preference cannot be reached", underlyingError: error)
    }
}
#endif
