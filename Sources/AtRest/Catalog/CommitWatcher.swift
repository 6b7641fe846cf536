import Foundation

/// Wakes a vault's observers when the catalog may have changed. While there are any, it looks for the commits of other
/// processes: once for all of them.
final class CommitWatcher: Sendable {
    private struct State {
        var observers: [UUID: AsyncStream<Void>.Continuation] = [:]
        var polling: Task<Void, Never>?
    }

    private static let interval: Duration = .milliseconds(500)

    private let catalog: Catalog
    private let state = Locked(State())

    init(_ catalog: Catalog) {
        self.catalog = catalog
    }

    /// Wake-ups that come faster than they are asked for are seen as one.
    func wakeUps() -> AsyncStream<Void> {
        AsyncStream(bufferingPolicy: .bufferingNewest(1)) { observer in
            let id = UUID()
            state.withValue { state in
                state.observers[id] = observer
                if state.polling == nil { state.polling = Task { await self.poll() } }
            }
            observer.onTermination = { _ in self.remove(id) }
        }
    }

    /// For a change that this process has made.
    func wakeAll() {
        let observers = state.withValue { Array($0.observers.values) }
        for observer in observers { observer.yield() }
    }

    private func remove(_ id: UUID) {
        state.withValue { state in
            state.observers[id] = nil
            guard state.observers.isEmpty else { return }
            state.polling?.cancel()
            state.polling = nil
        }
    }

    private func poll() async {
        var known: UInt32?
        while (try? await Task.sleep(for: Self.interval)) != nil {
            let latest = try? await Job.run { [known] _ in try self.committedCounter(ifNot: known) }
            // After a failure too, which the observers then run into themselves.
            if latest == nil || latest != known { wakeAll() }
            known = latest
        }
    }

    private func committedCounter(ifNot known: UInt32?) throws -> UInt32? {
        guard try catalog.changeCounter() != known else { return known }
        // What has changed it may yet be rolled back.
        return try catalog.readWithCounter { tables, counter in
            _ = try tables.features.names()
            return try counter()
        }
    }
}
