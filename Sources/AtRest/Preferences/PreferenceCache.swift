/// Decoded preferences. Each stays good for as long as the catalog's change counter does, or else its stored bytes.
final class PreferenceCache: Sendable {
    private class Entry {
        let reading: PreferenceReading

        /// A guess at the bytes that it takes.
        var cost: Int { 256 + 2 * (reading.value?.bytes.count ?? 0) }

        init(_ reading: PreferenceReading) {
            self.reading = reading
        }
    }

    /// A class for each type, because a cast of the value itself is slow, and could convert where decoding would not.
    private final class Decoded<Value>: Entry {
        let value: Value?

        init(_ value: Value?, from reading: PreferenceReading) {
            self.value = value
            super.init(reading)
        }
    }

    private struct State {
        var entries: [String: Entry] = [:]
        var cost: Int = 0

        mutating func remove(_ name: String) { cost -= entries.removeValue(forKey: name)?.cost ?? 0 }
    }

    private static let budget: Int = 8 << 20
    /// Larger values are read each time.
    private static let largestCost: Int = 129 << 10

    private let state = Locked(State())

    /// The outer nil means "not cached".
    func value<Value>(for key: VaultPreferenceKey<Value>, counter: UInt32) -> Value?? {
        guard let entry = entry(for: key), entry.reading.counter == counter else { return nil }
        return .some(entry.value)
    }

    /// Decodes what has been read, unless those are the bytes that it knows already, and remembers it.
    func value<Value>(for key: VaultPreferenceKey<Value>, from reading: PreferenceReading) throws -> Value? {
        let value: Value?
        if let known = entry(for: key), known.reading.value == reading.value {
            value = known.value
        } else {
            value = try reading.value?.decoded(as: Value.self, named: key.name)
        }
        remember(Decoded(value, from: reading), named: key.name)
        return value
    }

    func forget(names: Set<String>) {
        state.withValue { state in
            for name in names { state.remove(name) }
        }
    }

    func clear() { state.withValue { $0 = State() } }

    private func entry<Value>(for key: VaultPreferenceKey<Value>) -> Decoded<Value>? {
        state.withValue { $0.entries[key.name] } as? Decoded<Value>
    }

    private func remember(_ entry: Entry, named name: String) {
        state.withValue { state in
            state.remove(name)
            guard entry.cost <= Self.largestCost else { return }
            // At random, so that going round more preferences than fit still finds most of them.
            while state.cost + entry.cost > Self.budget {
                for name in Array(state.entries.keys) where Int.random(in: 0..<8) == 0 { state.remove(name) }
            }
            state.entries[name] = entry
            state.cost += entry.cost
        }
    }
}
