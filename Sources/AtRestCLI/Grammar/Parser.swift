import AtRest

struct Parser {
    enum Request {
        case help(Command, path: String)
        case version
        case run(Command.Action, Arguments)
    }

    private let command: Command
    private var words: ArraySlice<String>
    private var arguments: Arguments

    static func parse(_ words: [String], under root: Command) throws -> Request {
        // `atrest help encrypt` is `atrest encrypt --help`.
        let words = words.first == "help" ? words.dropFirst() + ["--help"] : words[...]
        var parser = Parser(command: root, words: words, arguments: Arguments(path: root.name))
        return try parser.parse()
    }

    private mutating func parse() throws -> Request {
        while let word = words.popFirst() {
            if word == "--" {
                arguments.operands += words
                words = []
            } else if word.hasPrefix("--") {
                try takeLongOption(word)
            } else if word.hasPrefix("-"), word != "-" {
                try takeLetters(word)
            } else if command.subcommands.isEmpty {
                arguments.operands.append(word)
            } else {
                return try descend(to: word)
            }
            if arguments.has(.version) { return .version }
            if arguments.has(.help), command.subcommands.isEmpty { break }
        }
        if arguments.has(.help) { return .help(command, path: arguments.path) }
        guard let action = command.action else {
            throw arguments.misuse("a command is missing: \(command.subcommands.map(\.name).joined(separator: ", "))")
        }
        try checkOperands()
        return .run(action, arguments)
    }

    private func descend(to name: String) throws -> Request {
        guard let child = command.subcommands.first(where: { $0.name == name }) else {
            throw unknown("command", name, among: command.subcommands.map(\.name))
        }
        var parser = Parser(
            command: child, words: (arguments.has(.help) ? ["--help"] : []) + words,
            arguments: Arguments(path: arguments.path + " " + name))
        return try parser.parse()
    }

    private mutating func takeLongOption(_ word: String) throws {
        // By scalar, because a value may start with a mark that would join the equals sign.
        let parts = word.unicodeScalars.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
        let name = String(parts[0])
        guard let option = command.allOptions.first(where: { "--" + $0.name == name }) else {
            throw unknown("option", name, among: command.allOptions.map { "--" + $0.name })
        }
        try record(option, as: name, attached: parts.count > 1 ? String(parts[1]) : nil)
    }

    private mutating func takeLetters(_ word: String) throws {
        // Otherwise `-output` would quietly mean `-o utput`.
        let asLong = "-" + word.prefix { $0 != "=" }
        if command.allOptions.contains(where: { "--" + $0.name == asLong }) {
            throw unknown("option", String(asLong.dropFirst()), among: [asLong])
        }
        var letters = word.dropFirst()
        while let letter = letters.popFirst() {
            guard let option = command.allOptions.first(where: { $0.letter == letter }) else {
                throw unknown("option", "-\(letter)", among: command.allOptions.flatMap(\.spellings))
            }
            guard option.value == nil else {
                let attached = letters.isEmpty ? nil : String(letters.first == "=" ? letters.dropFirst() : letters)
                return try record(option, as: "-\(letter)", attached: attached)
            }
            try record(option, as: "-\(letter)", attached: nil)
        }
    }

    private mutating func record(_ option: Option, as name: String, attached: String?) throws {
        guard let kind = option.value else {
            // The value is not repeated: after --passphrase it would be a secret.
            guard attached == nil else { throw arguments.misuse("\(name) takes no value") }
            arguments.options.append((option, ""))
            return
        }
        let nextIsOption = kind.isPath && command.allOptions.contains { $0.spellings.contains(words.first ?? "") }
        guard var value = attached ?? (nextIsOption ? nil : words.popFirst()), !(kind.isPath && value.isEmpty) else {
            throw arguments.misuse("\(name) needs a value: \(kind.label)")
        }
        guard option.repeats || !arguments.has(option) else { throw arguments.misuse("\(name) is given twice") }
        if case .choice(let choices) = kind {
            value = value.lowercased()
            guard choices.contains(value) else {
                throw arguments.misuse("\(name) takes \(choices.joined(separator: ", ")), not \(quoted(value))")
            }
        }
        arguments.options.append((option, value))
    }

    private func checkOperands() throws {
        let given = arguments.operands.count
        if let missing = command.operands.dropFirst(given).first, missing.isRequired {
            throw arguments.misuse("\(missing.name) is missing")
        }
        guard given > command.operands.count, command.operands.last?.repeats != true else { return }
        let takesOutput = command.options.contains { $0.letter == "o" }
        throw arguments.misuse(
            "there are \(given) operands, and `\(arguments.path)` takes at most \(command.operands.count)",
            hint: takesOutput ? "an output is named with -o" : nil)
    }

    private func unknown(_ kind: String, _ word: String, among known: [String]) -> AtRestError {
        arguments.misuse(
            "unknown \(kind) \(quoted(word))",
            hint: Spelling.nearest(to: word, among: known).map { "did you mean \($0)?" })
    }
}
