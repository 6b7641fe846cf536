import AtRest
import Foundation

extension Option {
    fileprivate static let fieldVault = Option(
        name: "vault", value: .path("DIR"), help: "The vault that has the fields' keys.")
    fileprivate static let idColumn = Option(
        name: "id-column", value: .text("C"), help: "Bind values to this unique column, not to the primary key.")
    fileprivate static let search = Option(
        name: "search", value: .text("exact,prefix"), repeats: true,
        help: "Index these searches. That reveals which rows are equal, or start alike.")
    fileprivate static let verbatim = Option(name: "verbatim", help: "Searches must match byte for byte.")
    fileprivate static let ignore = Option(
        name: "ignore", value: .text("accents,kana,punctuation"), repeats: true,
        help: "Searches also ignore these. Punctuation is the style of quotes and dashes, and invisible marks.")
    fileprivate static let sort = Option(
        name: "sort", help: "Keep ranks, for quick sorting. That reveals the order.")
    fileprivate static let locale = Option(
        name: "locale", value: .text("ID"), help: "With --sort, order text as this language does.")
    fileprivate static let unique = Option(name: "unique", help: "Refuse two rows with the same value.")
    fileprivate static let match = Option(
        name: "match", value: .choice(["exact", "prefix", "word", "contains"]), help: "How to match. By default, exact."
    )
    fileprivate static let orderBy = Option(
        name: "order-by", value: .text("COLUMN"), help: "Sort by this column. NULLs come first.")
    fileprivate static let descending = Option(name: "desc", help: "Reverse the order.")
    fileprivate static let limit = Option(
        name: "limit", value: .text("N"), help: "Print at most this many rows.")
    fileprivate static let skip = Option(
        name: "offset", value: .text("N"), help: "Pass over this many rows first.")
}

extension Command {
    static let fields = Command(
        name: "fields", summary: "Encrypt single columns of an ordinary SQLite file, and still search and sort them.",
        forms: ["COMMAND DB [OPTIONS] --vault DIR"],
        examples: [
            "atrest fields encrypt app.db user name --search exact,prefix --vault notes -i key.txt",
            "atrest fields find app.db user name an --match prefix --vault notes -i key.txt",
        ],
        subcommands: [encryptField, decryptField, putRows, findRows, listRows, rotateFields])

    private static func onFields(
        _ name: String, _ summary: String, form: String = "", details: String = "", example: String,
        options: [Option] = [],
        operands: [String], takesInput: Bool = false, action: @escaping Action
    ) -> Command {
        let words = ["DB"] + operands + [form, "--vault DIR", Option.unlockForm]
        return Command(
            name: name, summary: summary,
            forms: [words.filter { !$0.isEmpty }.joined(separator: " ")],
            details: details,
            examples: ["atrest fields \(name) app.db \(example)\(example.isEmpty ? "" : " ")--vault notes -i key.txt"],
            options: options + [.fieldVault] + Option.unlock,
            operands: (["DB"] + operands).map { Operand(name: $0) } + (takesInput ? [.input] : []),
            action: action)
    }

    private static let encryptField: Command = onFields(
        "encrypt", "Encrypt a column in place.",
        form:
            "[--id-column C] [--search exact,prefix] [--verbatim | --ignore accents,kana,punctuation] [--sort] [--locale ID] [--unique]",
        details:
            "If it is cut short, run it again. On an encrypted column, it adds and drops indexes to match the options.",
        example: "user name --search exact,prefix --sort",
        options: [.idColumn, .search, .verbatim, .ignore, .sort, .locale, .unique],
        operands: ["TABLE", "COLUMN"]
    ) { arguments in
        try arguments.allowOne(of: [.verbatim], [.ignore])
        try arguments.require(.sort, for: .locale)
        let search = try arguments.words(of: .search)
        let ignored = try arguments.words(of: .ignore)
        let table = arguments.operands[1]
        let column = arguments.operands[2]
        let database = try arguments.fieldDatabase()
        let old = try database.read { try $0.spec(ofColumn: column, in: table) }
        var options = old?.options ?? FieldOptions()
        options.isUnique = arguments.has(.unique)
        options.folding =
            arguments.has(.verbatim)
            ? .verbatim
            : .ignoring(
                accents: ignored.contains("accents"), kana: ignored.contains("kana"),
                punctuation: ignored.contains("punctuation"))
        var searches: FieldSearch = []
        if search.contains("exact") { searches.formUnion(.exact) }
        if search.contains("prefix") { searches.formUnion(.prefix) }
        var order: FieldOrder?
        if arguments.has(.sort) { order = arguments[.locale].map(FieldOrder.locale) ?? .standard }
        let name = try old?.name ?? database.read { try $0.freeFieldName(forColumn: column, in: table) }
        let spec = try FieldSpec(name: name, search: searches, order: order, options: options)
        let wasLost = try database.read { try $0.isLost(fieldNamed: spec.name) }
        try database.apply(
            showingProgress: .encrypt(table: table, column: column, idColumn: arguments[.idColumn], spec))
        if wasLost {
            Console.note(
                "atrest: warning: \(quoted(column)) now holds the field \(quoted(spec.name)), whose column was gone")
        }
        if let old, old != spec {
            Console.note(
                "atrest: warning: \(quoted(column)) was already encrypted, and now has these options instead of its old ones"
            )
        }
    }

