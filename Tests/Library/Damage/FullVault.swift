import AtRest
import Foundation
import Testing

/// All that can be read from a vault, by the item's description.
struct VaultContents: Equatable {
    var items: [String: Data] = [:]
    /// By database, and then by id.
    var rows: [String: [Int64: String]] = [:]

    init() {}

    /// It drains the inbox, so that its items can be read too.
    init(of vault: Vault) throws {
        #expect(try vault.inbox.drain().rejected.isEmpty)
        for file in try vault.files.list() {
            items["file \(quoted(file.name))"] = try vault.files.read(named: file.name)
        }
        for name in try vault.preferences.names() {
            items["preference \(name)"] = try vault.preferences.json(named: name)
        }
        for name in try vault.databaseNames() {
            let database = try vault.database(named: name)
            var found: [Int64: String] = [:]
            let tables = try database.values("SELECT name FROM sqlite_master")
            if tables.contains([.text("t")]) {
                for row in try database.read({ try Array($0.rows("SELECT id, body FROM t")) }) {
                    found[try row.value(at: 0)] = try row.value(at: 1)
                }
            }
            rows[name] = found
        }
    }
}

/// A vault with every kind of item, a history, and an older copy of itself.
struct FullVault {
    let fixture: VaultFixture
    let store = MemoryStore()
    let removed: Protector
    /// What it holds, with the inbox's item as a file.
    private(set) var contents = VaultContents()
    private(set) var olderContents = VaultContents()
    /// The description of the item whose bytes each file holds, by its path in the vault.
    private(set) var owners: [String: String] = [:]

    var scratch: Scratch { fixture.scratch }
    var protectors: [Protector] { get throws { try fixture.key + [quickPassphrase("open"), .secretStore(store)] } }

    init(seed: UInt64, fileCount: Int) throws {
        fixture = try VaultFixture()
        removed = .identity(try .generate())
        let vault = try Vault.create(at: fixture.url, using: protectors + [removed])
        try fill(vault, seed: seed, fileCount: fileCount)
        try fixture.copy("vault", to: "older")

        try vault.removeProtector(id: vault.protectors()[3].id)
        try vault.files.delete(named: "deleted")
        try vault.files.write(.random(900, seed: seed), named: "later")
        try vault.preferences.delete(named: "deleted")
        for name in ["plain", "logged"] { try vault.database(named: name).run("DELETE FROM t WHERE id % 50 = 0") }
        try noteOwners(in: vault)

        try fixture.copy("vault", to: "work")
        contents = try VaultContents(of: fixture.open("work"))
        try fixture.copy("older", to: "work")
        olderContents = try VaultContents(of: fixture.open("work"))
    }

    /// Every file below a folder.
    func tree(of name: String) throws -> [String: Data] {
        var files: [String: Data] = [:]
        for path in try FileManager.default.subpathsOfDirectory(atPath: scratch[name].path) {
            if let content = try? scratch.read(name + "/" + path) { files[path] = content }
        }
        return files
    }

    private func fill(_ vault: Vault, seed: UInt64, fileCount: Int) throws {
        var generator = SeededGenerator(state: seed)
        var files: [String: ByteInput] = ["deleted": .data(.ramp(50)), "empty": .data(Data())]
        for number in 0..<fileCount {
            files["photos/\(number)"] = .data(.random(.random(in: 1...300, using: &generator), seed: generator.next()))
        }
        files["film"] = .data(.ramp(300_000))
        // Its row does not fit in a page.
        files[String(repeating: "long name ", count: 100)] = .data(.ramp(7))
        try vault.files.write(files)
        try vault.cache.write(.ramp(5000), named: "thumbnail")
        for name in ["token", "deleted"] { try vault.preferences.setJSON("\"\(name)\"".data, named: name) }
        for number in 0..<6 {
            try vault.preferences.setPropertyList(Data.random(1500 * number, seed: seed), named: "p\(number)")
        }
        try vault.database(named: "plain").run(AtRestTests.fill(100) + "CREATE INDEX byBody ON t(body)")
        try vault.database(named: "logged").run("PRAGMA journal_mode = WAL;" + AtRestTests.fill(100))

        let dropBox = try DropBox(at: vault.url, recipient: vault.inbox.recipient())
        try dropBox.drop(.data(.ramp(99)), named: "drained")
        #expect(try vault.inbox.drain().arrivals.count == 1)
        try dropBox.drop(.data(.ramp(6000)), named: "dropped")
    }

    private mutating func noteOwners(in vault: Vault) throws {
        for file in try vault.files.list() { owners[try vault.storedPath(of: file.name)] = "file \(quoted(file.name))" }
        for name in try vault.databaseNames() { owners["databases/\(name).db"] = "database \(quoted(name))" }
        for name in try Folders.names(in: scratch["vault/inbox"].path) { owners["inbox/" + name] = "file \"dropped\"" }
    }
}

enum Harm: CustomStringConvertible {
    case zeroed(block: Int)
    case scrambled(block: Int)
    case removed
    case cut(to: Int)
    case older

    var description: String {
        switch self {
        case .zeroed(let block): "block \(block) zeroed"
        case .scrambled(let block): "block \(block) scrambled"
        case .removed: "removed"
        case .cut(let size): "cut to \(size)"
        case .older: "swapped for an older copy"
        }
    }
}

extension Scratch {
    /// Changes the file in place, so that open connections see it.
    func harm(_ name: String, _ harm: Harm, older: String = "", blockSize: Int = 4096) throws {
        var content = try read(name)
        switch harm {
        case .zeroed(let block), .scrambled(let block):
            let range = block * blockSize..<min((block + 1) * blockSize, content.count)
            let noise = Data.random(range.count, seed: UInt64(block))
            content.replaceSubrange(
                range, with: { if case .zeroed = harm { Data(count: range.count) } else { noise } }())
        case .removed: return try FileManager.default.removeItem(at: self[name])
        case .cut(let size): content = content.prefix(size)
        case .older: content = try read(older)
        }
        try write(name, content)
    }
}
