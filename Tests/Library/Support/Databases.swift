import AtRest
import AtRestCSQLite
import Foundation
import Testing

@testable import AtRestDatabase

let testKey = DatabaseKey.raw(SecretBytes(Data.ramp(32)))
let otherKey = DatabaseKey.raw(SecretBytes(Data.ramp(32, start: 1)))
let bothFormats: [DatabaseFormat] = [.native, .sqlCipher()]

extension DatabaseFormat: CustomTestStringConvertible {
    public var testDescription: String { sqlCipherSettings == nil ? "native" : "SQLCipher" }
}

extension Scratch {
    func database(_ name: String = "db", key: DatabaseKey = testKey, format: DatabaseFormat? = nil) throws
        -> DatabaseFile
    {
        try DatabaseFile(at: self[name], key: key, options: DatabaseOptions(format: format))
    }

    /// Copies a database with its journal and WAL, as a crash at this moment would leave them.
    func snapshot(of name: String = "db", as copy: String) throws {
        for suffix in ["", "-journal", "-wal", "-shm"] {
            try? FileManager.default.removeItem(at: self[copy + suffix])
            if suffix != "-shm", let data = try? read(name + suffix) { try write(copy + suffix, data) }
        }
    }

    func contents() throws -> [String: Data] {
        try Dictionary(uniqueKeysWithValues: names().map { ($0, try read($0)) })
    }
}

extension EncryptedDatabase {
    func run(_ sql: String) throws { try withoutTransaction { try $0.execute(sql) } }
    func values(_ sql: String) throws -> [[SQLValue]] { try read { try $0.rows(sql).map(\.values) } }
}

/// A table `t` of `count` rows of about 300 bytes.
func fill(_ count: Int) -> String {
    """
    CREATE TABLE IF NOT EXISTS t(id INTEGER PRIMARY KEY, body TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < \(count))
    INSERT INTO t(body) SELECT printf('%0300d', i) FROM n;
    """
}

/// SQLite's C API and nothing else, as GRDB or any other wrapper uses it.
final class BareConnection {
    struct Failure: Error {
        let code: Int32
        let message: String
    }

    private(set) var handle: OpaquePointer?

    init(_ name: String) throws {
        try check(sqlite3_open_v2(name, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nil))
    }

    convenience init(_ file: DatabaseFile) throws {
        try self.init(file.uri())
        try file.prepare(handle)
        keptAlive = file
    }

    private var keptAlive: DatabaseFile?

    deinit { sqlite3_close(handle) }

    /// Each row as its values joined by bars.
    @discardableResult
    func run(_ sql: String) throws -> [String] {
        var rows: [String] = []
        let code = withUnsafeMutablePointer(to: &rows) { rows in
            sqlite3_exec(
                handle, sql,
                { rows, count, values, _ in
                    let row = (0..<Int(count)).map { values?[$0].map { String(cString: $0) } ?? "" }
                    rows?.assumingMemoryBound(to: [String].self).pointee.append(row.joined(separator: "|"))
                    return 0
                }, rows, nil)
        }
        try check(code)
        return rows
    }

    func backUp(to other: BareConnection) throws {
        let backup = sqlite3_backup_init(other.handle, "main", handle, "main")
        sqlite3_backup_step(backup, -1)
        try other.check(sqlite3_backup_finish(backup))
    }

    private func check(_ code: Int32) throws {
        if code != SQLITE_OK { throw Failure(code: code, message: String(cString: sqlite3_errmsg(handle))) }
    }
}

/// Sees every byte that SQLite hands to the system in this process, for any file, named or not.
enum WriteSpy {
    /// Apple's SQLite guards its descriptors, and a plain write to one ends the process.
    static let isAvailable = isLinux
    private static let watched = Locked<[Data: Bool]>([:])

    private static let isInstalled: Bool = {
        typealias Write = @convention(c) (Int32, UnsafeRawPointer?, Int, Int64) -> Int
        let spy: Write = { descriptor, start, count, offset in
            if let start { WriteSpy.inspect(Data(bytes: start, count: count)) }
            return pwrite(descriptor, start, count, off_t(offset))
        }
        guard let vfs = sqlite3_vfs_find("unix") else { return false }
        let pointer = unsafeBitCast(spy, to: sqlite3_syscall_ptr.self)
        let names: [String] = ["pwrite", "pwrite64"]
        return names.allSatisfy { name in name.withCString { vfs.pointee.xSetSystemCall(vfs, $0, pointer) == SQLITE_OK }
        }
    }()

    /// A copy of SQLite's VFS whose temporary files stay plain, whatever another test has attached.
    private static let untouchedVFS: String = {
        UnixVFS.watchOpening()
        let vfs = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
        vfs.initialize(to: sqlite3_vfs_find("unix").pointee)
        vfs.pointee.zName = UnsafePointer(strdup("untouched"))
        vfs.pointee.xOpen = UnixVFS.open
        sqlite3_vfs_register(vfs, 0)
        return "untouched"
    }()

    static func untouchedURI(_ url: URL) -> String { "file:\(url.path)?vfs=\(untouchedVFS)" }

    static func sees(_ canary: String, during body: () throws -> Void) throws -> Bool {
        try #require(isInstalled)
        watched.withValue { $0[canary.data] = false }
        try body()
        return watched.withValue { $0.removeValue(forKey: canary.data) } ?? true
    }

    private static func inspect(_ bytes: Data) {
        for canary in watched.withValue({ Array($0.keys) }) where bytes.range(of: canary) != nil {
            watched.withValue { if $0[canary] != nil { $0[canary] = true } }
        }
    }
}
