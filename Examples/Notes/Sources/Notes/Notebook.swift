import AtRest
import Foundation

struct Note: Decodable {
    let id: Int
    let title: String
}

/// All that the app stores: a token and attachments in a vault, and notes in a table with encrypted titles.
struct Notebook {
    static let token = VaultPreferenceKey<String>("session.token")

    let vault: Vault
    private let database: FieldDatabase

    /// Runs at each launch. Whatever an earlier one has migrated is passed over.
    init(in container: URL, using protectors: [Protector]) throws {
        vault = try Vault.openOrCreate(at: container.appendingPathComponent("Vault"), using: protectors)
        database = try vault.fieldDatabase(at: container.appendingPathComponent("notes.sqlite"), creating: true)
        try database.write { try $0.withSQL { try $0.execute(Version1.schema) } }

        let title = try vault.field(String.self, "Note.title", search: [.exact, .prefix], order: .standard)
        try database.migrate([
            .encrypt(table: "note", column: "title", as: title, from: Version1.titles, clearing: ["title_hash"])
        ])
        try Version1.moveFilesAndToken(from: container, into: vault)
    }

    /// Offers a recovery key, until the user has saved one.
    func offerRecoveryKey(to isSaved: (String) -> Bool) throws {
        guard try !vault.protectors().contains(where: \.isRecoveryKey) else { return }
        let key = try AgeIdentity.generate()
        if isSaved(key.insecureExport()) { try vault.addProtector(.recoveryKey(key)) }
    }

    func add(_ note: Note, attachment: Data? = nil) throws {
        if let attachment { try vault.files.write(attachment, named: "attachments/\(note.id)") }
        try database.write { try $0.put(["id": note.id, "title": note.title], in: "note") }
    }

    func all() throws -> [Note] {
        try database.read { try $0.list(in: "note", orderBy: "title") }.map { try $0.decode() }
    }

    func search(_ start: String) throws -> [Note] {
        try database.read { try $0.find(in: "note", where: "title", .prefix, start) }.map { try $0.decode() }
    }

    func attachment(of note: Note) throws -> Data { try vault.files.read(named: "attachments/\(note.id)") }
}
