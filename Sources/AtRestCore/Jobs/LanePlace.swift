/// The place that a running call has in its lane.
final class LanePlace: Sendable {
    private enum State {
        case held
        /// It has left the lane that its own is within.
        case heldOnlyInOwnLane
        case steppedAside
        case left
    }

    /// A call that has waited for this long lets another start.
    static let longestWait: Duration = .milliseconds(100)

    /// That of the call which this thread works for.
    @TaskLocal static var current: LanePlace?

    /// For calls that have stepped aside, each of which keeps its thread.
    private static let aside = Lane(places: 200)

    private let lane: Lane
    private let state = Locked(State.held)
    private let timeSpentOnApp = Locked(Duration.zero)

    init(in lane: Lane) async throws {
        try await lane.enter()
        self.lane = lane
    }

    /// A call steps aside once the app's source, pipe or closure has kept it waiting for long, all waits together.
    /// A call behind it may be the one that feeds it.
    func noteWaitForApp(_ wait: Duration) {
        let total = timeSpentOnApp.withValue { total in
            total += wait
            return total
        }
        guard total > Self.longestWait else { return }
        let former: State = state.withValue { state in
            guard state == .held || state == .heldOnlyInOwnLane, Self.aside.enterIfFree() else { return .left }
            return exchange(&state, with: .steppedAside)
        }
        release(former)
    }

    /// For a call that waits for a lock. Those behind it in its own lane would only wait for the same one.
    func makeRoomForOtherLanes() {
        let wasHeld = state.withValue { state in
            guard state == .held else { return false }
            state = .heldOnlyInOwnLane
            return true
        }
        if wasHeld { lane.leaveOuter() }
    }

    func leave() { release(state.withValue { exchange(&$0, with: .left) }) }

    private func release(_ former: State) {
        switch former {
        case .held: lane.leave()
        case .heldOnlyInOwnLane: lane.freeOwnPlace()
        case .steppedAside: Self.aside.leave()
        case .left: break
        }
    }
}
