import Foundation

/// How a legacy plaintext becomes a preference's or a field's value.
public struct PlaintextDecoder<Value>: Sendable {
    let decode: @Sendable (Data) throws -> Value

    /// A conversion of your own.
    public init(_ decode: @escaping @Sendable (Data) throws -> Value) {
        self.decode = decode
    }
}

extension PlaintextDecoder<Data> {
    /// The bytes as they are.
    public static var data: Self { Self { $0 } }
}

extension PlaintextDecoder<String> {
    /// UTF-8.
    public static var text: Self {
        Self { plaintext in
            guard let text = String(data: plaintext, encoding: .utf8) else {
                throw AtRestError(.damaged, "the plaintext is not UTF-8 text")
            }
            return text
        }
    }
}

extension PlaintextDecoder where Value: Decodable & Sendable {
    /// JSON, for `JSONDecoder` with its default settings.
    public static func json(_ type: Value.Type = Value.self) -> Self {
        Self { plaintext in
            do {
                return try JSONDecoder().decode(Value.self, from: plaintext)
            } catch {
                // Foundation's message can quote the value.
                throw AtRestError(.damaged, "the plaintext is not JSON for a \(Value.self)")
            }
        }
    }
}

extension FieldImport {
    /// A column or attribute in an old format. Its values are replaced, so one that is not authenticated needs a check.
    public static func legacy(_ format: LegacyFormat, as decoder: PlaintextDecoder<Value>) throws -> FieldImport {
        try format.requireProof()
        return FieldImport { try decoder.decode(format.decrypt($0, named: "the old value")) }
    }

    /// A column or attribute in an old format, for a field whose values can be nil.
    public static func legacy<Wrapped>(_ format: LegacyFormat, as decoder: PlaintextDecoder<Wrapped>) throws
        -> FieldImport
    where Value == Wrapped? {
        try legacy(format, as: PlaintextDecoder<Value> { try decoder.decode($0) })
    }
}
