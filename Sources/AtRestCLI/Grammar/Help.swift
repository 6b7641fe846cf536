import Foundation

enum Help {
    private static let width: Int = 100

    static func text(for command: Command, path: String) -> String {
        let sections: [(title: String?, lines: [String])] = [
            (nil, wrap(command.summary, to: width)),
            ("Usage:", command.forms.map { "  \(path) \($0)" }),
            (nil, command.details.split(separator: "\n").flatMap { wrap(String($0), to: width) }),
            ("Commands:", table(command.subcommands.map { ($0.name, $0.summary) })),
            ("Options:", table(command.allOptions.map { ($0.synopsis, $0.help) })),
            (command.examples.count == 1 ? "Example:" : "Examples:", command.examples.map { "  " + $0 }),
        ]
        return sections.filter { !$0.lines.isEmpty }
            .map { (($0.title.map { [$0] } ?? []) + $0.lines).joined(separator: "\n") }
            .joined(separator: "\n\n")
    }

    private static func table(_ rows: [(term: String, meaning: String)]) -> [String] {
        let column = (rows.map(\.term.count).max() ?? 0) + 4
        return rows.flatMap { row in
            wrap(row.meaning, to: width - column).enumerated().map { index, line in
                (index == 0 ? "  " + row.term : "").padding(toLength: column, withPad: " ", startingAt: 0) + line
            }
        }
    }

    private static func wrap(_ text: String, to width: Int) -> [String] {
        text.split(separator: " ").reduce(into: []) { lines, word in
            if let last = lines.last, last.count + 1 + word.count <= width {
                lines[lines.count - 1] += " " + word
            } else {
                lines.append(String(word))
            }
        }
    }
}
