/// A command as data. Parsing, help, completions and the man page all come from it.
struct Command: Sendable {
    typealias Action = @Sendable (Arguments) throws -> Void

    let name: String
    let summary: String
    /// Each way to call it, without the command's own name.
    var forms: [String] = []
    var details: String = ""
    var examples: [String] = []
    var options: [Option] = []
    var operands: [Operand] = []
    var subcommands: [Command] = []
    /// Nil for a command that only groups others.
    var action: Action?

    var allOptions: [Option] { options + [.help] }

    /// This command and all below it, each with the words that call it.
    func tree(under parents: [String] = []) -> [(path: [String], command: Command)] {
        [(parents + [name], self)] + subcommands.flatMap { $0.tree(under: parents + [name]) }
    }
}

struct Option: Hashable, Sendable {
    enum Value: Hashable {
        case text(String)
        /// A file that is written.
        case path(String)
        /// A file of keys or a passphrase, which is read. `-` is standard input.
        case keyFile(String)
        case choice([String])

        var label: String {
            switch self {
            case .text(let label), .path(let label), .keyFile(let label): label
            case .choice(let words): words.joined(separator: "|")
            }
        }

        var isPath: Bool {
            switch self {
            case .path, .keyFile: true
            case .text, .choice: false
            }
        }
    }

    let name: String
    var letter: Character?
    /// Nil for a flag.
    var value: Value?
    var repeats: Bool = false
    let help: String

    static let help = Option(name: "help", letter: "h", help: "Show this help.")
    static let version = Option(name: "version", help: "Show the versions of atrest and its system libraries.")

    /// As users usually type it.
    var spelling: String { letter.map { "-\($0)" } ?? "--\(name)" }
    var spellings: [String] { (letter.map { ["-\($0)"] } ?? []) + ["--\(name)"] }
    /// A long list of choices would squeeze the help beside it.
    var synopsis: String {
        let names = spellings.joined(separator: ", ")
        guard let label = value?.label else { return names }
        return names + " " + (label.count > 60 ? name.uppercased() : label)
    }
}

struct Operand: Sendable {
    let name: String
    var isRequired: Bool = true
    var repeats: Bool = false
}
