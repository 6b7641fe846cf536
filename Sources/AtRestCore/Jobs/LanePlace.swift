/// The place that a running call has in its lane.
final class LanePlace: Sendable {
    private enum State { case held, steppedAside, left }

    /// That of the call which this thread works for.
    @TaskLocal static var current: LanePlace?

    /// For calls that have stepped aside, each of which keeps its thread.
    private static let aside = Lane(places: 200)

    private let lane: Lane
    private let state = Locked(State.held)

    init(in lane: Lane) async throws {
        try await lane.enter()
        self.lane = lane
    }

    /// For a call that has stalled on the app's source or pipe, which a call behind it may be the one to feed.
    func stepAside() {
        let hasSteppedAside = state.withValue { state in
            guard state == .held, Self.aside.enterIfFree() else { return false }
            state = .steppedAside
            return true
        }
        if hasSteppedAside { lane.leave() }
    }

    func leave() {
        switch state.withValue({ exchange(&$0, with: .left) }) {
        case .held: lane.leave()
        case .steppedAside: Self.aside.leave()
        case .left: break
        }
    }
}
