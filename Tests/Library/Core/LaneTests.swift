import AtRest
import Foundation
import Testing

@testable import AtRestCore

@Suite struct LaneTests {
    @Test func noMoreRunAtOnceThanThereArePlaces() async throws {
        let lane = Lane(places: 5, within: Lane(places: 3))
        let running = Locked(0)
        let most = Locked(0)
        try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<300 {
                group.addTask {
                    try await Job.run(in: lane) { _ in
                        running.withValue { running in
                            running += 1
                            most.withValue { $0 = max($0, running) }
                        }
                        Thread.sleep(forTimeInterval: 0.0005)
                        running.withValue { $0 -= 1 }
                    }
                }
            }
            try await group.waitForAll()
        }
        #expect(most.withValue { $0 } <= 3)
    }

    @Test func aCancelledCallLeavesTheQueueAtOnceAndTakesNoPlaceWithIt() async throws {
        let outer = Lane(places: 1)
        let lane = Lane(places: 2, within: outer)
        try await lane.enter()
        let queued = (0..<2000).map { _ in Task { try await Job.run(in: lane) { _ in } } }
        for task in queued { task.cancel() }
        for task in queued { #expect(await asyncFailure { try await task.value }?.code == .cancelled) }
        lane.leave()
        #expect(try await Job.run(in: lane) { _ in 1 } == 1)
        #expect(outer.enterIfFree())
        #expect(!outer.enterIfFree())
    }

    /// More calls than can step aside, each of which waits for another call of the same lane.
    @Test func aSourceCanCallTheLibraryHoweverManyAreQueued() async throws {
        struct Nested: AsyncByteRangeSource {
            let sealed: Data
            let decryptor: Decryptor
            let length: Int64 = 3

            func read(at offset: Int64, count: Int) async throws -> Data {
                Data(try await decryptor.decrypt(sealed).dropFirst(Int(offset)).prefix(count))
            }
        }
        let keyset = try TinkKeyset.generate()
        let encryptor = Encryptor(keyset: keyset)
        let source = Nested(sealed: try await encryptor.encrypt("abc".data), decryptor: Decryptor(keyset: keyset))
        let count = try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<400 { group.addTask { try await encryptor.encrypt(.asyncSource(source), to: .nowhere) } }
            return try await group.reduce(0) { count, _ in count + 1 }
        }
        #expect(count == 400)
    }

    @Test func callsThatStallOnTheAppLetOthersStart() async throws {
        let lane = Lane(places: 2)
        let started = Locked(0)
        try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<6 {
                group.addTask {
                    try await Job.run(in: lane) { job in
                        started.withValue { $0 += 1 }
                        try job.wait {
                            while started.withValue({ $0 }) < 6 { try await Task.sleep(for: .milliseconds(5)) }
                        }
                    }
                }
            }
            try await group.waitForAll()
        }
        #expect(started.withValue { $0 } == 6)
    }
}
