// What libFuzzer calls. `scripts/fuzz` builds and runs it.
import AtRest
import Foundation

/// A family of parsers. It may throw, and must not trap, hang, or give a result that `run` finds wrong.
struct FuzzTarget {
    let seeds: [Data]
    /// The first byte of an input is often a choice between parsers.
    let run: (_ choice: Int, _ input: Data) throws -> Void
}

private let environment = ProcessInfo.processInfo.environment
private nonisolated(unsafe) var target: FuzzTarget!
/// Emptied by the script.
let scratch = URL(fileURLWithPath: environment["FUZZ_SCRATCH"]!)

@_cdecl("LLVMFuzzerInitialize")
public func startFuzzing(_ count: UnsafeRawPointer, _ arguments: UnsafeRawPointer) -> Int32 {
    let all: [String: () throws -> FuzzTarget] = [
        "streams": streams, "keys": keys, "lists": lists, "vault": vault, "database": database, "fields": fields,
        "legacy": legacy, "audit": audit, "command": commandLine,
    ]
    target = try! all[environment["FUZZ_TARGET"]!]!()
    for (number, seed) in target.seeds.enumerated() {
        try! seed.write(to: scratch.appendingPathComponent("corpus/seed\(number)"))
    }
    return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>, _ count: Int) -> Int32 {
    guard count > 0 else { return 0 }
    do {
        try target.run(Int(start[0]), Data(bytes: start + 1, count: count - 1))
    } catch {
        precondition(error is AtRestError, "a foreign error: \(error)")
    }
    return 0
}

func numbered(_ seeds: [Data]) -> [Data] { seeds.enumerated().map { [UInt8($0)] + $1 } }
func written(_ body: (ByteOutput) throws -> Void) rethrows -> Data { try ByteOutput.collecting(capacity: 0, body) }

@discardableResult
func save(_ data: Data, as name: String) -> URL {
    try! data.write(to: scratch.appendingPathComponent(name))
    return scratch.appendingPathComponent(name)
}

func load(_ name: String) -> Data { (try? Data(contentsOf: scratch.appendingPathComponent(name))) ?? Data() }
