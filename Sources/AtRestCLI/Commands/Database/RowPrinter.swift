import AtRest
import Foundation

/// Prints results as they come, in sqlite3's list form or as JSON.
final class RowPrinter {
    private let asJSON: Bool
    private let isTerminal: Bool = Terminal.shows(nil)
    private let output: any ByteSink
    private let encoder = JSONEncoder()
    private var pending = Data()
    private var rowCount: Int = 0

    init(asJSON: Bool) throws {
        self.asJSON = asJSON
        output = try ByteOutput.handle(.standardOutput).open(job: Job())
        encoder.outputFormatting = .withoutEscapingSlashes
    }

    func printRows(of statement: Statement) throws {
        var count = 0
        // Only whole rows are pending, and those in front of an error are good.
        defer { if !asJSON { try? flush() } }
        while try statement.step() {
            // Some pragmas step through rows that have no columns.
            guard statement.columnCount > 0 else { continue }
            if asJSON { append(count == 0 ? "[[" : ",[") }
            for column in 0..<statement.columnCount {
                if column > 0 { append(asJSON ? "," : "|") }
                if asJSON {
                    try appendJSON(statement.value(at: column))
                } else {
                    appendText(statement, column)
                }
            }
            append(asJSON ? "]" : "\n")
            count += 1
            if pending.count > 64 << 10 { try flush() }
        }
        if asJSON, statement.columnCount > 0 { append(count == 0 ? "[]\n" : "]\n") }
        try flush()
    }

    /// For rows that come one by one: JSON is then one array of objects, which `finish` closes.
    func print(_ row: SQLRow) throws {
        if asJSON { append(rowCount == 0 ? "[{" : ",{") }
        for (index, value) in row.values.enumerated() {
            if index > 0 { append(asJSON ? "," : "|") }
            if asJSON {
                try appendJSON(.text(row.columns[index]))
                append(":")
                try appendJSON(value)
            } else {
                appendText(value)
            }
        }
        append(asJSON ? "}" : "\n")
        rowCount += 1
        if pending.count > 64 << 10 { try flush() }
    }

    func finish() throws {
        if asJSON { append(rowCount == 0 ? "[]\n" : "]\n") }
        try flush()
    }

    private func appendText(_ value: SQLValue) {
        switch value {
        case .null: break
        case .integer(let number): append(String(number))
        case .real(let number): append(String(number))
        case .text(let text): append(isTerminal ? text.escapingControlsExceptLineEnds : text)
        case .blob(let data) where isTerminal: append("x'\(data.hexDigits)'")
        case .blob(let data): pending += data
        }
    }

    private func appendText(_ statement: Statement, _ column: Int) {
        if !isTerminal {
            pending.append(statement.bytes(at: column))
        } else if statement.storage(at: column) == .blob {
            appendText(statement.value(at: column))
        } else {
            appendText(.text(String(decoding: statement.bytes(at: column))))
        }
    }

    private func appendJSON(_ value: SQLValue) throws {
        switch value {
        case .null: append("null")
        case .integer(let number): append(String(number))
        case .real(let number) where number.isFinite: append(String(number))
        // JSON has no infinity. This is how SQLite writes it, and parsers read it back as one.
        case .real(let number): append(number < 0 ? "-9e999" : "9e999")
        case .text(let text): append(String(decoding: try encoder.encode(text), as: UTF8.self).escapingControlsInJSON)
        case .blob(let data): append("{\"hex\":\"\(data.hexDigits)\"}")
        }
    }

    private func append(_ text: String) { pending.append(contentsOf: text.utf8) }

    private func flush() throws {
        defer { pending.removeAll(keepingCapacity: true) }
        try pending.withBuffer(output.write)
    }
}
