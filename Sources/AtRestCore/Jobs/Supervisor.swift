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
