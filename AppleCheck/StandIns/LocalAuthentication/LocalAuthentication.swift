// A stand-in. Declarations: LAContext.h in the iOS SDK.
import DarwinStandIn
@_exported import Foundation

/// The pretended phone. All threads share one, except in tests that steer it, which run side by side.
public final class StandInDevice {
    public enum State { case restarted, locked, unlocked }

    @TaskLocal public static var isPerThread = false
    public static var current: StandInDevice { isPerThread ? standInState(StandInDevice()) : shared }
    /// Held while the items or the enclave's keys are in use.
    public static let lock = NSRecursiveLock()
    private nonisolated(unsafe) static let shared = StandInDevice()

    public var state = State.unlocked
    /// The status that a prompt ends with.
    public var answer: Int32 = 0
    public var prompts = 0
    public var enrollment = Data([1])
    /// What an item that has ended with its enrolment gives. Systems differ.
    public var statusOfEndedItem: Int32 = -25300
    public var hasEnclave = true
    public var accessGroups: Set<String> = []
    public var enclave: [Data: (scalar: Data, guardian: StandInGuard)] = [:]
    public var items: [(key: [String], data: Data, guardian: StandInGuard)] = []

    /// As after restoring an encrypted backup to a new phone.
    public func replace() {
        items = items.filter { !$0.guardian.accessibility.hasSuffix("u") }
        enclave = [:]
    }
}

public struct StandInGuard {
    public let accessibility: String
    let prompts: Bool
    let enrollment: Data?

    public init(accessibility: String, prompts: Bool = false, endsWithEnrollment: Bool = false) {
        self.accessibility = accessibility
        self.prompts = prompts
        enrollment = endsWithEnrollment ? StandInDevice.current.enrollment : nil
    }

    public var isShut: Bool {
        StandInDevice.current.state == .restarted
            || (StandInDevice.current.state == .locked && accessibility.hasPrefix("ak"))
    }

    public func admit(_ context: LAContext?) -> Int32 {
        let device = StandInDevice.current
        if isShut { return -25308 }
        if enrollment ?? device.enrollment != device.enrollment { return device.statusOfEndedItem }
        guard prompts, context?.isAuthenticated != true else { return 0 }
        if context?.interactionNotAllowed == true { return -25308 }
        device.prompts += 1
        context?.isAuthenticated = device.answer == 0
        return device.answer
    }
}

public enum LAPolicy: Int { case deviceOwnerAuthenticationWithBiometrics = 1, deviceOwnerAuthentication }

open class LAContext: NSObject {
    open var interactionNotAllowed = false
    open var localizedReason = ""
    /// Nil until a policy has been checked.
    open private(set) var evaluatedPolicyDomainState: Data?
    fileprivate var isAuthenticated = false

    open func canEvaluatePolicy(_ policy: LAPolicy, error: UnsafeMutablePointer<NSError?>?) -> Bool {
        evaluatedPolicyDomainState = StandInDevice.current.enrollment
        return true
    }
}
