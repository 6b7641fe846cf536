import Foundation

/// Streams a whole input through a transformation, in constant memory.
///
/// Each worker reads, transforms and writes a batch of its own, so the bytes stay in one core's cache. Workers take
/// turns to write, which keeps the output in order and reports the first fault in the file, not the first one found.
///
/// Unchecked: `reading` guards the input's state, and `turns` the output's.
package final class Pipeline: @unchecked Sendable {
    package struct Batch {
        package let number: Int
        /// The input just in front of `bytes`, for a cipher that chains.
        package let preceding: ByteBuffer
        package let bytes: ByteBuffer
        package let isLast: Bool
    }

    /// With a failure, `bytes` is what is good in front of it.
    package struct Product {
        package let bytes: ByteBuffer
        package let failure: (any Error)?

        package init(bytes: ByteBuffer, failure: (any Error)? = nil) {
            self.bytes = bytes
            self.failure = failure
        }
    }

    package typealias Transform = (Batch, _ target: ByteBuffer) throws -> Product

    package struct Stage {
        /// At least the size of any batch, before and after.
        let capacity: Int
        let batchSize: (_ number: Int) -> Int
        /// What precedes the first batch.
        let preceding: Data
        /// Called once for each worker.
        let makeTransform: () throws -> Transform

        package init(
            capacity: Int, batchSize: @escaping (Int) -> Int, preceding: Data = Data(),
            makeTransform: @escaping () throws -> Transform
        ) {
            self.capacity = capacity
            self.batchSize = batchSize
            self.preceding = preceding
            self.makeTransform = makeTransform
        }
    }

    /// Below this, a thread costs more than it saves.
    private static let smallestParallelSize: Int64 = 2 << 20
    /// Writing is serial, so more workers would only wait.
    private static let mostWorkers: Int = 4
    private static let bufferBudget: Int = 6 << 20

    private let stage: Stage
    private let input: any ByteStream
    private let inputSize: Int64?
    private let output: any ByteSink
    private let job: Job
    private let turns = Turns()

    private let reading = NSLock()
    private var nextTurn: Int = 0
    private let preceding: ByteBuffer
    /// The byte that showed that the previous batch was not the last.
    private var lookahead: UInt8?
    private var isExhausted: Bool = false

    package init(_ stage: Stage, input: any ByteStream, inputSize: Int64?, output: any ByteSink, job: Job) {
        self.stage = stage
        self.input = input
        self.inputSize = inputSize
        self.output = output
        self.job = job
        preceding = stage.preceding.isEmpty ? .empty : ByteBuffer(copying: stage.preceding)
    }

    /// Finishes the output when all of the input went through.
    package func run() throws {
        try job.begin(total: inputSize)
        var bytesAlone: Int64 = 0
        var wantsHelpers = job.allowsThreads
        work { batchSize in
            bytesAlone += Int64(batchSize)
            guard wantsHelpers, max(bytesAlone, inputSize ?? 0) >= Self.smallestParallelSize else { return }
            wantsHelpers = false
            startHelpers()
        }
        try turns.waitForWorkers()
        try job.end()
        try output.finish()
    }

    private func startHelpers() {
        let cores = ProcessInfo.processInfo.activeProcessorCount
        let workers = min(cores, Self.mostWorkers, max(2, Self.bufferBudget / (2 * stage.capacity)))
        for _ in 1..<max(1, workers) {
            // Weak, so that a helper that starts late cannot keep an unfinished output alive.
            WorkerPool.shared.startHelperIfFree { [weak self, turns] in
                guard turns.join() else { return }
                self?.work { _ in }
                turns.leave()
            }
        }
    }

    private func work(afterEachBatch: (_ size: Int) -> Void) {
        do {
            let transform = try stage.makeTransform()
            let source = ByteBuffer(count: preceding.count + stage.capacity + 1)
            let target = ByteBuffer(count: stage.capacity + 1)
            func step() throws -> Bool {
                guard let (turn, read) = nextBatch(into: source) else { return false }
                let outcome = read.flatMap { batch in Result { try transform(batch, target) } }
                guard turns.wait(for: turn) else { return false }
                let batch = try read.get()
                let product = try outcome.get()
                try output.write(product.bytes)
                if let failure = product.failure { throw failure }
                try job.advance(by: batch.bytes.count)
                turns.pass()
                if !batch.isLast { afterEachBatch(batch.bytes.count) }
                return true
            }
            while try SystemCalls.releasingTemporaries(step) {}
        } catch {
            turns.fail(error)
            // Another worker may be waiting on a stalled pipe.
            job.cancel()
        }
    }

    private func nextBatch(into buffer: ByteBuffer) -> (turn: Int, batch: Result<Batch, any Error>)? {
        reading.withLock {
            guard !isExhausted else { return nil }
            defer { nextTurn += 1 }
            return (nextTurn, Result { try readBatch(into: buffer) })
        }
    }

    private func readBatch(into whole: ByteBuffer) throws -> Batch {
        // Stays set when reading fails.
        isExhausted = true
        let size = stage.batchSize(nextTurn)
        let buffer = whole.dropFirst(whole.fill(from: preceding))
        var count = 0
        if let lookahead {
            buffer[0] = lookahead
            count = 1
        }
        count += try input.fill(buffer[count..<size + 1])
        isExhausted = count <= size
        lookahead = isExhausted ? nil : buffer[size]
        if !isExhausted, !preceding.isEmpty { preceding.fill(from: whole.dropFirst(size)) }
        return Batch(
            number: nextTurn, preceding: whole.prefix(preceding.count), bytes: buffer.prefix(min(count, size)),
            isLast: isExhausted)
    }
}
