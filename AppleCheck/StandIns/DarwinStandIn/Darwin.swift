// A stand-in for what Darwin's C library and Foundation have, and Linux lacks. Declarations: the iOS SDK's headers.
@_exported import Foundation

/// What the stand-ins have been asked, and how they answer, on this thread. Tests run side by side.
public func standInState<State: AnyObject>(_ make: @autoclosure () -> State) -> State {
    let states = Thread.current.threadDictionary
    let name = String(reflecting: State.self)
    let state = states[name] as? State ?? make()
    states[name] = state
    return state
}

public final class StandInFiles {
    public static var current: StandInFiles { standInState(StandInFiles()) }

    public var fullSyncs = 0
    public var pools = 0
    public var protection: [String: FileProtectionType] = [:]
    public var appGroups: [String: URL] = [:]
}

/// A type of its own, only so that these calls do not reach Linux's `fcntl`.
public enum StandInCommand: Sendable { case fullSync, barrier, noPipeSignal, getProtection, setProtection }

public let F_FULLFSYNC: StandInCommand = .fullSync
public let F_BARRIERFSYNC: StandInCommand = .barrier
public let F_SETNOSIGPIPE: StandInCommand = .noPipeSignal
public let F_GETPROTECTIONCLASS: StandInCommand = .getProtection
public let F_SETPROTECTIONCLASS: StandInCommand = .setProtection
public let RENAME_EXCL: Int32 = 4
public let RLIMIT_CORE: Int32 = 4

private let protectionClasses: [FileProtectionType] = [
    .complete, .completeUnlessOpen, .completeUntilFirstUserAuthentication, .none,
]

public func fcntl(_ descriptor: Int32, _ command: StandInCommand, _ argument: Int32 = 0) -> Int32 {
    let files = StandInFiles.current
    let name = { URL(fileURLWithPath: "/proc/self/fd/\(descriptor)").resolvingSymlinksInPath().lastPathComponent }
    switch command {
    case .fullSync:
        files.fullSyncs += 1
        return fsync(descriptor)
    case .barrier:
        return fsync(descriptor)
    case .noPipeSignal:
        signal(SIGPIPE, SIG_IGN)
        return 0
    case .getProtection:
        return Int32(protectionClasses.firstIndex { $0.rawValue == files.protection[name()]?.rawValue } ?? 2) + 1
    case .setProtection:
        files.protection[name()] = protectionClasses[Int(argument) - 1]
        return 0
    }
}

@_silgen_name("renameat2")
private func renameat2(_: Int32, _: UnsafePointer<CChar>?, _: Int32, _: UnsafePointer<CChar>?, _: UInt32) -> Int32

public func renamex_np(_ from: UnsafePointer<CChar>?, _ to: UnsafePointer<CChar>?, _ flags: UInt32) -> Int32 {
    renameat2(AT_FDCWD, from, AT_FDCWD, to, flags == RENAME_EXCL ? 1 : .max)
}

public func memset_s(_ start: UnsafeMutableRawPointer?, _ size: Int, _ byte: Int32, _ count: Int) -> Int32 {
    guard let start, count <= size else { return EINVAL }
    memset(start, byte, count)
    return 0
}

public func timingsafe_bcmp(_ left: UnsafeRawPointer?, _ right: UnsafeRawPointer?, _ count: Int) -> Int32 {
    UnsafeRawBufferPointer(start: left, count: count).elementsEqual(UnsafeRawBufferPointer(start: right, count: count))
        ? 0 : 1
}

public func autoreleasepool<Result>(invoking body: () throws -> Result) rethrows -> Result {
    StandInFiles.current.pools += 1
    return try body()
}

extension stat {
    public var st_mtimespec: timespec { st_mtim }
    public var st_ctimespec: timespec { st_ctim }
}

extension FileManager {
    public func containerURL(forSecurityApplicationGroupIdentifier identifier: String) -> URL? {
        StandInFiles.current.appGroups[identifier]
    }

    /// More specific than Linux's own, which ignores the class. It opens and closes the file, as Apple's does.
    public func setAttributes(_ attributes: [FileAttributeKey: FileProtectionType], ofItemAtPath path: String) throws {
        close(open(path, O_RDONLY))
        StandInFiles.current.protection[URL(fileURLWithPath: path).lastPathComponent] = attributes[.protectionKey]
    }
}
