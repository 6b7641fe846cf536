import AtRestCore
import Foundation

/// How a row decodes the dates inside JSON. That is no part of its value, so all of these are equal.
final class JSONDates: Hashable, Sendable {
    static let usual = JSONDates(.deferredToDate)

    let strategy: JSONDecoder.DateDecodingStrategy

    init(_ strategy: JSONDecoder.DateDecodingStrategy) {
        self.strategy = strategy
    }

    static func == (left: JSONDates, right: JSONDates) -> Bool { true }
    func hash(into hasher: inout Hasher) {}
}

/// Decodes a whole row, or one column of it.
struct RowDecoder: Decoder {
    /// Thrown when a column's type asks for a container, which only JSON can provide.
    private struct NeedsJSON: Error {}

    let row: SQLRow
    /// Nil for the whole row. As a single value, that is its first column.
    let column: Int?

    var codingPath: [any CodingKey] { [] }
    var userInfo: [CodingUserInfoKey: Any] { [:] }

    func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
        guard column == nil else { throw NeedsJSON() }
        return KeyedDecodingContainer(Columns(row: row))
    }

    func unkeyedContainer() throws -> any UnkeyedDecodingContainer { throw NeedsJSON() }
    func singleValueContainer() -> any SingleValueDecodingContainer { self }
}

extension RowDecoder: SingleValueDecodingContainer {
    private var index: Int { column ?? 0 }

    func decodeNil() -> Bool { row.values[index] == .null }

    func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
        let stored = row.values[index]
        let value: Any?
        switch type {
        case let type as any SQLValueConvertible.Type: value = type.init(sqlValue: stored)
        case let type as any FixedWidthInteger.Type: value = type.init(exactly: stored)
        case is Float.Type: value = Double(sqlValue: stored).map { Float($0) }
        case is URL.Type: value = String(sqlValue: stored).flatMap(URL.init(string:))
        default: value = try decodeByItsOwnRules(type, from: stored)
        }
        guard let value, let result = value as? Value else { throw row.mismatch(at: index, type) }
        return result
    }

    /// A `DecodingError` can quote the value, so it only counts as "not valid".
    private func decodeByItsOwnRules<Value: Decodable>(_ type: Value.Type, from stored: SQLValue) throws -> Value? {
        do {
            return try Value(from: self)
        } catch is NeedsJSON {
            let json = Data(sqlValue: stored) ?? String(sqlValue: stored).map { Data($0.utf8) }
            let decoder = JSONDecoder()
            decoder.dateDecodingStrategy = row.jsonDates.strategy
            return json.flatMap { try? decoder.decode(type, from: $0) }
        } catch is DecodingError {
            return nil
        }
    }
}

private struct Columns<Key: CodingKey>: KeyedDecodingContainerProtocol {
    let row: SQLRow

    var codingPath: [any CodingKey] { [] }
    var allKeys: [Key] { row.columns.compactMap(Key.init(stringValue:)) }

    func contains(_ key: Key) -> Bool { row.index(of: key.stringValue) != nil }
    func decodeNil(forKey key: Key) throws -> Bool { try decoder(for: key).decodeNil() }
    func decode<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value {
        try decoder(for: key).decode(type)
    }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws
        -> KeyedDecodingContainer<Nested>
    {
        throw flat(key)
    }

    func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer { throw flat(key) }
    func superDecoder() -> any Decoder { RowDecoder(row: row, column: nil) }
    func superDecoder(forKey key: Key) throws -> any Decoder { try decoder(for: key) }

    private func decoder(for key: Key) throws -> RowDecoder {
        RowDecoder(row: row, column: try row.requireIndex(of: key.stringValue))
    }

    private func flat(_ key: Key) -> AtRestError {
        AtRestError(
            .invalidArgument, "a row has no nested container; decode \(quoted(key.stringValue)) as a type of its own")
    }
}
