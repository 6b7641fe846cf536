import AtRest

extension Command {
    static let damageCommands: [Command] = [verify, doctor, repair, salvage]

    private static let verify: Command = .onVault(
        "verify", "Authenticate everything, and name what is damaged or missing.", form: "[--json]",
        details: "The status is 4 when there is damage. Leftovers are listed, and do not count as damage.",
        example: "vault verify notes", options: [.json]
    ) { arguments in
        let vault = try arguments.vault()
        let report = try ProgressBar.showing { try vault.verify(progress: $0) }
        try ReportPrinter(report: report).conclude(asJSON: arguments.has(.json))
    }

    private static let doctor: Command = .onVault(
        "doctor", "Say what is wrong with a vault, and what to do. It changes nothing.", form: "[--json]",
        details:
            "It asks for no passphrase, and without a key it checks what it can. The status is 4 when there is damage, and otherwise 3 when nothing that it could try opens the vault.",
        example: "vault doctor notes", options: [.json]
    ) { arguments in
        let given = try arguments.givenProtectors()
        let diagnosis = try ProgressBar.showing {
            try Vault.doctor(at: .folder(arguments.operands[0]), using: given + Protector.ofThisDevice, progress: $0)
        }
        // With no key given, a protector that could not be tried may well open it.
        let hasTriedAll = diagnosis.protectors.allSatisfy { $0.failure != nil }
        let failure = !given.isEmpty || hasTriedAll ? diagnosis.openingFailure : nil

        let printer = ReportPrinter(report: diagnosis.report)
        if arguments.has(.json) {
            var json = printer.json
            json.opened = diagnosis.wasOpened
            json.openingFailure = failure.map(ReportPrinter.Failure.init)
            json.protectors = diagnosis.protectors.map(\.asJSON)
            try Console.printJSON(json)
        } else {
            for protector in diagnosis.protectors { try Console.print(protector.line.escapingControls) }
            if !diagnosis.wasOpened { try Console.print("not opened: the files and rows themselves were not checked") }
            try printer.printLines(withRemedies: true)
            if diagnosis.report.isIntact, failure == nil { try Console.print("ok") }
        }
        try printer.requireIntact(summary: "the vault is damaged")
        if let failure { throw failure }
    }

    private static let repair: Command = .onVault(
        "repair", "Restore in place whatever has a second copy.", form: "[--json]",
        details:
            "It overwrites nothing that could be the last copy of something. The status is 4 when a problem remains.",
        example: "vault repair notes", options: [.json]
    ) { arguments in
        let path = arguments.operands[0]
        let report = try arguments.unlocking(path) { protectors in
            try ProgressBar.showing { try Vault.repair(at: .folder(path), using: protectors, progress: $0) }
        }
        try ReportPrinter(report: report).conclude(asJSON: arguments.has(.json), summary: "the vault is still damaged")
    }

    private static let salvage: Command = .onVault(
        "salvage", "Make a new, sound vault of everything that is still authentic.", form: "DEST [--json]",
        details:
            "DIR is not changed, and the same keys open DEST. The status is 4 when anything was lost. A damaged file is left out: get --salvage gives its good parts.",
        example: "vault salvage notes notes.new", options: [.json], operands: [Operand(name: "DEST")]
    ) { arguments in
        let path = arguments.operands[0]
        let report = try arguments.unlocking(path) { protectors in
            try ProgressBar.showing {
                try Vault.salvage(
                    at: .folder(path), to: .folder(arguments.operands[1]), using: protectors, progress: $0)
            }
        }
        try ReportPrinter(report: report, label: "lost")
            .conclude(asJSON: arguments.has(.json), summary: "the new vault was written, but something is lost")
    }
}

extension VaultDiagnosis.ProtectorStatus {
    fileprivate var asJSON: ReportPrinter.ProtectorStatus {
        .init(
            id: info.id, kind: info.kind, usable: isUsable || failure != nil ? isUsable : nil,
            failure: failure.map(ReportPrinter.Failure.init))
    }

    fileprivate var line: String {
        let state = isUsable ? "opens the vault" : failure?.message ?? "not tried, or not the key that was given"
        return "protector \(info.line): \(state)"
    }
}
