import AtRest
import Foundation

enum ManPage {
    static func text(for root: Command) -> String {
        var lines = [
            ".TH ATREST 1 \"\" \"atrest \(AtRestRelease.version)\"", ".SH NAME", "atrest \\- " + roff(root.summary),
        ]
        for (path, command) in root.tree() {
            let name = path.joined(separator: " ")
            lines += path.count == 1 ? [".SH DESCRIPTION"] : [".SH \(name.uppercased())", roff(command.summary)]
            lines += verbatim(command.forms.map { "\(name) \($0)" })
            lines += command.details.split(separator: "\n").flatMap { [".PP", roff(String($0))] }
            lines += command.options.flatMap { [".TP", "\\fB\(roff($0.synopsis))\\fR", roff($0.help)] }
            lines += [".PP", "For example:"] + verbatim(command.examples)
        }
        return lines.joined(separator: "\n")
    }

    private static func verbatim(_ lines: [String]) -> [String] {
        [".PP", ".RS 2", ".nf"] + lines.map(roff) + [".fi", ".RE"]
    }

    private static func roff(_ text: String) -> String {
        let escapes = [("\\", "\\e"), ("-", "\\-"), ("'", "\\(aq"), ("…", "...")]
        var escaped = text
        for (plain, escape) in escapes { escaped = escaped.replacingOccurrences(of: plain, with: escape) }
        return "\\&" + escaped
    }
}
