import Foundation

/// A preference's bytes: a binary property list of one element, which keeps dates and data apart from numbers and
/// text, or JSON, which has a null.
struct StoredPreference: Equatable, Sendable {
    /// Foundation's parsers stop at 512 levels.
    private static let deepestReadable: Int = 500

    let bytes: Data

    private var isPropertyList: Bool { bytes.starts(with: "bplist".utf8) }

    /// Foundation's messages can quote the value, so none is passed on.
    func decoded<Value: Decodable>(as type: Value.Type, named name: String) throws -> Value {
        if let value = try withEnoughStack({ decodedDirectly(as: type) ?? decodedFromContent(as: type) }) {
            return value
        }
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
        if let text = decodedDirectly(as: String.self) {
            // The text "12" is still not a number.
            guard ["{", "["].contains(text.first { !$0.isWhitespace }) else { return nil }
            return Self.decode(type, fromEmbeddedJSON: Data(text.utf8))
        }
        guard isPropertyList, let data = (try? parsed()) as? Data else { return nil }
        guard data.starts(with: "bplist".utf8) || data.starts(with: "<?xml".utf8) else {
            return Self.decode(type, fromEmbeddedJSON: data)
        }
        // Only for its checks, since this list was not looked into when it came in.
        guard (try? PropertyList.parse(data, named: "the value", limits: Limits())) != nil else { return nil }
        return try? PropertyListDecoder().decode(type, from: data)
    }

    private static func decode<Value: Decodable>(_ type: Value.Type, fromEmbeddedJSON json: Data) -> Value? {
        guard Nesting.depth(ofJSON: json) <= Limits().nestingDepth else { return nil }
        return try? jsonDecoder().decode(type, from: json)
    }

    /// An earlier release, a raised limit or an app's own type may have stored more levels than a worker thread can read.
    private func withEnoughStack<Result>(_ body: () throws -> Result) throws -> Result {
        try isTooDeep(for: Limits()) ? onLargeStack(body) : body()
    }

    private func isTooDeep(for limits: Limits) -> Bool {
        guard isPropertyList else { return Nesting.depth(ofJSON: bytes) > limits.nestingDepth }
        return PropertyList.isTooDeep(binary: bytes, limits: limits)
    }

    private static func jsonDecoder() -> JSONDecoder {
        let decoder = JSONDecoder()
        decoder.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        return decoder
    }

    /// As Foundation's own types.
    func object() throws -> Any { try withEnoughStack(parsed) }

    private func parsed() throws -> Any {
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
                date.timestamp(withFraction: date.timeIntervalSince1970.truncatingRemainder(dividingBy: 1) != 0)
            case _ where JSONSerialization.isValidJSONObject([value]): value
            case let number as Double: String(number)
            default: throw AtRestError(.unsupported, "a value is a keyed archive's reference, which is no preference")
            }
        }
        return try withEnoughStack {
            try JSONSerialization.data(
                withJSONObject: plain(parsed()), options: [.fragmentsAllowed, .sortedKeys, .withoutEscapingSlashes])
        }
    }
}

extension StoredPreference {
    /// The app's own type decides how deep this is, so only what could not be read back is refused.
    init(encoding value: some Encodable) throws {
        try self.init(bytes: Self.encode(value))
        guard isTooDeep(for: Limits()) else { return }
        var most = Limits()
        most.nestingDepth = Self.deepestReadable
        guard try onLargeStack({ isTooDeep(for: most) }) else { return }
        throw AtRestError(
            .limitExceeded, "the value is nested more deeply than the limit of \(Self.deepestReadable) levels")
    }

    private static func encode(_ value: some Encodable) throws -> Data {
        // A property list spells nil as this text, so it cannot hold either one faithfully.
        // Its encoder also hashes each string, which takes the square of the length of a run of accents.
        let isLongText = (value as? String)?.utf8.count ?? 0 > 4096
        if !isLongText, let list = try? PropertyListEncoder().encode([value]), list.range(of: Data("$null".utf8)) == nil
        {
            return list
        }
        let json = JSONEncoder()
        json.nonConformingFloatEncodingStrategy = .convertToString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        guard let text = try? json.encode(value) else {
            throw AtRestError(.invalidArgument, "the value cannot be encoded")
        }
        return text
    }

    init(propertyList value: Any, limits: Limits) throws {
        var limits = limits
        limits.nestingDepth = min(limits.nestingDepth, Self.deepestReadable)
        try Nesting.check(object: value, named: "the value", limits: limits)
        guard let list = PropertyList.data(from: [value], format: .binary)
        else { throw AtRestError(.invalidArgument, "the value is not of a property list's types") }
        bytes = list
    }

    /// Kept as it was written, less its spacing, so that no number is rounded.
    init(json: Data, limits: Limits) throws {
        func invalid(_ cause: String) -> AtRestError {
            AtRestError(.invalidArgument, "the value is not valid JSON: \(cause)")
        }
        guard let text = String(data: json, encoding: .utf8) else { throw invalid("it must be saved as UTF-8") }
        try Nesting.check(Nesting.depth(ofJSON: json), of: "the value", limits: limits)
        guard JSONValue.object(parsing: Data(text.utf8), limits: limits) != nil else {
            throw invalid(
                text.allSatisfy(\.isWhitespace)
                    ? "it is empty" : "it must be one value, with text in double quotes, finite numbers and no comments"
            )
        }
        var bytes: [UInt8] = []
        var isInString = false
        var isEscaped = false
        for byte in text.utf8 where isInString || byte > 0x20 {
            // Foundation lets this pass, and other readers would not.
            if !isInString, "]}".utf8.contains(byte), bytes.last == UInt8(ascii: ",") {
                throw invalid("it has a trailing comma")
            }
            if byte == UInt8(ascii: "\""), !isEscaped { isInString.toggle() }
            isEscaped = byte == UInt8(ascii: "\\") && !isEscaped
            bytes.append(byte)
        }
        self.bytes = Data(bytes)
    }
}
