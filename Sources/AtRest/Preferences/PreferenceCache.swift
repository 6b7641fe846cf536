import Foundation

/// Decoded preferences, which stay good for as long as the store's change counter does.
final class PreferenceCache: Sendable {
    private final class Entry<Value> {
        let value: Value?

        init(_ value: Value?) { self.value = value }
    }

    private static let capacity: Int = 1024

    private let entries: Locked<(counter: UInt32?, values: [String: AnyObject])> = Locked((nil, [:]))
    private let observers: Locked<[UUID: AsyncStream<Void>.Continuation]> = Locked([:])

    /// The outer nil means "not cached".
    func value<Value>(for key: PreferenceKey<Value>, counter: UInt32) -> Value?? {
        entries.withValue { $0.counter == counter ? ($0.values[key.name] as? Entry<Value>).map(\.value) : nil }
    }

    func remember<Value>(_ value: Value?, for key: PreferenceKey<Value>, counter: UInt32?) {
        entries.withValue { entries in
            if entries.counter != counter || entries.values.count >= Self.capacity { entries = (counter, [:]) }
            entries.values[key.name] = Entry(value)
        }
    }

    /// Also wakes the observers.
    func clear() {
        entries.withValue { $0 = (nil, [:]) }
        for observer in observers.withValue({ Array($0.values) }) { observer.yield() }
    }

    /// Fires when this process has changed something, and now and then for the changes of others.
    func wakeUps() -> AsyncStream<Void> {
        AsyncStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
            let id = UUID()
            let ticker = Task {
                while (try? await Task.sleep(for: .milliseconds(500))) != nil { continuation.yield() }
            }
            observers.withValue { $0[id] = continuation }
            continuation.onTermination = { [observers] _ in
                ticker.cancel()
                observers.withValue { $0[id] = nil }
            }
        }
    }
}
