import AtRestCore

/// The connections on which a database in WAL mode reads, beside the one that writes. Each opens when it is first needed.
final class ReaderPool: Sendable {
    private static let size: Int = 4

    /// Where `async` reads wait.
    let lane = Lane(places: size, within: .transactions)
    private let readers: [EncryptedDatabase]
    /// How many threads are using each, or waiting for it.
    private let loads = Locked([Int](repeating: 0, count: size))

    init(of file: DatabaseFile) {
        var options = file.options
        options.usesWAL = false
        options.cacheKiB = options.cacheKiB.map { $0 / Self.size }
        let reading = DatabaseFile(path: file.path, keys: file.keys, options: options)
        readers = (0..<Self.size).map { _ in reading.openLazily() }
    }

    func read<Result>(job: Job?, _ body: (SQLTransaction) throws -> Result) throws -> Result {
        let index = loads.withValue { loads in
            let index = loads.indices.min { loads[$0] < loads[$1] } ?? 0
            loads[index] += 1
            return index
        }
        defer { loads.withValue { $0[index] -= 1 } }
        return try readers[index].run(.read, job: job, body)
    }

    func close() throws {
        for reader in readers { try reader.close() }
    }
}
