import Foundation

/// Completion scripts. Each finds the command typed so far, and offers its subcommands, options or files.
enum Completions {
    static let shells: [String] = ["bash", "zsh", "fish"]

    static func script(for root: Command, shell: String) -> String {
        let tree = root.tree().map { (path: $0.path.joined(separator: " "), command: $0.command) }
        return shell == "fish" ? fish(tree) : bourne(tree, zsh: shell == "zsh")
    }

    private static func bourne(_ tree: [(path: String, command: Command)], zsh: Bool) -> String {
        let values = tree.flatMap { path, command in
            command.options.compactMap { option -> String? in
                guard case .choice(let words) = option.value else { return nil }
                let patterns = option.spellings.map { "'\(path) \($0)'" }.joined(separator: "|")
                return "        \(patterns)) offer='\(words.joined(separator: " "))' ;;"
            }
        }
        let lists = tree.map { path, command in
            let options = command.allOptions.flatMap(\.spellings).joined(separator: " ")
            let commands = command.subcommands.map(\.name).joined(separator: " ")
            return "        '\(path)') options='\(options)' offer='\(commands)' ;;"
        }
        let before = zsh ? "${(@)words[2,CURRENT-1]}" : "${COMP_WORDS[@]:1:COMP_CWORD-1}"
        let current = zsh ? "${words[CURRENT]}" : "$2"
        return """
            \(zsh ? "#compdef atrest" : "# Completion of atrest for bash.")
            _atrest() {
                local called=atrest word previous options offer current="\(current)"
                for word in "\(before)"; do
                    case "$called $word" in \(tree.dropFirst().map { "'\($0.path)'" }.joined(separator: "|")))
                        called="$called $word" ;;
                    esac
                    previous=$word
                done
                case "$called" in
            \(lists.joined(separator: "\n"))
                esac
                case "$called $previous" in
            \(values.joined(separator: "\n"))
                esac
                case "$current" in -*) offer=$options ;; esac
                \(zsh
                    ? "if [[ -n $offer ]]; then compadd -- ${=offer}; else _files; fi"
                    : "COMPREPLY=($(compgen -W \"$offer\" -- \"$current\"))")
            }
            \(zsh
                ? "if [[ $funcstack[1] == _atrest ]]; then _atrest \"$@\"; else compdef _atrest atrest; fi"
                : "complete -o default -F _atrest atrest")
            """
    }

    private static func fish(_ tree: [(path: String, command: Command)]) -> String {
        func quote(_ text: String) -> String { "'" + text.replacingOccurrences(of: "'", with: "\\'") + "'" }
        var lines = [
            """
            function __atrest_in
                set -l called atrest
                for word in (commandline -opc)[2..]
                    contains -- "$called $word" \(tree.map { quote($0.path) }.joined(separator: " "))
                    and set called "$called $word"
                end
                test "$called" = "$argv"
            end
            """
        ]
        for (path, command) in tree {
            let start = "complete -c atrest -n '__atrest_in \(path)'"
            lines += command.subcommands.map { "\(start) -f -a \($0.name) -d \(quote($0.summary))" }
            lines += command.allOptions.map { option in
                let value =
                    switch option.value {
                    case .choice(let words): " -x -a \(quote(words.joined(separator: " ")))"
                    case .text: " -x"
                    case .path, .keyFile: " -r"
                    case nil: ""
                    }
                let letter = option.letter.map { " -s \($0)" } ?? ""
                return "\(start)\(letter) -l \(option.name)\(value) -d \(quote(option.help))"
            }
        }
        return lines.joined(separator: "\n")
    }
}