    private static let decryptField: Command = onFields(
        "decrypt", "Put a column's plaintext back.",
        details: "If it is cut short, run it again. For a column that is gone, it forgets the field that was there.",
        example: "user name",
        operands: ["TABLE", "COLUMN"]
    ) { arguments in
        let table = arguments.operands[1]
        let column = arguments.operands[2]
        let database = try arguments.fieldDatabase()
        if let lost = try database.read({ try $0.lostFieldName(lastIn: column, of: table) }) {
            return try database.apply(showingProgress: .decrypt(fieldName: lost))
        }
        guard let spec = try database.read({ try $0.spec(ofColumn: column, in: table) }) else {
            // Not an error, since a kill can come just after the last commit.
            _ = try database.read { try $0.list(in: table, limit: 0) }
            return Console.note("atrest: warning: \(quoted(column)) is not encrypted")
        }
        try database.apply(showingProgress: .decrypt(fieldName: spec.name))
    }

    private static let putRows: Command = onFields(
        "put", "Insert or update rows: one JSON object a line, and all of them or none.", form: "[IN]",
        details: #"Columns that an object leaves out keep their values. A blob is {"hex": "…"}."#,
        example: "user users.jsonl", operands: ["TABLE"], takesInput: true
    ) { arguments in
        let input = try arguments.input(at: 2)
        let table = arguments.operands[1]
        try arguments.fieldDatabase().write { transaction in
            _ = try transaction.list(in: table, limit: 0)
            try JSONLines.forEachRow(in: input) { try transaction.put($0, in: table) }
        }
    }

    private static let findRows: Command = onFields(
        "find", "Print the rows whose encrypted column matches.", form: "[--match exact|prefix|word|contains] [--json]",
        example: "user name an --match prefix", options: [.match, .json], operands: ["TABLE", "COLUMN", "VALUE"]
    ) { arguments in
        let matches: [String: FieldMatch] = ["prefix": .prefix, "word": .word, "contains": .contains]
        let match = arguments[.match].flatMap { matches[$0] } ?? .exact
        let table = arguments.operands[1]
        let column = arguments.operands[2]
        let value = arguments.operands[3]
        let rows = try arguments.fieldDatabase().read { try $0.find(in: table, where: column, match, value) }
        let printer = try RowPrinter(asJSON: arguments.has(.json))
        for row in rows { try printer.print(row) }
        try printer.finish()
    }

    private static let listRows: Command = onFields(
        "list", "Print a table's rows, decrypted.",
        form: "[--order-by COLUMN] [--desc] [--limit N] [--offset N] [--json]",
        example: "user --order-by name --limit 20", options: [.orderBy, .descending, .limit, .skip, .json],
        operands: ["TABLE"]
    ) { arguments in
        let limit = try arguments.number(.limit).map(Int.init(clamping:))
        let offset = Int(clamping: try arguments.number(.skip) ?? 0)
        let printer = try RowPrinter(asJSON: arguments.has(.json))
        try arguments.fieldDatabase().read {
            try $0.forEachRow(
                in: arguments.operands[1], orderBy: arguments[.orderBy], descending: arguments.has(.descending),
                limit: limit, offset: offset, printer.print)
        }
        try printer.finish()
    }

    private static let rotateFields: Command = onFields(
        "rotate", "Bring every field under the vault's current key.",
        details: "Run it after `atrest vault rotate`. Searches work before and after.",
        example: "", operands: []
    ) { try $0.fieldDatabase().apply(showingProgress: .rotate) }
}

extension Arguments {
    fileprivate func fieldDatabase() throws -> FieldDatabase {
        guard let folder = self[.fieldVault] else { throw misuse("--vault is missing") }
        var options = DatabaseOptions()
        // Another command's VACUUM or rank building should be waited for.
        options.busyTimeout = .seconds(60)
        return try FieldDatabase(atPath: operands[0], keys: vault(at: folder).fieldKeys, options: options)
    }

    /// The words between commas, each of which the option's label must have.
    fileprivate func words(of option: Option) throws -> Set<String> {
        let known = option.value?.label.components(separatedBy: ",") ?? []
        let words = values(of: option).flatMap { $0.components(separatedBy: ",") }.map {
            $0.trimmingCharacters(in: .whitespaces).lowercased()
        }
        guard let unknown = words.first(where: { !known.contains($0) }) else { return Set(words) }
        throw misuse(
            "\(option.spelling) takes \(known.dropLast().joined(separator: ", ")) and \(known.last ?? ""), not \(quoted(unknown))"
        )
    }
}

extension FieldDatabase {
    fileprivate func apply(showingProgress action: FieldMigrationStep.Action) throws {
        try ProgressBar.showing(countingRows: true) { try apply(FieldMigrationStep(action), progress: $0) }
    }
}
