import AtRest
import Foundation

/// Keeps a thread inside a call, at the point where that calls `pause`, until it is released.
final class Hold: Sendable {
    private let isReleased: Locked<Bool>
    private let work: Background<Void>

    init(_ call: @escaping @Sendable (_ pause: @escaping @Sendable () throws -> Void) throws -> Void) throws {
        let isReleased = Locked(false)
        let hasPaused = Locked(false)
        self.isReleased = isReleased
        work = Background {
            try call {
                hasPaused.withValue { $0 = true }
                while !isReleased.withValue({ $0 }) { Thread.sleep(forTimeInterval: 0.002) }
            }
        }
        try waitUntil { hasPaused.withValue { $0 } }
    }

    deinit { isReleased.withValue { $0 = true } }

    /// Lets the call go on, and throws what it does.
    func release() throws {
        isReleased.withValue { $0 = true }
        try work.value()
    }
}
