import Foundation

/// What every structured format comes down to.
enum Value {
    struct Member {
        let name: String
        let value: Value
    }

    /// In UTF-8.
    case text(ByteBuffer)
    case data(ByteBuffer)
    case integer(Int64)
    case list([Value])
    case record([Member])
    /// A flag, a date, a fraction or nothing, which is never a secret.
    case other

    var bytes: ByteBuffer? {
        switch self {
        case .text(let bytes), .data(let bytes): bytes
        default: nil
        }
    }

    /// From what Foundation has parsed.
    init(_ object: Any) {
        // A cast that fails is very slow, so the types that are known spare the others.
        let kind = type(of: object)
        let isScalar =
            kind == Bool.self || kind == Date.self || kind == Double.self || kind == Int.self || kind == NSNumber.self
        if !isScalar, kind != [String: Any].self, kind != [Any].self, let text = object as? String {
            self = .text(ByteBuffer(text))
        } else if !isScalar, kind != [Any].self, let members = object as? [String: Any] {
            self = .record(members.map { Member(name: $0, value: Value($1)) }.sorted { $0.name < $1.name })
        } else if !isScalar, let elements = object as? [Any] {
            self = .list(elements.map(Value.init))
        } else if !isScalar, let data = object as? Data {
            self = .data(ByteBuffer(copying: data))
        } else if kind != Bool.self, let number = object as? Int {
            self = .integer(Int64(number))
        } else {
            self = .other
        }
    }
}

extension Value: Decodable {
    private struct Name: CodingKey {
        let stringValue: String
        var intValue: Int? { nil }

        init(stringValue: String) { self.stringValue = stringValue }
        init?(intValue: Int) { nil }
    }

    init(from decoder: any Decoder) throws {
        let single = try decoder.singleValueContainer()
        if let text = try? single.decode(String.self) {
            self = .text(ByteBuffer(text))
        } else if let members = try? decoder.container(keyedBy: Name.self) {
            let names = members.allKeys.sorted { $0.stringValue < $1.stringValue }
            self = .record(
                try names.map { Member(name: $0.stringValue, value: try members.decode(Value.self, forKey: $0)) })
        } else if let number = try? single.decode(Double.self) {
            if number == number.rounded(), let integer = try? single.decode(Int64.self) {
                self = .integer(integer)
            } else {
                self = .other
            }
        } else if var list = try? decoder.unkeyedContainer() {
            var elements: [Value] = []
            for _ in 0..<(list.count ?? 0) { elements.append(try list.decode(Value.self)) }
            self = .list(elements)
        } else {
            // This throws for text that is malformed, and the file is then searched as it is.
            _ = try single.decode(Bool?.self)
            self = .other
        }
    }
}
