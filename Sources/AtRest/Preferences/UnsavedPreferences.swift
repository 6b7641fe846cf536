import Foundation

/// The values that `setSoon` has taken, until they are durable.
final class UnsavedPreferences: Sendable {
    struct Entry: Sendable {
        /// It tells this value from a later one of the same name.
        let number: Int
        /// Encoding waits for the save, since most values are replaced before it. Nil deletes the preference.
        let encode: @Sendable () throws -> StoredPreference?
        let onFailure: (@Sendable (AtRestError) -> Void)?
    }

    private struct State {
        var entries: [String: Entry] = [:]
        var count: Int = 0
        var isSaveDue: Bool = false
        /// The first since the last explicit flush.
        var failure: AtRestError?
    }

    /// Held during a save, so that an older value never overwrites a newer one.
    let saving = NSLock()
    private let state = Locked(State())

    var entries: [String: Entry] { state.withValue { $0.entries } }

    func entry(named name: String) -> Entry? { state.withValue { $0.entries.isEmpty ? nil : $0.entries[name] } }

    func add(
        named name: String, onFailure: (@Sendable (AtRestError) -> Void)?,
        encode: @escaping @Sendable () throws -> StoredPreference?
    ) {
        state.withValue { state in
            state.count += 1
            state.entries[name] = Entry(number: state.count, encode: encode, onFailure: onFailure)
        }
    }

    /// Returns true when the caller must see to a save, since there is something to save and no one else will.
    func claimNextSave() -> Bool {
        state.withValue { state in
            guard !state.entries.isEmpty, !state.isSaveDue else { return false }
            state.isSaveDue = true
            return true
        }
    }

    func endClaimedSave() { state.withValue { $0.isSaveDue = false } }

    /// Forgets those that have not been replaced since. With `failure`, they are lost, and the app is told.
    func remove(_ done: [String: Entry], failure: AtRestError? = nil) {
        var removed: [Entry] = []
        state.withValue { state in
            for (name, entry) in done where state.entries[name]?.number == entry.number {
                state.entries[name] = nil
                removed.append(entry)
            }
            if !removed.isEmpty { state.failure = state.failure ?? failure }
        }
        guard let failure else { return }
        // In a task, since the caller may hold a lock.
        for onFailure in removed.compactMap(\.onFailure) { Task { onFailure(failure) } }
    }

    func takeFailure() -> AtRestError? { state.withValue { $0.failure.take() } }
}
