/// A preference's value, and then each new one. Changes that come faster than they are asked for are seen as one.
///
/// It ends when its task is cancelled, and throws when the value cannot be read, as when the vault is locked.
public struct PreferenceValues<Element: Sendable>: AsyncSequence, Sendable {
    let preferences: VaultPreferences
    let name: String
    let decode: @Sendable (StoredPreference?) throws -> Element

    /// Waits for the next value that differs from the last.
    public struct AsyncIterator: AsyncIteratorProtocol {
        let sequence: PreferenceValues
        var wakeUps: AsyncStream<Void>.Iterator
        /// The outer nil means that nothing has been read yet.
        var last: StoredPreference??

        public mutating func next() async throws -> Element? {
            while true {
                if last != nil, await wakeUps.next() == nil { return nil }
                let preferences = sequence.preferences
                let name = sequence.name
                let stored: StoredPreference?
                do {
                    stored = try await Job.run { _ in try preferences.stored(name) }
                } catch let error as AtRestError where error.code == .cancelled {
                    return nil
                }
                guard last != .some(stored) else { continue }
                last = .some(stored)
                return .some(try sequence.decode(stored))
            }
        }
    }

    public func makeAsyncIterator() -> AsyncIterator {
        AsyncIterator(sequence: self, wakeUps: preferences.watcher.wakeUps().makeAsyncIterator())
    }
}
