import AtRest
import AtRestCSQLite
import Foundation

/// Makes the calls to SQLite that Core Data is reported to make, on a store in the folder "Stores". It is not Core Data.
///
/// It does what each line of standard input says, and answers with a line.
struct StoreOwner {
    let root: URL
    let vault: Vault
    var folder: URL { root.appendingPathComponent("Stores") }
    var storePath: String { folder.path + "/Model.sqlite" }

    init(in root: URL, keyPath: String) throws {
        self.root = root
        let key = try AgeIdentity.load(from: .file(atPath: keyPath)).map(Protector.identity)
        vault = try Vault.open(at: root.appendingPathComponent("vault"), using: key)
    }

    func run() {
        while let words = readLine()?.split(separator: " ").map(String.init) {
            var answer: String
            do {
                answer = try perform(words) ?? "ok"
            } catch {
                answer = (error as? AtRestError)?.code.description ?? "\(error)"
            }
            FileHandle.standardOutput.write(Data((answer + "\n").utf8))
        }
    }

    private func perform(_ words: [String]) throws -> String? {
        switch words[0] {
        case "register": try vault.encryptDatabases(in: folder)
        case "decrypt": try vault.decryptDatabases(in: folder)
        case "rotate": try vault.rotate()
        case "save": try Store(at: storePath).save(count: Int(words[1]) ?? 0)
        case "migrate": try migrate()
        case "replace": try Store(at: storePath).replace(with: Store(at: root.path + "/" + words[1]))
        case "destroy": try Store(at: storePath).destroy()
        case "seed": try Store(at: root.path + "/" + words[1]).save(count: 30)
        case "look": return try Store(at: storePath).describe()
        case "default": return String(cString: sqlite3_vfs_find(nil).pointee.zName)
        case "make-default": sqlite3_vfs_register(sqlite3_vfs_find(words[1]), 1)
        default: exit(2)
        }
        return nil
    }

    /// Through a temporary store beside the real one.
    private func migrate() throws {
        let path = folder.path + "/.Model.sqlite.migrationdestination"
        let store = try Store(at: storePath)
        try store.createIfNew()
        do {
            let temporary = try Store(at: path)
            try temporary.destroy()
            try temporary.createIfNew()
            try temporary.run(
                """
                ATTACH '\(storePath)' AS old; BEGIN; INSERT INTO main.ZNOTE SELECT * FROM old.ZNOTE;
                UPDATE main.Z_METADATA SET Z_VERSION = (SELECT Z_VERSION + 1 FROM old.Z_METADATA); COMMIT; DETACH old
                """)
            try store.replace(with: temporary)
            try temporary.destroy()
        }
        for suffix in ["-wal", "-shm", ""] { unlink(path + suffix) }
    }
}

private final class Store {
    struct Failure: Error, CustomStringConvertible {
        let description: String
    }

    private var handle: OpaquePointer?

    init(at path: String) throws {
        // Core Data looks at the first bytes itself.
        let start = try? FileHandle(forReadingAtPath: path)?.read(upToCount: 16)
        let isUnwritten = start?.allSatisfy { $0 == 0 } ?? true
        guard isUnwritten || start == Data("SQLite format 3\0".utf8) else { throw Failure(description: "not a store") }
        try check(sqlite3_open_v2(path, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nil))
        sqlite3_busy_timeout(handle, 10_000)
        try run("PRAGMA synchronous = EXTRA")
    }

    deinit { sqlite3_close(handle) }

    func run(_ sql: String) throws { try check(sqlite3_exec(handle, sql, nil, nil, nil)) }

    func createIfNew() throws {
        guard try isNew() else { return }
        try run(
            """
            PRAGMA page_size = 4096; PRAGMA auto_vacuum = 2; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE;
            CREATE TABLE ZNOTE(Z_PK INTEGER PRIMARY KEY, ZTEXT VARCHAR); CREATE INDEX byText ON ZNOTE(ZTEXT);
            CREATE TABLE Z_METADATA(Z_VERSION INTEGER PRIMARY KEY); INSERT INTO Z_METADATA VALUES (0); COMMIT
            """)
    }

    func save(count: Int) throws {
        try createIfNew()
        try run(
            """
            BEGIN EXCLUSIVE; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < \(count))
            INSERT INTO ZNOTE(ZTEXT) SELECT printf('a secret note %0200d', i) FROM n; COMMIT; PRAGMA incremental_vacuum
            """)
    }

    func destroy() throws { try check(sqlite3_file_control(handle, nil, 101, nil)) }

    func replace(with source: Store) throws {
        try withExtendedLifetime(source) {
            try check(sqlite3_file_control(handle, nil, 102, UnsafeMutableRawPointer(source.handle)))
        }
    }

    /// Its version and its count of notes, once it has passed a check.
    func describe() throws -> String {
        if try isNew() { return "0 0" }
        let health = try ["integrity_check", "auto_vacuum", "journal_mode"].map { try value("PRAGMA " + $0) }
        guard health == ["ok", "2", "wal"] else { return "\(health)" }
        return try value("SELECT Z_VERSION || ' ' || (SELECT count(*) FROM ZNOTE) FROM Z_METADATA")
    }

    private func isNew() throws -> Bool { try value("SELECT count(*) FROM sqlite_master") == "0" }

    private func value(_ sql: String) throws -> String {
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
        let text = sqlite3_step(statement) == SQLITE_ROW ? String(cString: sqlite3_column_text(statement, 0)) : ""
        try check(sqlite3_finalize(statement))
        return text
    }

    private func check(_ code: Int32) throws {
        if code != SQLITE_OK { throw Failure(description: "sqlite \(code)") }
    }
}
