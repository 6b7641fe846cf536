import AtRest
import Foundation
import Testing

@Suite(.timeLimit(.minutes(2))) struct AsyncTests {
    struct Download: AsyncByteRangeSource {
        let data: Data
        var delay: Duration = .milliseconds(1)
        var onRequest: @Sendable () -> Void = {}
        var length: Int64 { Int64(data.count) }

        func read(at offset: Int64, count: Int) async throws -> Data {
            onRequest()
            try await Task.sleep(for: delay)
            return data[Int(offset)..<Int(offset) + count]
        }
    }

    let scratch: Scratch
    let encryptor: Encryptor
    let decryptor: Decryptor
    let plaintext = Data.ramp(5 << 20)

    init() throws {
        scratch = try Scratch()
        (encryptor, decryptor) = try Format.age.keys()
    }

    @Test func progressRisesFromNothingToAll() async throws {
        let reports = Locked<[JobProgress]>([])
        try await encryptor.encrypt(.data(plaintext), to: .file(scratch["f"])) { report in
            reports.withValue { $0.append(report) }
        }
        let fractions = reports.withValue { $0.compactMap(\.fractionCompleted) }
        #expect(fractions.count > 10)
        #expect(fractions == fractions.sorted())
        #expect(fractions.first == 0)
        #expect(fractions.last == 1)
        try await decryptor.decrypt(.file(scratch["f"]), to: .file(scratch["g"]))
        #expect(try scratch.read("g") == plaintext)
    }

    @Test(arguments: [0, 0.5, 1])
    func cancellingLeavesTheOldFile(at fraction: Double) async throws {
        try scratch.write("f", "old".data)
        let (reached, signal) = AsyncStream<Void>.makeStream()
        let wasCancelled = Locked(false)
        let task = Task {
            try await Files.$system.withValue(FaultyFileSystem(hasUnnamedFiles: false)) {
                try await encryptor.encrypt(.data(plaintext), to: .file(scratch["f"])) { progress in
                    guard progress.fractionCompleted ?? 0 >= fraction else { return }
                    signal.finish()
                    while !wasCancelled.withValue({ $0 }) { Thread.sleep(forTimeInterval: 0.001) }
                }
            }
        }
        for await _ in reached {}
        task.cancel()
        wasCancelled.withValue { $0 = true }
        #expect(await asyncFailure { try await task.value }?.code == .cancelled)
        #expect(try scratch.names() == ["f"])
        #expect(try scratch.read("f") == "old".data)
    }

    @Test func aStalledPipeOrDownloadCanBeCancelled() async throws {
        try #require(mkfifo(scratch["fifo"].path, 0o600) == 0)
        let (piped, pipeSignal) = AsyncStream<Void>.makeStream()
        let (requested, requestSignal) = AsyncStream<Void>.makeStream()
        let download = Download(data: plaintext, delay: .seconds(999)) { requestSignal.finish() }
        let tasks = [
            Task {
                try await encryptor.encrypt(.file(scratch["fifo"]), to: .file(scratch["f"])) { _ in
                    pipeSignal.finish()
                }
            },
            Task { _ = try await decryptor.reader(for: .asyncSource(download)) },
        ]
        for (task, started) in zip(tasks, [piped, requested]) {
            for await _ in started {}
            task.cancel()
            #expect(await asyncFailure { try await task.value }?.code == .cancelled)
        }
    }

    @Test func aHandlerThatThrowsStopsTheWork() throws {
        struct Stop: Error {}
        #expect(throws: Stop.self) {
            try encryptor.encrypt(.data(plaintext), to: .file(scratch["f"])) {
                if $0.completedUnitCount > 0 { throw Stop() }
            }
        }
        #expect(try scratch.names() == [])
    }

    /// Each read waits for a task, so this would never end if reads occupied the cooperative pool.
    @Test func manyReadsOfADownloadAtOnce() async throws {
        let reader = try await decryptor.reader(for: .asyncSource(Download(data: encryptor.encrypt(plaintext))))
        try await withThrowingTaskGroup(of: Void.self) { group in
            for offset in stride(from: 0, to: 5_000_000, by: 100_000) {
                group.addTask {
                    let bytes = try await reader.read(at: Int64(offset), count: 70_000)
                    #expect(bytes == plaintext[offset..<offset + 70_000])
                }
            }
            try await group.waitForAll()
        }
    }

    @Test func piecesInAndOut() async throws {
        try await encryptor.withWriter(to: .file(scratch["f"])) { writer in
            for offset in stride(from: 0, to: plaintext.count, by: 1 << 19) {
                try await writer.write(plaintext[offset..<offset + 1 << 19])
            }
        }
        let reader = try await decryptor.reader(for: .file(scratch["f"]))
        #expect(try await reader.pieces().reduce(Data(), +) == plaintext)
        let pieces = try await reader.pieces(offset: 65530, length: 25, size: 10).reduce([]) { $0 + [$1] }
        #expect(pieces == [plaintext[65530..<65540], plaintext[65540..<65550], plaintext[65550..<65555]])
        #expect(await asyncFailure { try await reader.pieces(size: 0).reduce(Data(), +) }?.code == .invalidArgument)
    }
}
