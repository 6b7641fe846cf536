import AtRest
import Foundation

/// Each operation prints its figures on one line. The table is `t(id, name)`, and `name` is encrypted where it matters.
struct FieldBenchmark {
    let vault: Vault

    init(path: String, keyPath: String) throws {
        vault = try Vault.open(
            at: URL(fileURLWithPath: path),
            using: AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity))
    }

    func run(_ operation: String, _ first: String, _ second: String) throws {
        guard operation != "seal" else { return try sealAndOpen(String(repeating: first, count: 1000)) }
        let database = try vault.fieldDatabase(at: URL(fileURLWithPath: first))
        switch operation {
        case "insert": try insert(into: database, pattern: second)
        case "exact": try exact(in: database, isPlain: second == "plain")
        case "scan":
            print(try best { _ = try database.read { try $0.find(in: "t", where: "name", .contains, second) } })
        default:
            print(
                try best {
                    _ = try database.read {
                        try $0.withSQL { try $0.all(Int.self, "SELECT id FROM t WHERE name LIKE ?", ["%\(second)%"]) }
                    }
                })
        }
    }

    /// Seconds for each of: a seal, a bare one, an open, a bare one.
    private func sealAndOpen(_ text: String) throws {
        let field = try vault.field(String.self, "t.name")
        let row = UUID()
        let plain = Data(text.utf8)
        let cipher = try Crypto.Cipher(.aesGCM, key: .random())
        let nonceSize = AEADAlgorithm.nonceSize
        func bareSeal() throws -> Data {
            try Data(count: nonceSize + plain.count + AEADAlgorithm.tagSize) { box in
                try Crypto.fillWithRandomBytes(box.prefix(nonceSize))
                try plain.withBuffer {
                    try cipher.seal(
                        $0, nonce: box.prefix(nonceSize), authenticating: .empty, into: box.dropFirst(nonceSize))
                }
            }
        }
        let sealed = try field.seal(text, row: row).ciphertext
        let box = try bareSeal()
        func bareOpen() throws -> Data {
            try Data(count: plain.count) { output in
                _ = try box.withBuffer {
                    try cipher.open(
                        $0.dropFirst(nonceSize), nonce: $0.prefix(nonceSize), authenticating: .empty, into: output)
                }
            }
        }
        guard try field.open(sealed, row: row) == text, try bareOpen() == plain else {
            throw AtRestError(.io, "a wrong value")
        }
        let works: [() throws -> Void] = [
            { _ = try field.seal(text, row: row) }, { _ = try bareSeal() }, { _ = try field.open(sealed, row: row) },
            { _ = try bareOpen() },
        ]
        let rounds = try (0..<25).map { _ in
            try works.map { work in try seconds { for _ in 0..<10_000 { try work() } } / 10_000 }
        }
        print(works.indices.map { index in String(rounds.map { $0[index] }.min() ?? .nan) }.joined(separator: " "))
    }

    /// Decryptions, ranks rewritten and seconds, for each insert.
    private func insert(into database: FieldDatabase, pattern: String) throws {
        let count = 20_000
        let time = try seconds {
            try database.write { transaction in
                for number in 0..<count {
                    let digits = String(pattern.hasSuffix("descending") ? 999_999 - number : 100_000 + number)
                    let name =
                        switch pattern {
                        case "random": String((0..<10).compactMap { _ in "abcdefghijklmnopqrstuvwxyz".randomElement() })
                        case "ascending": "zzzzzzzzzzz" + digits
                        case "descending": digits
                        default: "mmm" + digits
                        }
                    try transaction.put(["name": name], in: "t")
                }
            }
        }
        let work = ColumnRanks.work.withValue { $0 }
        // One more, for the new value itself.
        print(Double(work.decryptions) / Double(count) + 1, Double(work.rewrites) / Double(count), time / Double(count))
    }

    private func exact(in database: FieldDatabase, isPlain: Bool) throws {
        let names = try database.read {
            try $0.list(in: "t", limit: 20_000).map { try $0.value("name", as: String.self) }
        }
        .shuffled()
        let time = try best {
            for name in names {
                let rows = try database.read { transaction in
                    try isPlain
                        ? transaction.withSQL { Array(try $0.rows("SELECT id, name FROM t WHERE name = ?", [name])) }
                        : transaction.find(in: "t", where: "name", .exact, name)
                }
                guard !rows.isEmpty else { throw AtRestError(.io, "a row was not found") }
            }
        }
        print(time / Double(names.count))
    }

    private func best(_ work: () throws -> Void) throws -> Double {
        try (0..<3).map { _ in try seconds(work) }.min() ?? .nan
    }
}
