import AtRest
import Foundation

/// Does what each line of standard input says, and answers "ok" or the error's code.
func useVault(at url: URL, keyPath: String, lightly: Bool) throws {
    let key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
    let vault = try lightly ? Vault.openLightly(at: url, using: key) : Vault.open(at: url, using: key)
    let dropBox = try DropBox(at: url, recipient: vault.inbox.recipient())
    let reader = try? vault.files.reader(named: "f")
    let database = try? vault.databaseFile(named: "notes", creating: false).open()
    func say(_ line: String) { FileHandle.standardOutput.write(Data((line + "\n").utf8)) }
    while let words = readLine()?.split(separator: " ").map(String.init) {
        do {
            switch words[0] {
            case "claim": try dropBox.claimFile(at: URL(fileURLWithPath: words[1]), named: words[1])
            case "drop": try dropBox.drop(.data(Data()), named: "dropped")
            case "drain": try vault.inbox.drain()
            case "write": try vault.cache.write(Data(count: 8 << 20), named: "large")
            case "many":
                try vault.files.write(Dictionary(uniqueKeysWithValues: (0..<100).map { ("\($0)", .data(Data())) }))
            case "read": _ = try vault.files.read(named: words[1])
            case "list": _ = try vault.files.list()
            case "range": _ = try reader?.read(at: 0, count: 1)
            case "get": _ = try vault.preferences.value(for: VaultPreferenceKey<String>("p"))
            case "set": try vault.preferences.set("x", for: VaultPreferenceKey<String>("p"))
            case "query": _ = try database?.read { try $0.first(Int.self, "SELECT count(*) FROM t") }
            case "database": _ = try vault.database(named: "new")
            case "rotate": try vault.rotate()
            case "lend":
                try vault.files.withInsecurePlaintextCopy(named: "f") { url in
                    say(url.path)
                    _ = readLine()
                }
            default: exit(2)
            }
            say("ok")
        } catch let error as AtRestError {
            say(error.code.description)
        }
    }
}
