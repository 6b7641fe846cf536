internal import AtRestCSQLite
import AtRestCore
import Foundation

/// A prepared statement.
package final class Statement {
    package enum Storage { case null, integer, real, text, blob }
    /// Tells SQLite to copy what is bound.
    private static var transient: sqlite3_destructor_type { unsafeBitCast(-1, to: sqlite3_destructor_type.self) }

    private let handle: OpaquePointer
    private unowned let connection: Connection
    /// `ATTACH` and `VACUUM INTO` open files, which then get the connection's key.
    private let opensFiles: Bool
    /// Whether it may change what `ConnectionSettings` keeps.
    let changesSettings: Bool

    private init(_ handle: OpaquePointer, on connection: Connection) {
        self.handle = handle
        self.connection = connection
        let text = SQLText(of: handle)
        opensFiles = text?.starts(with: "attach") == true || text?.starts(with: "vacuum") == true
        changesSettings = ["pragma", "attach", "detach"].contains { text?.starts(with: $0) == true }
    }

    deinit { sqlite3_finalize(handle) }

    /// Prepares each statement of `sql` in turn, once the one before it has run, and says whether more text follows.
    package static func each(
        in sql: String, on connection: Connection, _ body: (Statement, _ isLast: Bool) throws -> Void
    ) throws {
        // SQLite would stop there, and quietly skip the rest.
        guard !sql.utf8.contains(0) else { throw AtRestError(.invalidArgument, "the SQL has a NUL character") }
        try sql.withCString { start in
            var rest: UnsafePointer<CChar>? = start
            while let text = rest, text.pointee != 0 {
                var handle: OpaquePointer?
                guard sqlite3_prepare_v2(connection.handle, text, -1, &handle, &rest) == SQLITE_OK else {
                    throw connection.failure()
                }
                // Comments and spaces give no statement.
                guard let handle else { continue }
                try body(Statement(handle, on: connection), rest.map { $0[strspn($0, " \t\r\n;")] == 0 } ?? true)
            }
        }
    }

    var text: SQLText? { SQLText(of: handle) }
    package var columnCount: Int { Int(sqlite3_column_count(handle)) }
    var isReadOnly: Bool { sqlite3_stmt_readonly(handle) != 0 }
    var parameterCount: Int { Int(sqlite3_bind_parameter_count(handle)) }

    var columnNames: [String] {
        (0..<sqlite3_column_count(handle)).map { sqlite3_column_name(handle, $0).map(String.init(cString:)) ?? "" }
    }

    package func bind(_ arguments: ArraySlice<(any SQLValueConvertible)?>) throws {
        guard arguments.count == parameterCount else {
            throw AtRestError(
                .invalidArgument, "the SQL takes \(parameterCount) arguments, and \(arguments.count) were given")
        }
        for (index, argument) in arguments.enumerated()
        where bind(argument?.sqlValue ?? .null, at: Int32(index + 1)) != SQLITE_OK {
            throw connection.failure()
        }
    }

    /// Returns whether there is a row.
    package func step() throws -> Bool {
        guard opensFiles else { return try advance() }
        try refuseAttachKey()
        let count = try connection.databases().count
        let hasRow = try KeyContext.$inherited.withValue(connection.keys, operation: advance)
        try connection.prepareDatabases(attachedAfter: count)
        return hasRow
    }

    private func advance() throws -> Bool {
        let code = sqlite3_step(handle)
        if code == SQLITE_ROW { return true }
        guard code == SQLITE_DONE else { throw connection.failure() }
        try connection.settleNewAttachments()
        return false
    }

    /// Also drops the bound values, which may be secrets.
    package func reset() {
        sqlite3_reset(handle)
        sqlite3_clear_bindings(handle)
    }

    package func value(at column: Int) -> SQLValue {
        switch sqlite3_column_type(handle, Int32(column)) {
        case SQLITE_INTEGER: .integer(sqlite3_column_int64(handle, Int32(column)))
        case SQLITE_FLOAT: .real(sqlite3_column_double(handle, Int32(column)))
        case SQLITE_TEXT: .text(String(decoding: bytes(at: column).memory, as: UTF8.self))
        case SQLITE_BLOB: .blob(Data(bytes(at: column)))
        default: .null
        }
    }

    package func storage(at column: Int) -> Storage {
        switch sqlite3_column_type(handle, Int32(column)) {
        case SQLITE_INTEGER: .integer
        case SQLITE_FLOAT: .real
        case SQLITE_TEXT: .text
        case SQLITE_BLOB: .blob
        default: .null
        }
    }

    package func integer(at column: Int) -> Int64 { sqlite3_column_int64(handle, Int32(column)) }
    package func real(at column: Int) -> Double { sqlite3_column_double(handle, Int32(column)) }

    /// Parameters count from 1.
    package func bind(_ value: SQLValue, to parameter: Int) throws {
        guard bind(value, at: Int32(parameter)) == SQLITE_OK else { throw connection.failure() }
    }

    /// Text is bound as it is, even if it is not UTF-8.
    package func bind(_ bytes: ByteBuffer, asText: Bool, to parameter: Int) throws {
        guard !bytes.isEmpty else { return try bind(asText ? .text("") : .blob(Data()), to: parameter) }
        let index = Int32(parameter)
        let count = UInt64(bytes.count)
        let code = bytes.withPointer { start in
            asText
                ? sqlite3_bind_text64(
                    handle, index, UnsafeRawPointer(start)?.assumingMemoryBound(to: CChar.self), count, Self.transient,
                    UInt8(SQLITE_UTF8))
                : sqlite3_bind_blob64(handle, index, start, count, Self.transient)
        }
        guard code == SQLITE_OK else { throw connection.failure() }
    }

    /// A blob's bytes, or anything else as SQLite writes it in UTF-8. Valid until the next step.
    package func bytes(at column: Int) -> ByteBuffer {
        let index = Int32(column)
        let isBlob = sqlite3_column_type(handle, index) == SQLITE_BLOB
        let start = isBlob ? sqlite3_column_blob(handle, index) : UnsafeRawPointer(sqlite3_column_text(handle, index))
        let count = start == nil ? 0 : Int(sqlite3_column_bytes(handle, index))
        return ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(start: .init(mutating: start), count: count))
    }

    func hasSameRow(as other: Statement) -> Bool {
        (0..<columnCount).allSatisfy { column in
            let type = sqlite3_column_type(handle, Int32(column))
            guard type == sqlite3_column_type(other.handle, Int32(column)) else { return false }
            guard type == SQLITE_TEXT || type == SQLITE_BLOB else {
                return value(at: column) == other.value(at: column)
            }
            return bytes(at: column).hasSameBytes(as: other.bytes(at: column))
        }
    }

    /// Plain SQLite parses SQLCipher's clause and ignores it, so the file would quietly get another key than the one named.
    private func refuseAttachKey() throws {
        let pattern = #"(?is)^attach\b.*\bas\s+\S+\s+key\b"#
        guard text?.string.range(of: pattern, options: .regularExpression) != nil else { return }
        throw AtRestError(
            .invalidArgument, "ATTACH takes no KEY here",
            hint: "a bare path gets this database's key, and a DatabaseFile's URI gets its own")
    }

    private func bind(_ value: SQLValue, at index: Int32) -> Int32 {
        switch value {
        case .null: sqlite3_bind_null(handle, index)
        case .integer(let number): sqlite3_bind_int64(handle, index, number)
        case .real(let number): sqlite3_bind_double(handle, index, number)
        case .text(let text):
            sqlite3_bind_text64(handle, index, text, UInt64(text.utf8.count), Self.transient, UInt8(SQLITE_UTF8))
        // An empty one has no address, which would bind NULL.
        case .blob(let data) where data.isEmpty: sqlite3_bind_zeroblob(handle, index, 0)
        case .blob(let data):
            data.withUnsafeBytes {
                sqlite3_bind_blob64(handle, index, $0.baseAddress, UInt64($0.count), Self.transient)
            }
        }
    }
}
