import AtRestCore
import AtRestDatabase
import Foundation

/// Turns a Swift value into a `Plain` and back. It is chosen once, so that no value pays for a cast.
///
/// Unchecked: the closures capture nothing but types.
struct ValueCodec<Value>: @unchecked Sendable {
    /// Lends nil for a value that is nil.
    let lend: (Value, (Plain?) throws -> Void) throws -> Void
    /// Returns nil for a value of another type.
    let make: (Plain?) -> Value?
}

extension ValueCodec where Value: Codable {
    static func chosen() -> ValueCodec {
        if let native = (Value.self as? any NativeValue.Type)?.codec as? ValueCodec { return native }
        return ValueCodec(
            lend: { value, body in try json(of: value).withBuffer { try body(Plain(kind: .text, bytes: $0)) } },
            make: { plain in
                guard let plain else { return nil }
                return try? JSONDecoder().decode(Value.self, from: Data(plain.bytes))
            })
    }

    private static func json(of value: Value) throws -> Data {
        let encoder = JSONEncoder()
        // So that equal values are equal text, which an exact search compares.
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        do {
            return try encoder.encode(value)
        } catch is EncodingError {
            // That error holds the value.
            throw AtRestError(
                .invalidArgument, "a \(Value.self) could not be written as JSON, which has no infinity or NaN")
        } catch {
            throw AtRestError(.invalidArgument, "a \(Value.self) refused to be encoded", underlyingError: error)
        }
    }
}

extension ValueCodec {
    fileprivate static func converting(
        _ store: @escaping (Value) -> SQLValue, _ load: @escaping (SQLValue) -> Value?
    ) -> ValueCodec {
        ValueCodec(
            lend: { value, body in try Plain.lending(store(value), to: body) },
            make: { plain in
                guard let plain else { return nil }
                return load(plain.sqlValue)
            })
    }
}

/// A type that is not stored as JSON.
private protocol NativeValue {
    /// A `ValueCodec<Self>`.
    static var codec: Any { get }
}

extension NativeValue where Self: SQLValueConvertible & Sendable {
    fileprivate static var convertingCodec: Any { ValueCodec<Self>.converting({ $0.sqlValue }, { Self(sqlValue: $0) }) }
}

extension NativeValue where Self: FixedWidthInteger & Sendable {
    fileprivate static var codec: Any {
        ValueCodec<Self>.converting(
            { number in
                if let small = Int64(exactly: number) { return .integer(small) }
                // Text sorts after all numbers, and with its zeros in order.
                return .text(String(("0" + String(number)).suffix(20)))
            },
            { stored in
                if let integer = Int64(sqlValue: stored), let number = Self(exactly: integer) { return number }
                guard let text = String(sqlValue: stored) else { return nil }
                return Self(text)
            })
    }
}

extension Int: NativeValue {}
extension Int8: NativeValue {}
extension Int16: NativeValue {}
extension Int32: NativeValue {}
extension Int64: NativeValue {}
extension UInt: NativeValue {}
extension UInt8: NativeValue {}
extension UInt16: NativeValue {}
extension UInt32: NativeValue {}
extension UInt64: NativeValue {}

extension Double: NativeValue { fileprivate static var codec: Any { convertingCodec } }
extension Bool: NativeValue { fileprivate static var codec: Any { convertingCodec } }
extension Data: NativeValue { fileprivate static var codec: Any { convertingCodec } }
extension UUID: NativeValue { fileprivate static var codec: Any { convertingCodec } }

extension Float: NativeValue {
    fileprivate static var codec: Any {
        ValueCodec<Float>.converting({ .real(Double($0)) }, { Double(sqlValue: $0).map(Float.init) })
    }
}

extension Decimal: NativeValue {
    /// One with more digits than a double has is kept as text.
    fileprivate static var codec: Any {
        ValueCodec<Decimal>.converting(
            { number in
                if let double = Double("\(number)"), Decimal(string: "\(double)") == number { return .real(double) }
                return .text("\(number)")
            },
            { stored in
                let text =
                    String(sqlValue: stored) ?? Int64(sqlValue: stored)?.description
                    ?? Double(sqlValue: stored)?.description
                guard let text else { return nil }
                return text == "NaN" ? .nan : Decimal(string: text)
            })
    }
}

extension URL: NativeValue {
    fileprivate static var codec: Any {
        ValueCodec<URL>.converting({ .text($0.absoluteString) }, { String(sqlValue: $0).flatMap(URL.init(string:)) })
    }
}

extension String: NativeValue {
    fileprivate static var codec: Any {
        ValueCodec<String>(
            lend: { text, body in try text.withBuffer { try body(Plain(kind: .text, bytes: $0)) } },
            make: { plain in
                guard let plain, plain.kind == .text else { return nil }
                return String(decoding: plain.bytes)
            })
    }
}

extension Date: NativeValue {
    fileprivate static var codec: Any {
        ValueCodec<Date>(
            lend: { date, body in try Plain.lending(.date, date.timeIntervalSinceReferenceDate.bitPattern, to: body) },
            make: { plain in
                guard let plain else { return nil }
                return plain.kind == .date ? plain.date : Date(sqlValue: plain.sqlValue)
            })
    }
}

extension Optional: NativeValue where Wrapped: Codable {
    fileprivate static var codec: Any {
        let wrapped = ValueCodec<Wrapped>.chosen()
        return ValueCodec<Wrapped?>(
            lend: { value, body in
                guard let value else { return try body(nil) }
                try wrapped.lend(value, body)
            },
            make: { plain in
                // The outer optional says whether it could be read, and the inner one is the value.
                guard let plain else { return .some(nil) }
                guard let value = wrapped.make(plain) else { return .none }
                return .some(value)
            })
    }
}
