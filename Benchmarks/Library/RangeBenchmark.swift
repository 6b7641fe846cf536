import AtRest

enum RangeBenchmark {
    private static let reads: Int = 2000
    private static let size: Int = 64 << 10

    /// Prints the seconds for one read at a random offset: with a new reader each time, then with one that is kept.
    static func run(format: String, keyPath: String, path: String) throws {
        let key = ByteInput.file(atPath: keyPath)
        let decryptor =
            try format == "age"
            ? Decryptor(identities: AgeIdentity.load(from: key)) : Decryptor(keyset: .load(from: key))
        let kept = try decryptor.reader(for: .file(atPath: path))
        let offsets = (0..<reads).map { _ in Int64.random(in: 0...kept.length - Int64(size)) }
        for reader in [{ try decryptor.reader(for: .file(atPath: path)) }, { kept }] {
            let total = try seconds {
                for offset in offsets where try reader().read(at: offset, count: size).count != size {
                    throw AtRestError(.io, "a read came back short")
                }
            }
            print(total / Double(reads))
        }
    }
}
