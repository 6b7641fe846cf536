import Foundation
import Testing

// The only use of `Process`, which iOS lacks. A test that comes here needs the trait below.

#if os(macOS) || os(Linux)
/// `make test-slow` turns them off, which shows that every such test has the trait.
private let hasProcesses = ProcessInfo.processInfo.environment["ATREST_NO_PROCESSES"] == nil
#else
private let hasProcesses = false
#endif

extension Trait where Self == ConditionTrait {
    static var needsProcesses: Self { .enabled(if: hasProcesses, "it starts another process, which iOS cannot") }
}

/// Runs Python, for what Foundation lacks on Linux.
func python(_ script: String, input: Data) throws -> Data {
    try #require(hasProcesses, "the test lacks the trait needsProcesses")
    let scratch = try Scratch()
    #if os(macOS) || os(Linux)
    let process = Process()
    process.executableURL = URL(fileURLWithPath: "/usr/bin/env")
    process.arguments = ["python3", "-c", script]
    process.standardInput = try FileHandle(forReadingFrom: scratch.write("in", input))
    process.standardOutput = try FileHandle(forWritingTo: scratch.write("out", Data()))
    try process.run()
    process.waitUntilExit()
    try #require(process.terminationStatus == 0)
    #endif
    return try scratch.read("out")
}
