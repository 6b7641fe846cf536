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
        if let text = object as? String {
            self = .text(ByteBuffer(text))
        } else if let members = object as? [String: Any] {
            self = .record(
                members.map { Member(name: $0, value: Value($1)) }.sorted {
                    $0.name.utf8.lexicographicallyPrecedes($1.name.utf8)
                })
        } else if let elements = object as? [Any] {
            self = .list(elements.map { Value($0) })
        } else if let data = object as? Data {
            self = .data(ByteBuffer(copying: data))
        } else {
            self = (object as? Int).map { .integer(Int64($0)) } ?? .other
        }
    }
}
