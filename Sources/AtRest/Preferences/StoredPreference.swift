import Foundation

/// A preference's bytes: a binary property list of one element, which keeps dates and data apart from numbers and
/// text, or JSON, which has a null.
struct StoredPreference: Equatable, Sendable {
    let bytes: Data

    private var isPropertyList: Bool { bytes.starts(with: "bplist".utf8) }

    /// Foundation's messages can quote the value, so none is passed on.
    func decoded<Value: Decodable>(as type: Value.Type, named name: String) throws -> Value {
        if let value = decodedDirectly(as: type) { return value }
        if let value = decodedFromContent(as: type) { return value }
        throw AtRestError(
            .invalidArgument, "the preference \(quoted(name)) holds a value that is not a valid \(type)",
            hint: "read it as the type that it was stored as, or set it again")
    }

    private func decodedDirectly<Value: Decodable>(as type: Value.Type) -> Value? {
        guard isPropertyList else { return try? Self.jsonDecoder().decode(type, from: bytes) }
        return (try? PropertyListDecoder().decode([Value].self, from: bytes))?.first
    }

    /// `UserDefaults` takes no `Codable`, so apps keep one there as JSON or a property list, inside data or a string.
    private func decodedFromContent<Value: Decodable>(as type: Value.Type) -> Value? {
        guard isPropertyList else { return nil }
        if let text = decodedDirectly(as: String.self) {
            // The text "12" is still not a number.
            guard ["{", "["].contains(text.first { !$0.isWhitespace }) else { return nil }
            return try? Self.jsonDecoder().decode(type, from: Data(text.utf8))
        }
        guard let data = (try? object()) as? Data else { return nil }
        guard data.starts(with: "bplist".utf8) || data.starts(with: "<?xml".utf8) else {
            return try? Self.jsonDecoder().decode(type, from: data)
        }
        // Only for its checks, since this list was not looked into when it came in.
        guard (try? PropertyList.parse(data, named: "the value", limits: Limits())) != nil else { return nil }
        return try? PropertyListDecoder().decode(type, from: data)
    }

    private static func jsonDecoder() -> JSONDecoder {
        let decoder = JSONDecoder()
        decoder.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        return decoder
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
        func plain(_ value: Any) throws -> Any {
            switch value {
            case let members as [String: Any]: try members.mapValues(plain)
            case let elements as [Any]: try elements.map(plain)
            case let data as Data: data.base64EncodedString()
            case let date as Date:
                date.ISO8601Format(
                    .init(
                        includingFractionalSeconds: date.timeIntervalSince1970.truncatingRemainder(dividingBy: 1) != 0))
            case _ where JSONSerialization.isValidJSONObject([value]): value
            case let number as Double: String(number)
            default: throw AtRestError(.unsupported, "a value is a keyed archive's reference, which is no preference")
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

    /// Kept as it was written, less its spacing, so that no number is rounded.
    init(json: Data) throws {
        func invalid(_ cause: String) -> AtRestError {
            AtRestError(.invalidArgument, "the value is not valid JSON: \(cause)")
        }
        guard let text = String(data: json, encoding: .utf8) else { throw invalid("it must be saved as UTF-8") }
        guard JSONValue(parsing: Data(text.utf8)) != nil else {
            throw invalid(
                text.allSatisfy(\.isWhitespace)
                    ? "it is empty" : "it must be one value, with text in double quotes, finite numbers and no comments"
            )
        }
        var bytes = Data()
        var (isInString, isEscaped) = (false, false)
        for byte in text.utf8 where isInString || byte > 0x20 {
            // Foundation lets this pass, and other readers would not.
            if !isInString, "]}".utf8.contains(byte), bytes.last == UInt8(ascii: ",") {
                throw invalid("it has a trailing comma")
            }
            if byte == UInt8(ascii: "\""), !isEscaped { isInString.toggle() }
            isEscaped = byte == UInt8(ascii: "\\") && !isEscaped
            bytes.append(byte)
        }
        self.bytes = bytes
    }
}
