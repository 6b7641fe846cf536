import AtRest

extension Option {
    fileprivate static let inboxRecipient = Option(
        name: "recipient", letter: "r", value: .text("RECIPIENT"), help: "What `atrest vault recipient` printed.")
}

extension Command {
    static let inboxCommands: [Command] = [recipient, drop, drain]

    private static let recipient: Command = .onVault(
        "recipient", "Print the recipient of the vault's inbox.",
        details: "Keep it outside DIR, where it could be swapped.",
        example: "vault recipient notes"
    ) { try Console.print($0.vault().inbox.recipient().description) }

    private static let drop = Command(
        name: "drop", summary: "Put a file in the inbox. It needs no key.", forms: ["DIR NAME [IN] -r RECIPIENT"],
        examples: ["atrest vault drop notes scan.pdf scan.pdf -r $(cat inbox.txt)"], options: [.inboxRecipient],
        operands: [.folder, .name, .input]
    ) { arguments in
        guard let text = arguments[.inboxRecipient] else {
            throw arguments.misuse("-r is missing", hint: "`atrest vault recipient` prints the recipient")
        }
        let input = try arguments.input(at: 2)
        let recipient = try AgeRecipient(text)
        let dropBox = try DropBox(at: .folder(arguments.operands[0]), recipient: recipient)
        try ProgressBar.showing { try dropBox.drop(input, named: arguments.operands[1], progress: $0) }
    }

    private static let drain: Command = .onVault(
        "drain", "Take in the inbox's files, and print their names.",
        details: """
            A file whose name is taken gets another. A bad item is set aside in inbox/rejected, and the status is then 4. \
            A claimed download that its sender encrypted waits until its keyset is given.
            """,
        example: "vault drain notes", options: [.keyset, .context, .contextHex]
    ) { arguments in
        let keys = try arguments.keyset()
        let vault = try arguments.vault()
        let report = try ProgressBar.showing { try vault.inbox.drain(keys: { _ in keys }, progress: $0) }
        for arrival in report.arrivals {
            try Console.print(arrival.name.escapingControls)
            guard arrival.name != arrival.requestedName else { continue }
            Console.note(
                "atrest: warning: \(quoted(arrival.requestedName)) is taken, so it became \(quoted(arrival.name))")
        }
        for download in report.waiting {
            Console.note("atrest: warning: \(quoted(download.name)) waits for its --keyset")
        }
        for problem in report.rejected + report.postponed {
            Console.note("atrest: error: \(problem.item): \(problem.message)")
        }
        if !report.rejected.isEmpty {
            Console.note("atrest: hint: bad items are set aside in inbox/rejected, and the others were taken in")
            throw ExitStatus.damaged
        }
        if !report.postponed.isEmpty { throw ExitStatus.system }
    }
}
