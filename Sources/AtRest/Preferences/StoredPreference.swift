import Foundation

/// A preference's bytes: a binary property list of one element, which keeps dates and data apart from numbers and
/// text, or JSON, which has a null.
struct StoredPreference: Equatable, Sendable {
    let bytes: Data

    private var isPropertyList: Bool { bytes.starts(with: "bplist".utf8) }

    /// Foundation's messages can quote the value, so none is passed on.
    func decoded<Value: Decodable>(as type: Value.Type, named name: String) throws -> Value {
        let json = JSONDecoder()
        json.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        let values =
            isPropertyList
            ? try? PropertyListDecoder().decode([Value].self, from: bytes) : try? [json.decode(type, from: bytes)]
        guard let value = values?.first else {
            throw AtRestError(
                .invalidArgument, "the preference \(quoted(name)) holds a value that is not a valid \(type)",
                hint: "read it as the type that it was stored as, or set it again")
        }
        return value
    }

    /// As Foundation's own types.
    func object() throws -> Any {
        let value =
            isPropertyList
            ? ((try? PropertyListSerialization.propertyList(from: bytes, format: nil)) as? [Any])?.first
            : try? JSONSerialization.jsonObject(with: bytes, options: .fragmentsAllowed)
        guard let value else { throw AtRestError(.damaged, "a preference's value is malformed") }
        return value
    }

    /// Data becomes base64, and a date ISO 8601.
    func json() throws -> Data {
        guard isPropertyList else { return bytes }
        func plain(_ value: Any) -> Any {
            switch value {
            case let members as [String: Any]: members.mapValues(plain)
            case let elements as [Any]: elements.map(plain)
            case let data as Data: data.base64EncodedString()
            case let date as Date:
                date.ISO8601Format(
                    .init(
                        includingFractionalSeconds: date.timeIntervalSince1970.truncatingRemainder(dividingBy: 1) != 0))
            default: JSONSerialization.isValidJSONObject([value]) ? value : String(describing: value)
            }
        }
        return try JSONSerialization.data(
            withJSONObject: plain(object()), options: [.fragmentsAllowed, .sortedKeys, .withoutEscapingSlashes])
    }
}

extension StoredPreference {
    init(encoding value: some Encodable) throws {
        // A property list spells nil as this text, so it cannot hold either one faithfully.
        if let list = try? PropertyListEncoder().encode([value]), list.range(of: Data("$null".utf8)) == nil {
            bytes = list
            return
        }
        let json = JSONEncoder()
        json.nonConformingFloatEncodingStrategy = .convertToString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        guard let text = try? json.encode(value) else {
            throw AtRestError(.invalidArgument, "the value cannot be encoded")
        }
        bytes = text
    }

    init(propertyList value: Any) throws {
        guard let list = PropertyList.data(from: [value], format: .binary)
        else { throw AtRestError(.invalidArgument, "the value is not of a property list's types") }
        bytes = list
    }

    /// Kept as it was written, less the spaces around it, so that no number is rounded.
    init(json: Data) throws {
        guard let text = String(data: json, encoding: .utf8),
            case let bytes = Data(text.trimmingCharacters(in: .whitespacesAndNewlines).utf8),
            JSONValue(parsing: bytes) != nil
        else { throw AtRestError(.invalidArgument, "the value is not valid JSON in UTF-8") }
        self.bytes = bytes
    }
}
