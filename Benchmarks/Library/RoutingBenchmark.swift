import AtRest
import AtRestCSQLite
import Foundation

/// What a registered folder costs the databases in it, and those outside.
///
/// The differences are smaller than a shared machine's noise. So the contenders take turns in one process, in rounds of a few
/// milliseconds, and each line gives the work's name and the seconds of each one's median round.
enum RoutingBenchmark {
    private static let rounds: Int = 400
    private static let inserts: String =
        "DELETE FROM scratch; \(rows(2000)) INSERT INTO scratch SELECT i, printf('%0200d', i) FROM n"
    private static let work: KeyValuePairs<String, String> = [
        "Inserts": inserts,
        // SQLite then spills a statement journal, which is encrypted whichever database it is for.
        "Inserts with a temporary file": "BEGIN; \(inserts); COMMIT",
        "Small commits": String(repeating: "UPDATE t SET body = printf('%0200d', random()) WHERE id = 7;", count: 100),
        "Scans": "SELECT sum(length(body)) FROM t",
        "Point reads":
            "\(rows(1000)) SELECT sum((SELECT length(body) FROM t WHERE id = 1 + i * i * 48271 % 20000)) FROM n",
    ]

    static func run(in folder: URL) throws {
        let original = sqlite3_vfs_find("unix").pointee
        let vault = try Vault.create(at: folder.appendingPathComponent("vault"), using: [.identity(.generate())])
        // As deep as in an app's container.
        let deep = folder.appendingPathComponent("Containers/Data/Application/Library")
        try vault.encryptDatabases(in: deep.appendingPathComponent("Stores"))
        let caches = deep.path + "/Caches/library"
        try Folders.make(caches)
        registerUntouched(original)
        let names = [
            deep.path + "/Stores/routed", try vault.databaseFile(named: "named").uri(), caches + "/outside",
            "file:\(caches)/untouched?vfs=untouched",
        ]
        let connections = try names.map(open)
        for connection in connections {
            try execute(
                """
                PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = 50;
                CREATE TABLE t(id INTEGER PRIMARY KEY, body); CREATE TABLE scratch(id INTEGER PRIMARY KEY, body);
                \(rows(20_000)) INSERT INTO t SELECT i, printf('%0200d', i) FROM n; PRAGMA wal_checkpoint(TRUNCATE)
                """, on: connection)
        }
        for (name, sql) in work { try report(name) { try execute(sql, on: connections[$0]) } }
        for connection in connections { sqlite3_close(connection) }
        try report("Opening") { sqlite3_close(try open(names[$0])) }
        withExtendedLifetime(vault) {}
    }

    private static func report(_ name: String, _ work: (_ contender: Int) throws -> Void) throws {
        var times = [[Double]](repeating: [], count: 4)
        for _ in 0..<rounds {
            for contender in times.indices.shuffled() { times[contender].append(try seconds { try work(contender) }) }
        }
        let medians = times.map { $0.sorted()[rounds / 2] }
        print(([name] + medians.map(\.description)).joined(separator: ":"))
    }

    private static func rows(_ count: Int) -> String {
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < \(count))"
    }

    /// Registering a folder changes SQLite's own VFS, and every copy of it that is registered by then.
    private static func registerUntouched(_ original: sqlite3_vfs) {
        let copy = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
        copy.initialize(to: original)
        copy.pointee.zName = UnsafePointer(strdup("untouched"))
        sqlite3_vfs_register(copy, 0)
    }

    private static func open(_ name: String) throws -> OpaquePointer? {
        var connection: OpaquePointer?
        let code = sqlite3_open_v2(name, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nil)
        guard code == SQLITE_OK else { throw AtRestError(.io, String(cString: sqlite3_errstr(code))) }
        return connection
    }

    private static func execute(_ sql: String, on connection: OpaquePointer?) throws {
        guard sqlite3_exec(connection, sql, nil, nil, nil) != SQLITE_OK else { return }
        throw AtRestError(.io, String(cString: sqlite3_errmsg(connection)))
    }
}
