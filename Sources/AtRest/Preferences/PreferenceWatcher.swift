import Foundation

/// Wakes each of a vault's observers when its own preference may have changed.
///
/// While there are any, it looks for the commits of other processes: once for all of them.
final class PreferenceWatcher: Sendable {
    /// One observer's place in the list, which it keeps for as long as it holds the wake-ups.
    struct Subscription {
        let id: UUID
        /// Those that come faster than they are asked for are seen as one.
        let wakeUps: AsyncStream<Void>
    }

    private struct Observer {
        let name: String
        let wakeUp: AsyncStream<Void>.Continuation
        /// What it read last. Nil when that failed.
        var reading: PreferenceReading?
    }

    private struct State {
        var observers: [UUID: Observer] = [:]
        var polling: Task<Void, Never>?
    }

    private static let interval: Duration = .milliseconds(500)

    private let catalog: Catalog
    private let lifecycle: VaultLifecycle
    private let state = Locked(State())

    init(catalog: Catalog, lifecycle: VaultLifecycle) {
        self.catalog = catalog
        self.lifecycle = lifecycle
    }

    func subscribe(to name: String) -> Subscription {
        let id = UUID()
        let wakeUps = AsyncStream<Void>(bufferingPolicy: .bufferingNewest(1)) { wakeUp in
            state.withValue { state in
                state.observers[id] = Observer(name: name, wakeUp: wakeUp)
                if state.polling == nil { state.polling = Task { await self.poll() } }
            }
            wakeUp.onTermination = { _ in self.remove(id) }
        }
        return Subscription(id: id, wakeUps: wakeUps)
    }

    /// An observer that has read nothing is woken at each look, for as long as the vault is open.
    func note(_ reading: PreferenceReading?, by id: UUID) {
        state.withValue { $0.observers[id]?.reading = reading }
    }

    /// For a change that this vault has made.
    func wake(names: Set<String>) { wake { names.contains($0.name) } }

    func wake(name: String) { wake { $0.name == name } }

    /// For a change of the vault's state.
    func wakeAll() {
        state.withValue { state in
            for id in state.observers.keys { state.observers[id]?.reading = nil }
        }
        wake { _ in true }
    }

    private func wake(where isConcerned: (Observer) -> Bool) {
        let observers = state.withValue { $0.observers.values.filter(isConcerned) }
        for observer in observers { observer.wakeUp.yield() }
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
        while (try? await Task.sleep(for: Self.interval)) != nil {
            guard lifecycle.state == nil else { continue }
            do {
                try await Job.run(in: .quick) { _ in try self.wakeThoseOutOfDate() }
            } catch {
                // The observers then run into it themselves.
                wakeAll()
            }
        }
    }

    /// While nothing is committed, that costs one small read.
    private func wakeThoseOutOfDate() throws {
        let counter = try catalog.changeCounter()
        let doubtful = state.withValue { state in
            state.observers.filter { counter == nil || $0.value.reading?.counter != counter }
        }
        for (id, observer) in doubtful {
            let latest = try catalog.readLatest { try PreferenceReading(of: observer.name, in: $0) }
            let isUnchanged = state.withValue { state in
                guard let reading = state.observers[id]?.reading, reading.value == latest.value else { return false }
                state.observers[id]?.reading?.counter = latest.counter
                return true
            }
            if !isUnchanged { observer.wakeUp.yield() }
        }
    }
}
