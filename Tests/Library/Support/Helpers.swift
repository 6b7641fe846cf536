import AtRest
import Foundation
import Testing

/// A folder that is deleted with its last reference.
final class Scratch: Sendable {
    let url: URL

    init() throws {
        url = FileManager.default.temporaryDirectory.appendingPathComponent("atrest-test-\(UUID())")
        try FileManager.default.createDirectory(at: url, withIntermediateDirectories: false)
    }

    deinit { try? FileManager.default.removeItem(at: url) }

    subscript(name: String) -> URL { url.appendingPathComponent(name) }

    @discardableResult
    func write(_ name: String, _ data: Data) throws -> URL {
        try data.write(to: self[name])
        return self[name]
    }

    func read(_ name: String) throws -> Data { try Data(contentsOf: self[name]) }
    func names() throws -> [String] { try FileManager.default.contentsOfDirectory(atPath: url.path).sorted() }
}

/// SplitMix64, so that a failure can be run again.
struct SeededGenerator: RandomNumberGenerator {
    var state: UInt64

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        var value = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
        value = (value ^ value >> 27) &* 0x94D0_49BB_1331_11EB
        return value ^ value >> 31
    }
}

extension Data {
    /// Byte i is (start + i) mod 251, so no two segments are alike.
    static func ramp(_ count: Int, start: Int = 0) -> Data {
        var data = Data((0..<251).map { UInt8((start + $0) % 251) })
        while data.count < count { data += data }
        return data.subdata(in: 0..<count)
    }

    static func random(_ count: Int, seed: UInt64) -> Data {
        var generator = SeededGenerator(state: seed)
        return Data((0..<count).map { _ in UInt8(truncatingIfNeeded: generator.next()) })
    }

    func flipping(bit: Int) -> Data {
        var copy = self
        copy[startIndex + bit / 8] ^= 1 << (bit % 8)
        return copy
    }

    /// The data with each bit flipped in turn, and cut at each length.
    var damagedCopies: [Data] { (0..<count * 8).map { flipping(bit: $0) } + (0..<count).map { prefix($0) as Data } }
}

extension String {
    var data: Data { Data(utf8) }
}

func hex(_ digits: String) throws -> Data { try #require(Data(hexDigits: digits)) }

/// The error that `body` throws, or nil when it succeeds.
func failure<Result>(of body: () throws -> Result) -> AtRestError? {
    do {
        _ = try body()
        return nil
    } catch {
        return asOurs(error)
    }
}

func expectRefusal<Result>(
    _ code: AtRestError.Code, naming cause: String, sourceLocation: SourceLocation = #_sourceLocation,
    _ body: () throws -> Result
) {
    let error = failure(of: body)
    #expect(error?.code == code, "\(error as Any)", sourceLocation: sourceLocation)
    #expect(error?.message.contains(cause) == true, "\(error as Any)", sourceLocation: sourceLocation)
}

func asyncFailure<Result>(of body: () async throws -> Result) async -> AtRestError? {
    do {
        _ = try await body()
        return nil
    } catch {
        return asOurs(error)
    }
}

private func asOurs(_ error: any Error) -> AtRestError? {
    if !(error is AtRestError) { Issue.record("a foreign error: \(error)") }
    return error as? AtRestError
}

#if os(Linux)
let isLinux = true
#else
let isLinux = false
#endif

/// Work on a thread of its own, which `value` waits for.
final class Background<Value: Sendable>: Sendable {
    private let outcome = Locked<Result<Value, any Error>?>(nil)

    init(stackSize: Int = 8 << 20, _ work: @escaping @Sendable () throws -> Value) {
        let thread = Thread { [outcome] in
            let result = Result(catching: work)
            outcome.withValue { $0 = result }
        }
        thread.stackSize = stackSize
        thread.start()
    }

    var isDone: Bool { outcome.withValue { $0 != nil } }

    func value() throws -> Value {
        try waitUntil { isDone }
        return try #require(outcome.withValue { $0 }).get()
    }
}

func waitUntil(_ condition: () throws -> Bool) throws {
    let deadline = Date(timeIntervalSinceNow: 60)
    while try !condition() {
        try #require(Date() < deadline)
        Thread.sleep(forTimeInterval: 0.001)
    }
}

struct Unencodable: Codable {
    func encode(to encoder: any Encoder) throws { throw CancellationError() }
}
