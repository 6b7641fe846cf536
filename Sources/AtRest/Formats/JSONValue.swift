import Foundation

/// JSON as it was read, so that members from a later release survive being written again.
package enum JSONValue: Encodable, Equatable, Sendable {
    case null
    case bool(Bool)
    case integer(Int64)
    case number(Double)
    case string(String)
    case array([JSONValue])
    case object([String: JSONValue])

    package func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch self {
        case .null: try container.encodeNil()
        case .bool(let value): try container.encode(value)
        case .integer(let value): try container.encode(value)
        case .number(let value): try container.encode(value)
        case .string(let value): try container.encode(value)
        case .array(let value): try container.encode(value)
        case .object(let value): try container.encode(value)
        }
    }

    /// Nil for anything but valid JSON within the limit on nesting.
    package init?(parsing data: Data, limits: Limits = Limits()) {
        guard let object = Self.object(parsing: data, limits: limits) else { return nil }
        self.init(object: object)
    }

    /// As Foundation's own types. Nil as for `init(parsing:limits:)`.
    static func object(parsing data: Data, limits: Limits) -> Any? {
        guard Nesting.depth(ofJSON: data) <= limits.nestingDepth else { return nil }
        return try? JSONSerialization.jsonObject(with: data, options: .fragmentsAllowed)
    }

    private init(object: Any) {
        switch object {
        case let text as String: self = .string(text)
        case let number as NSNumber: self.init(number: number)
        case let members as [String: Any]: self = .object(members.mapValues(JSONValue.init(object:)))
        case let elements as [Any]: self = .array(elements.map(JSONValue.init(object:)))
        default: self = .null
        }
    }

    private init(number: NSNumber) {
        if type(of: number) == type(of: NSNumber(value: true)) {
            self = .bool(number.boolValue)
        } else if number is NSDecimalNumber {
            // Its own conversions round badly.
            self = Int64(number.description).map(JSONValue.integer) ?? .number(Double(number.description) ?? .nan)
        } else {
            self = Int64(exactly: number).map(JSONValue.integer) ?? .number(number.doubleValue)
        }
    }

    package func encoded(pretty: Bool = false) throws -> Data {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes, pretty ? .prettyPrinted : []]
        return try encoder.encode(self)
    }

    subscript(member: String) -> JSONValue? {
        get { if case .object(let members) = self { members[member] } else { nil } }
        set {
            var members: [String: JSONValue] = if case .object(let members) = self { members } else { [:] }
            members[member] = newValue
            self = .object(members)
        }
    }

    var string: String? { if case .string(let value) = self { value } else { nil } }
    var integer: Int64? { if case .integer(let value) = self { value } else { nil } }
    var array: [JSONValue]? { if case .array(let value) = self { value } else { nil } }
    var strings: [String: String]? {
        if case .object(let members) = self { members.compactMapValues(\.string) } else { nil }
    }
    package var hexBytes: Data? { string.flatMap(Data.init(hexDigits:)) }
}
