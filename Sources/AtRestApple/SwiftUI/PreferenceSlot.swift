#if APPLE
import Combine

/// What SwiftUI keeps for a view. It outlives the view's arguments, so it must notice another key or another vault.
final class PreferenceSlot<Value: Sendable>: ObservableObject {
    let objectWillChange = ObservableObjectPublisher()
    private var current: PreferenceObserver<Value>?

    /// Publishes nothing itself, because it is called while the view is being drawn.
    @MainActor
    func observer(of source: PreferenceSource<Value>) -> PreferenceObserver<Value> {
        if let current, current.source.isSame(as: source) { return current }
        let publisher = objectWillChange
        let observer = PreferenceObserver(source) { publisher.send() }
        current = observer
        return observer
    }
}
#endif
