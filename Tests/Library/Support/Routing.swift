import AtRest
import AtRestCSQLite
import Foundation
import Testing

/// A vault, and beside it a folder "Stores" to register.
struct RoutedFixture {
    let fixture: VaultFixture
    let vault: Vault
    let canary = "canary-\(UUID())"
    var scratch: Scratch { fixture.scratch }
    var url: URL { scratch["Stores"] }
    var table: String { "\(fill(200)) INSERT INTO t(body) VALUES ('\(canary)');" }

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
        try Folders.make(url.path)
    }

    func open(_ name: String = "Stores/a") throws -> BareConnection { try BareConnection(scratch[name].path) }

    func rowCount(_ name: String = "Stores/a") throws -> Int? {
        let rows = try open(name).run("PRAGMA integrity_check; SELECT count(*) FROM t")
        return rows.first == "ok" ? Int(rows[1]) : nil
    }

    /// The files below a folder that have the canary in the clear.
    func leaks(in folder: String = "Stores") throws -> [String] {
        let names = try FileManager.default.subpathsOfDirectory(atPath: scratch[folder].path)
        return names.filter { name in
            // Not through Foundation, whose closing of the file would drop SQLite's locks.
            let file = try? OpenFile(scratch[folder + "/" + name].path, .read)
            let bytes = try? file?.bytes(at: 0, count: Int(file?.status.size ?? 0))
            return bytes.map(Data.init)?.range(of: canary.data) != nil
        }
    }
}

/// SQLite's primary code for the failure, or nil.
func sqliteCode<Result>(of body: () throws -> Result) -> Int32? {
    do {
        _ = try body()
        return nil
    } catch {
        return (error as? BareConnection.Failure).map { $0.code & 0xFF } ?? -1
    }
}

extension BareConnection {
    /// Apple's file control 101.
    func truncate(flags: Int32? = nil) -> Int32 {
        guard var flags else { return sqlite3_file_control(handle, nil, 101, nil) }
        return sqlite3_file_control(handle, nil, 101, &flags)
    }

    /// Apple's file control 102.
    func replace(with source: BareConnection) -> Int32 {
        withExtendedLifetime(source) { sqlite3_file_control(handle, nil, 102, UnsafeMutableRawPointer(source.handle)) }
    }
}
