// Walks through an app's life in a temporary folder, and checks each step.
import AtRestAudit
import Foundation

func check(_ claim: String, _ isTrue: Bool) {
    print(isTrue ? "ok:" : "FAILED:", claim)
    if !isTrue { exit(1) }
}

func tour(in container: URL) throws {
    let first = Note(id: 1, title: "Ålesund itinerary")
    let scan = Data("%PDF-1.7 boarding pass".utf8)
    let token = "tok-7Hq2x9Lm4"
    let audit = try Audit(canaries: [first.title, "boarding pass", token, "Zermatt packing"])
    try Version1.write(first, attachment: scan, token: token, in: container)
    check(
        "the old version leaves its token in the clear",
        try audit.run(at: container).findings.contains { $0.rule.id == "token" })

    // A real app would use `.platformStore`.
    let deviceKey = try AgeIdentity.generate()
    var writtenDown = ""
    do {
        let notebook = try Notebook(in: container, using: [.identity(deviceKey)])
        try notebook.offerRecoveryKey { text in
            writtenDown = text
            return true
        }
        try notebook.add(Note(id: 2, title: "Zermatt packing"), attachment: Data("socks".utf8))
        try notebook.add(Note(id: 3, title: "birthdays"))
        check("the token has moved", try notebook.vault.preferences.value(for: Notebook.token) == token)
        check("old and new notes sort together", try notebook.all().map(\.id) == [1, 3, 2])
        check("a search ignores case", try notebook.search("zerm").map(\.id) == [2])
    }
    check("nothing is left in the clear", try audit.run(at: container).isClean)

    let restored = try Notebook(in: container, using: [.recoveryKey(AgeIdentity(writtenDown))])
    check("the recovery key opens the old attachment", try restored.attachment(of: first) == scan)

    let fresh = try Notebook(in: container.appendingPathComponent("another user"), using: [.identity(deviceKey)])
    check("a first launch has nothing to migrate", try fresh.all().isEmpty)
}

let container: URL = FileManager.default.temporaryDirectory.appendingPathComponent("notes-\(UUID())")
defer { try? FileManager.default.removeItem(at: container) }
try tour(in: container)
