import Foundation

/// Lets a vault stop all work on its files, and take back the keys and locks that the work holds.
package final class Gate: Sendable {
    /// Why work is refused. The first that applies is the one reported.
    package enum Closure: Comparable, Sendable {
        case destroyed, locked, suspended

        package var error: AtRestError {
            switch self {
            case .destroyed:
                AtRestError(.notFound, "the vault has been destroyed", underlyingError: POSIXError(.ENOENT))
            case .locked: AtRestError(.keyUnavailable, "the vault is locked", hint: "unlock it, and try again")
            case .suspended: AtRestError(.suspended, "the vault is suspended", hint: "resume it, and try again")
            }
        }
    }

    private struct Holder {
        weak var object: AnyObject?
        let release: (AnyObject, Closure) -> Bool
    }

    /// In a struct, because a bare closure gains two wrappers each time that it passes through a generic `inout`.
    private struct Probe {
        var run: @Sendable () throws -> Void = {}
    }

    /// Less than the system gives an app that is going into the background.
    private static let patience: Duration = .seconds(2)

    /// False where the process cannot afford them.
    package let allowsThreads: Bool
    private let closures: Locked<[Closure]> = Locked([])
    private let holders: Locked<[Holder]> = Locked([])
    private let probe: Locked<Probe> = Locked(Probe())

    package init(allowsThreads: Bool) {
        self.allowsThreads = allowsThreads
    }

    package var closure: Closure? { closures.withValue { $0.first } }

    package func isClosed(by closure: Closure) -> Bool { closures.withValue { $0.contains(closure) } }

    /// Cheap enough for every page and segment.
    package func check() throws {
        if let closure { throw closure.error }
    }

    /// For the start of an operation. It also finds out whether another process has destroyed the vault.
    package func admit() throws {
        try check()
        try probe.withValue { $0 }.run()
    }

    package func admitOnly(after probe: @escaping @Sendable () throws -> Void) {
        self.probe.withValue { $0.run = probe }
    }

    /// While `object` lives, each closing calls `release` until it returns true. It must not wait for the app's code,
    /// nor hold the gate's owner strongly.
    @discardableResult
    package func watch<Object: AnyObject>(_ object: Object, release: @escaping (Object, Closure) -> Bool) -> Object {
        // Released outside the lock, since one of these may be the last reference to something that then uses the gate.
        var living: [AnyObject] = []
        defer { withExtendedLifetime(living) {} }
        holders.withValue { holders in
            if holders.count == holders.capacity {
                living = holders.compactMap(\.object)
                holders.removeAll { $0.object == nil }
            }
            holders.append(
                Holder(object: object) { object, why in (object as? Object).map { release($0, why) } ?? true })
        }
        // It may have been made just before a closing that has already gone through the list.
        if let closure { _ = release(object, closure) }
        return object
    }

    /// Runs short work that a closing waits for.
    package func holding<Result>(_ body: () throws -> Result) throws -> Result {
        let isDone = watch(Locked(false)) { isDone, _ in isDone.withValue { $0 } }
        defer { isDone.withValue { $0 = true } }
        try check()
        return try body()
    }

    /// Returns false when something has still not let go after a while.
    @discardableResult
    package func close(_ closure: Closure) -> Bool {
        closures.withValue { $0 = Set($0 + [closure]).sorted() }
        let deadline = ContinuousClock.now + Self.patience
        var waiting = holders.withValue { $0 }
        while true {
            waiting.removeAll { holder in holder.object.map { holder.release($0, closure) } ?? true }
            guard !waiting.isEmpty, .now < deadline, isClosed(by: closure) else { return waiting.isEmpty }
            Thread.sleep(forTimeInterval: 0.0002)
        }
    }

    package func open(after closure: Closure) { closures.withValue { $0.removeAll { $0 == closure } } }
}
