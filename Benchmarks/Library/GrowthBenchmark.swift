import AtRest
import Foundation

/// Jobs whose time must grow no faster than their size. Each starts with an empty vault.
struct GrowthBenchmark {
    let vault: Vault

    func time(_ operation: String, count: Int) throws -> Double {
        let marks = "a" + String(repeating: "\u{301}\u{323}", count: count)
        switch operation {
        case "lookup": return try seconds { _ = try vault.files.info(named: marks) }
        case "marks": return try timeOfSealing(marks)
        case "accents": return try timeOfSealing(String(repeating: "e\u{301}é ", count: count))
        case "json":
            let json = Data(("[" + String(repeating: "1234567,", count: count) + "0]").utf8)
            return try seconds { try vault.preferences.setJSON(json, named: "list") }
        case "inbox":
            let dropBox = try DropBox(at: vault.url, recipient: vault.inbox.recipient())
            for _ in 0..<count { try dropBox.drop(.data(Data()), named: "same.txt") }
            return try seconds { try vault.inbox.drain() }
        case "preferences": return try timeOfReading(preferences: count)
        case "eviction":
            try fillCache(count)
            return try seconds { try vault.evictCache(toFit: 1 << 40) }
        case "evicting":
            try fillCache(count)
            return try seconds { try vault.evictCache(toFit: Int64(count) * 9) }
        case "pages":
            try fillCache(count)
            return try seconds {
                var page = try vault.files.list(limit: 100)
                while let last = page.last { page = try vault.files.list(after: last.name, limit: 100) }
            }
        default: throw AtRestError(.invalidArgument, "there is no such benchmark")
        }
    }

    private func timeOfSealing(_ text: String) throws -> Double {
        let field = try vault.field(String.self, "text", search: [.exact, .prefix])
        _ = try field.seal("e\u{301}", row: 1)
        return try seconds { _ = try field.seal(text, row: 1) }
    }

    /// Ten times round all of them, once they have been read.
    private func timeOfReading(preferences count: Int) throws -> Double {
        let keys = (0..<count).map { VaultPreferenceKey<Int>("key \($0)") }
        for key in keys { try vault.preferences.set(1, for: key) }
        for key in keys { _ = try vault.preferences.value(for: key) }
        return try seconds {
            for _ in 0..<10 {
                for key in keys { _ = try vault.preferences.value(for: key) }
            }
        }
    }

    private func fillCache(_ count: Int) throws {
        let files = (0..<count).map { ("thumbnail \($0)", ByteInput.data(Data(count: 10))) }
        try vault.cache.write(Dictionary(uniqueKeysWithValues: files))
    }
}
