import AtRestLegacy
import Foundation

/// What the app stored before it had a vault: AES-CBC under a key in its code, and a token in the clear.
enum Version1 {
    static let schema: String = "CREATE TABLE IF NOT EXISTS note(id INTEGER PRIMARY KEY, title, title_hash)"

    private static var format: LegacyFormat { get throws { try .nsDataAES256(key: "notes-app-key") } }

    static var titles: FieldImport<String> { get throws { try .legacy(format.checking(.utf8), as: .text) } }

    static func moveFilesAndToken(from container: URL, into vault: Vault) throws {
        let report = try LegacyMigration(into: vault, removingOriginals: true)
            .migrateFolder(at: container.appendingPathComponent("Attachments"), prefix: "attachments/") { _ in
                try format.checking(.signature())
            }
        for (name, error) in report.failures { print("\(name) stays where it is: \(error)") }

        let settings = container.appendingPathComponent("settings.plist")
        if FileManager.default.fileExists(atPath: settings.path) {
            try vault.preferences.importPropertyList(
                at: settings, names: [Notebook.token.name], removingOriginals: true)
        }
    }

    /// Lays out a container as that version left it, so that there is something to migrate.
    static func write(_ note: Note, attachment: Data, token: String, in container: URL) throws {
        let attachments = container.appendingPathComponent("Attachments")
        try FileManager.default.createDirectory(at: attachments, withIntermediateDirectories: true)
        try format.insecureEncrypt(attachment).write(to: attachments.appendingPathComponent("\(note.id)"))
        try PropertyListEncoder().encode([Notebook.token.name: token]).write(
            to: container.appendingPathComponent("settings.plist"))

        let title = try format.insecureEncrypt(Data(note.title.utf8))
        let hash = try LegacySearchHash(salt: "pepper", stretchingCount: 100).hash(of: note.title)
        // With no field, this writes an ordinary SQLite file, and saves the example a second SQLite wrapper.
        try Vault.temporary().fieldDatabase(at: container.appendingPathComponent("notes.sqlite"), creating: true).write
        {
            try $0.withSQL { try $0.execute("\(schema); INSERT INTO note VALUES (?, ?, ?)", [note.id, title, hash]) }
        }
    }
}
