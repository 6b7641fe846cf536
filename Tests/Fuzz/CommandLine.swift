// The command's own types are internal, and only these two builds can see them.
#if DEBUG || FUZZING
import AtRest
import Foundation

@testable import AtRestCLI

/// It parses, and runs no command.
func commandLine() throws -> FuzzTarget {
    let seeds = [
        "vault put notes a --cache -i key -- -x", "db sql a --key-file=k --pragma cipher_page_size=8192 --json",
        "help encrypt", "decrypt --offset 12 --length=3 -ao out", "keygen --type TINK",
    ]
    let others = [
        #"{"id": 1, "a": "\u00e9\"", "b": {"hex": "00ff"}, "c": [1.5e3, null]}"# + "\r\n\n{}",
        "cipher_compatibility=3 cipher_salt=x'00112233445566778899aabbccddeeff' cipher_hmac_algorithm=HMAC_SHA1",
    ]
    return FuzzTarget(
        seeds: seeds.map { [0] + Data($0.utf8) } + others.enumerated().map { [UInt8($0 + 1)] + Data($1.utf8) }
    ) { choice, input in
        let words = input.split(separator: 0x20, omittingEmptySubsequences: false).map {
            String(decoding: $0, as: UTF8.self)
        }
        switch choice % 3 {
        case 0:
            guard case .run(_, let arguments) = try Parser.parse(words, under: .root) else { return }
            for (option, _) in arguments.options { _ = try arguments.number(option) }
        case 1: try JSONLines.forEachRow(in: .data(input)) { _ in }
        default: _ = try SQLCipherSettings(pragmas: words)
        }
    }
}
#else
func commandLine() throws -> FuzzTarget { fatalError("build it with scripts/fuzz") }
#endif
