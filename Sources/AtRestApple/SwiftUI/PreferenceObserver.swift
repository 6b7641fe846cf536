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
        do {
            try source.write(value) { [weak self] error in Task { @MainActor in self?.showFailure(error) } }
        } catch {
            writeError = Self.ours(error)
        }
        follow()
    }

    private func showFailure(_ error: AtRestError) {
        willChange()
        writeError = error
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
