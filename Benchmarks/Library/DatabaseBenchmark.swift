import AtRest
import AtRestCSQLite
import Foundation

/// Runs the same C calls on the system's SQLite, with our VFS or without it.
enum DatabaseBenchmark {
    /// The script's first line is set-up. Prints the seconds that its second line took, the last value it gave, and how
    /// many pages were read.
    static func run(format: String, path: String, script: String) throws {
        var file: DatabaseFile?
        if format != "plain" {
            let options = DatabaseOptions(format: format == "native" ? .native : .sqlCipher())
            file = try DatabaseFile(atPath: path, key: .raw(SecretBytes(Data(count: 32))), options: options)
            try file?.openOrCreate().close()
        }
        var connection: OpaquePointer?
        defer { sqlite3_close(connection) }
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI
        sqlite3_open_v2(try file?.uri() ?? path, &connection, flags, nil)
        try file?.prepare(connection)

        var answer: Int64 = 0
        func execute(_ line: Substring) throws {
            for sql in line.split(separator: ";") {
                var statement: OpaquePointer?
                sqlite3_prepare_v2(connection, String(sql), -1, &statement, nil)
                while sqlite3_step(statement) == SQLITE_ROW { answer = sqlite3_column_int64(statement, 0) }
                guard statement != nil, sqlite3_finalize(statement) == SQLITE_OK else {
                    throw AtRestError(.io, String(cString: sqlite3_errmsg(connection)))
                }
            }
        }
        let lines = script.split(separator: "\n")
        try execute(lines[0])
        let time = try seconds { try execute(lines[1]) }
        var misses: Int32 = 0
        var highest: Int32 = 0
        sqlite3_db_status(connection, SQLITE_DBSTATUS_CACHE_MISS, &misses, &highest, 0)
        print(time, answer, misses)
    }
}
