import AtRestCore
import Foundation

/// A search of one field. Its tokens narrow the rows down, and only ``matches(_:row:)`` makes the result exact.
///
/// The tokens are those of the keys of the moment, so make a query again for each search.
public struct FieldQuery: Sendable {
    /// When not nil, only rows whose ``SealedValue/exactToken`` is one of these can match.
    public private(set) var exactTokens: [Int32]?
    /// When not nil, only rows whose ``SealedValue/prefixToken`` is one of these can match.
    public private(set) var prefixTokens: [Int32]?

    let core: FieldCore
    private let match: FieldMatch
    /// Nil in a search for nil.
    private let needle: SecretBytes?

    package init(_ match: FieldMatch, _ value: Plain?, in core: FieldCore) throws {
        self.core = core
        self.match = match
        (needle, exactTokens, prefixTokens) = try core.withCipher { cipher in
            let keys = try cipher.liveKeys()
            guard let text = value.map(cipher.searchText) else { return (nil, nil, nil) }
            let needle = SecretBytes(count: text.count) { $0.fill(from: text) }
            let search = core.spec.search
            if match == .exact, search.contains(.exact) {
                return (needle, try keys.map { try $0.token(.exact, of: text) }, nil)
            }
            guard search.contains(.prefix),
                match == .exact || (match == .prefix && text.count >= FieldCipher.prefixSize)
            else {
                return (needle, nil, nil)
            }
            return (needle, nil, try keys.map { try $0.token(.prefix, of: text.prefix(FieldCipher.prefixSize)) })
        }
    }

    package var fieldSpec: FieldSpec { core.spec }
    var isForNil: Bool { needle == nil }

    /// Decrypts a stored value, and says whether it is one of those searched for.
    public func matches(_ ciphertext: Data?, row: (any RowIdentifier)? = nil) throws -> Bool {
        try ciphertext.map { try core.open($0, row: row?.rowID, accepts) } ?? isForNil
    }

    /// The candidates that match, in their order. Many are decrypted on several threads, but `stored` runs on this one.
    public func filter<Candidate>(
        _ candidates: some Sequence<Candidate>,
        stored: (Candidate) throws -> (ciphertext: Data?, row: (any RowIdentifier)?)
    ) throws -> [Candidate] {
        let all = Array(candidates)
        let share = 1024
        let values = try all.map { try stored($0) }.map { ($0.ciphertext, $0.row?.rowID) }
        let found = Locked<[Int]>([])
        try core.job().forEach(upTo: (all.count + share - 1) / share, many: 2) { part in
            let matching = try (part * share..<min(values.count, (part + 1) * share)).filter {
                try matches(values[$0].0, row: values[$0].1)
            }
            found.withValue { $0 += matching }
        }
        return found.withValue { $0 }.sorted().map { all[$0] }
    }

    func accepts(_ value: Plain, cipher: FieldCipher) -> Bool {
        needle.map { match.accepts(cipher.searchText(of: value), $0.buffer.borrowed) } ?? false
    }
}

extension Field {
    /// Finds a value.
    public func query(equalTo value: Value) throws -> FieldQuery {
        try lending(value) { try FieldQuery(.exact, $0, in: core) }
    }

    /// Finds the values that start with some text.
    public func query(prefix: String) throws -> FieldQuery { try query(.prefix, prefix) }

    /// Searches by text. A number counts as its digits, and a `Codable` as its JSON.
    public func query(_ match: FieldMatch, _ text: String) throws -> FieldQuery {
        try Plain.lending(.text(text)) { try FieldQuery(match, $0, in: core) }
    }
}
