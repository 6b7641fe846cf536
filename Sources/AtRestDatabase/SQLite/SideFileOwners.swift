internal import AtRestCSQLite
import AtRestCore

/// Finds a database's file by the address of its journal's or WAL's name, which is all that SQLite tells of who is
/// asking.
enum SideFileOwners {
    struct Owner {
        let file: MainFile
        let isJournal: Bool
    }

    // Unchecked: an entry is used only by the thread that is using its connection.
    private struct Entry: @unchecked Sendable {
        let owner: Owner
    }

    private static let entries = Locked<[UInt: Entry]>([:])

    static func add(_ file: MainFile, named name: UnsafePointer<CChar>) {
        let journal = UInt(bitPattern: sqlite3_filename_journal(name))
        let wal = UInt(bitPattern: sqlite3_filename_wal(name))
        file.sideFileNames = [journal, wal]
        entries.withValue { entries in
            entries[journal] = Entry(owner: Owner(file: file, isJournal: true))
            entries[wal] = Entry(owner: Owner(file: file, isJournal: false))
        }
    }

    static func remove(_ file: MainFile) {
        entries.withValue { for name in file.sideFileNames { $0[name] = nil } }
    }

    static func hasOpenFile(under keys: KeyContext) -> Bool {
        entries.withValue { $0.values.contains { $0.owner.file.keys === keys } }
    }

    static func owner(of name: UnsafePointer<CChar>?) -> Owner? {
        entries.withValue { $0[UInt(bitPattern: name)] }?.owner
    }
}
