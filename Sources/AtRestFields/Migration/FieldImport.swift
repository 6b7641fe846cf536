import AtRestCore
import Foundation

/// How to read a column or attribute that an app has encrypted in some way of its own, so that it can become a field.
public struct FieldImport<Value>: Sendable {
    package let decode: @Sendable (Data) throws -> Value

    /// Reads values with `decode`, which gets the stored bytes, or the UTF-8 of stored text. What it returns takes their
    /// place for good, so it must throw when it is not sure.
    public init(_ decode: @escaping @Sendable (Data) throws -> Value) {
        self.decode = decode
    }
}

/// An import without its type, for the SQLite adapter.
package struct ColumnImport: Sendable {
    /// The app's own hash and order columns.
    let clearedColumns: [String]
    /// The result owns its bytes.
    let decode: @Sendable (ByteBuffer) throws -> Plain

    init<Value>(_ source: FieldImport<Value>, codec: ValueCodec<Value>, clearing columns: [String]) {
        clearedColumns = columns
        decode = { stored in
            var owned: Plain?
            try codec.lend(source.decode(Data(stored))) { lent in
                guard let lent else { return }
                let copy = ByteBuffer(count: lent.bytes.count)
                copy.fill(from: lent.bytes)
                owned = Plain(kind: lent.kind, bytes: copy)
            }
            guard let owned else {
                throw AtRestError(.invalidArgument, "an old value that is not NULL was decoded as nil")
            }
            return owned
        }
    }
}

/// Those of one open database, by field. They come from code, so the ledger cannot hold them.
typealias ColumnImports = Locked<[String: ColumnImport]>
