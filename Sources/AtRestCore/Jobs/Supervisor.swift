/// Why work may not go on.
package struct Interruption: Sendable {
    /// What the work throws.
    package let error: AtRestError
    /// Whether keys must be wiped too. Otherwise, only file locks must be released.
    package let withdrawsKeys: Bool

    package init(error: AtRestError, withdrawsKeys: Bool) {
        self.error = error
        self.withdrawsKeys = withdrawsKeys
    }
}

/// Answers "may I go on?" for work that belongs to someone who can stop it, and take back its keys and locks.
package protocol Supervisor: Sendable {
    /// Nil while work may go on. It is cheap enough to ask for every page and segment.
    var interruption: Interruption? { get }
    /// False where the process cannot afford helper threads.
    var allowsThreads: Bool { get }

    /// Throws unless an operation may start. It may take a system call to find that out.
    func admit() throws

    /// Someone has now waited long for a lock on the item. A `Wait` finds that out.
    func noteSlowLock(on item: AtRestError.Item?)

    /// While `holder` lives, each interruption calls `release` until that returns true, for "I have let go".
    ///
    /// `release` must not wait for the app's code, nor hold the supervisor's owner strongly.
    func register<Holder: AnyObject>(_ holder: Holder, release: @escaping (Holder, Interruption) -> Bool)
}

extension Supervisor {
    /// Throws while there is an interruption.
    package func check() throws {
        if let interruption { throw interruption.error }
    }
}

/// One wait for a lock, which stops holding up other work, and then is reported once, as it gets long.
package struct Wait {
    private static let longestUsual: Duration = .seconds(1)

    private var supervisor: (any Supervisor)?
    private let item: AtRestError.Item?
    private var start: ContinuousClock.Instant?

    package init(for item: AtRestError.Item?, supervisor: (any Supervisor)?) {
        self.item = item
        self.supervisor = supervisor
    }

    /// Call it after each try in vain.
    package mutating func goOn() {
        let start = start ?? .now
        self.start = start
        if start.duration(to: .now) > LanePlace.longestWait { LanePlace.current?.makeRoomForOtherLanes() }
        guard start.duration(to: .now) > Self.longestUsual else { return }
        supervisor?.noteSlowLock(on: item)
        supervisor = nil
    }
}
