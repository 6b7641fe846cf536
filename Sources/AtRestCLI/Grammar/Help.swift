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
        var paragraphs: [String] = []
        for section in sections where !section.lines.isEmpty {
            var lines = section.lines
            if let title = section.title { lines.insert(title, at: 0) }
            paragraphs.append(lines.joined(separator: "\n"))
        }
        return paragraphs.joined(separator: "\n\n")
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
        var lines: [String] = []
        for word in text.split(separator: " ") {
            if let last = lines.last, last.count + 1 + word.count <= width {
                lines[lines.count - 1] += " " + word
            } else {
                lines.append(String(word))
            }
        }
        return lines
    }
}
