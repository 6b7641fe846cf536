import AtRest
import Foundation

extension Option {
    fileprivate static let create = Option(name: "create", help: "Create the database if it is not there.")
}

extension Command {
    static let databaseSQL = Command(
        name: "sql",
        summary: "Run SQL, and print rows as sqlite3 does.",
        forms: ["DB KEY [--create | --read-only] [--json] [SQL]"],
        details: """
            Without SQL, it is read from standard input, and each statement runs as soon as its line has arrived. The \
            first error stops the rest. With --json, each statement that has result columns prints one line: an array \
            of rows, each an array of values. ATTACH and VACUUM INTO use the same key.
            """,
        examples: [
            "atrest db sql notes.db --key-file db.key --create 'CREATE TABLE note(body)'",
            "atrest db sql notes.db --key-file db.key --json < report.sql",
        ],
        options: Option.databaseKey + [.create, .readOnly, .json],
        operands: [Operand(name: "DB"), Operand(name: "SQL", isRequired: false)]
    ) { arguments in
        try arguments.allowOne(of: [.create], [.readOnly])
        let path = arguments.operands[0]
        let script = arguments.operand(1) == "-" ? nil : arguments.operand(1)
        if script == nil { _ = try arguments.input(at: 1) }
        let createsFile = arguments.has(.create) && !arguments.has(.vault)
        let isNew = try createsFile && Files.status(of: path) == nil
        let file =
            try isNew
            ? DatabaseKeyOptions.current.file(at: path, from: arguments, isNew: true)
            : arguments.database(creatingInVault: arguments.has(.create))
        let connection = try file.connect(creating: createsFile)
        defer {
            // The script's own error, if there is one, says more than these could.
            if connection.isInTransaction { try? connection.execute("ROLLBACK") }
            try? connection.writeFirstPageIfEmpty()
        }
        let printer = try RowPrinter(asJSON: arguments.has(.json))
        func run(_ sql: String) throws {
            try Statement.each(in: sql, on: connection) { statement, _ in try printer.printRows(of: statement) }
        }
        if let script {
            try run(script)
        } else {
            try readScript(run)
        }
        if connection.isInTransaction {
            Console.note("atrest: warning: the SQL left a transaction open, so it was rolled back")
        } else {
            try connection.writeFirstPageIfEmpty()
        }
    }

    /// Hands over whole statements as they arrive, so a script of any size takes little memory.
    private static func readScript(_ run: (String) throws -> Void) throws {
        let input = try ByteInput.handle(.standardInput).open(job: Job()).stream
        let piece = ByteBuffer(count: 1 << 20)
        var pending = Data()
        func text(_ data: Data) throws -> String {
            guard let text = String(data: data, encoding: .utf8) else {
                throw AtRestError(.invalidArgument, "the SQL is not UTF-8 text", hint: "it must be saved as UTF-8")
            }
            return text
        }
        while true {
            let count = try input.read(into: piece)
            if count == 0 { break }
            pending.append(piece.prefix(count))
            // Cutting at a line end never splits a character, or a comment that runs to the end of its line.
            guard let lineEnd = pending.suffix(count).lastIndex(of: 0x0A) else { continue }
            // Looking through a long statement again after each piece would take quadratic time.
            let isLong = pending.count >= piece.count
            if isLong, pending[..<lineEnd].last(where: { $0 > 0x20 }) != UInt8(ascii: ";") { continue }
            let lines = try text(pending[...lineEnd])
            guard Connection.isComplete(lines) else { continue }
            try run(lines)
            pending = Data(Array(pending[(lineEnd + 1)...]))
        }
        try run(text(pending))
    }
}
