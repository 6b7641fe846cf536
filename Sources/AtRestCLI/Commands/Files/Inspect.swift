import AtRest

extension Command {
    static let inspect = Command(
        name: "inspect",
        summary: "Say what files are, by their content and with no key.",
        forms: ["[--json] FILE..."],
        details: """
            Bytes with no signature are "unknown", whether they are encrypted or not; Tink files are among them. \
            Nothing that this command reports is authenticated.
            """,
        examples: ["atrest inspect --json photo.jpg talk.mp4.age"],
        options: [.json],
        operands: [Operand(name: "FILE", repeats: true)]
    ) { arguments in
        var reports: [Report] = []
        var failure: ExitStatus?
        for path in arguments.operands {
            do {
                reports.append(Report(try FileInspection(of: .argument(path), named: path), path: path))
            } catch {
                failure = Console.report(error)
                continue
            }
            if !arguments.has(.json), let report = reports.popLast() { try Console.print(report.line) }
        }
        if arguments.has(.json) { try Console.printJSON(reports) }
        if let failure { throw failure }
    }
}

private struct Report: Encodable {
    let path: String
    let format: String
    let description: String
    let size: Int64?
    let looksRandom: Bool
    let extensionDisagrees: Bool
    let extensionSuggests: String?
    let armored: Bool?
    let recipients: [String]?
    let scryptWorkFactor: Int?
    let plaintextSize: Int64?
    let problem: String?

    init(_ file: FileInspection, path: String) {
        self.path = path
        format = file.type.name
        description = file.type.description
        size = file.size
        looksRandom = file.looksRandom
        problem = file.problem?.message
        extensionDisagrees = file.contradictedType != nil
        extensionSuggests = file.contradictedType?.name
        armored = file.age?.isArmored
        recipients = file.age?.recipientTypes
        scryptWorkFactor = file.age?.scryptWorkFactor
        plaintextSize = file.age?.plaintextLength
    }

    var line: String {
        let byKind = Dictionary(grouping: recipients ?? []) { $0 }.sorted { $0.key < $1.key }
        let kinds = byKind.map { "\($0.value.count) \($0.key)" }.joined(separator: " and ")
        let facts: [String?] = [
            description,
            looksRandom ? "looks random" : nil,
            armored == true ? "armored" : nil,
            scryptWorkFactor.map { "passphrase with work factor \($0)" } ?? recipients.map { _ in "for \(kinds)" },
            size.map { $0 == 0 ? "empty" : "\($0) bytes" },
            plaintextSize.map { "\($0) of plaintext" },
            extensionSuggests.map { "but its extension suggests \($0)" },
            problem,
        ]
        return "\(path): \(facts.compactMap { $0 }.joined(separator: ", "))".escapingControls
    }
}
