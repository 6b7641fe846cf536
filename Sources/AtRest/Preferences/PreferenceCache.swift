/// Decoded preferences, which stay good for as long as the catalog's change counter does.
final class PreferenceCache: Sendable {
    /// The type is compared first, because a cast could convert where decoding would not.
    private struct Entry {
        let type: Any.Type
        let value: Any?
    }

    private struct State {
        var counter: UInt32?
        var entries: [String: Entry] = [:]
    }

    private static let capacity: Int = 1024

    private let state = Locked(State())

    /// The outer nil means "not cached".
    func value<Value>(for key: VaultPreferenceKey<Value>, counter: UInt32) -> Value?? {
        guard let entry = entry(named: key.name, counter: counter), entry.type == Value.self else { return nil }
        return .some(entry.value.flatMap { $0 as? Value })
    }

    func remember<Value>(_ value: Value?, for key: VaultPreferenceKey<Value>, counter: UInt32?) {
        let entry = Entry(type: Value.self, value: value.map { $0 as Any })
        state.withValue { state in
            if state.counter != counter || state.entries.count >= Self.capacity { state = State(counter: counter) }
            state.entries[key.name] = entry
        }
    }

    func clear() { state.withValue { $0 = State() } }

    private func entry(named name: String, counter: UInt32) -> Entry? {
        state.withValue { $0.counter == counter ? $0.entries[name] : nil }
    }
}
