/// Deleting a database, or setting it aside, in steps that a kill cannot harm.
///
/// One commit gives its record a name that no app can choose, such as `.aside-1-notes`, and makes it not ready. That
/// frees the old name. Its files are then moved or removed under the catalog's write lock, and whoever creates a
/// database first finishes that.
enum DatabaseRetirement: String, CaseIterable {
    case setAside = ".aside-"
    case deleted = ".deleted-"

    /// The main file first, since open connections notice when that goes.
    static let fileSuffixes: [String] = ["", "-journal", "-wal", "-shm"]

    /// Returns the record's new name.
    func begin(for record: DatabaseRecord, in table: DatabaseTable) throws -> String {
        let taken = Set(try table.all().map { $0.name.lowercased() })
        var number = 1
        while taken.contains(name(of: record, number: number).lowercased()) { number += 1 }
        let retired = DatabaseRecord(name: name(of: record, number: number), id: record.id, isReady: false)
        try table.delete(named: record.name)
        try table.insert(retired)
        return retired.name
    }

    static func finishAll(in table: DatabaseTable, of folder: VaultFolder) throws {
        let all = try table.all()
        for record in all {
            guard let former = record.formerRecord else { continue }
            // A release that knows nothing of this may have made a new database there.
            if !all.contains(where: { $0.name == former.name }) { try moveFiles(of: former, to: record, in: folder) }
            if record.retirement == .deleted {
                try table.delete(named: record.name)
            } else {
                try table.markReady(record)
            }
        }
    }

    private func name(of record: DatabaseRecord, number: Int) -> String { "\(rawValue)\(number)-\(record.name)" }

    private static func moveFiles(of former: DatabaseRecord, to record: DatabaseRecord, in folder: VaultFolder) throws {
        try folder.ensure(.databases)
        for suffix in fileSuffixes {
            let path = folder[.databases, former.fileName + suffix]
            if record.retirement == .deleted {
                try Files.remove(path)
            } else {
                try Files.move(path, to: folder[.databases, record.fileName + suffix])
            }
        }
        try Folders.sync(folder[.databases])
    }
}

extension DatabaseRecord {
    /// Nil for a database that is in use.
    var retirement: DatabaseRetirement? {
        DatabaseRetirement.allCases.first { name.utf8.starts(with: $0.rawValue.utf8) }
    }

    /// What it was, while its files may still have their old names.
    var formerRecord: DatabaseRecord? {
        guard let retirement, !isReady else { return nil }
        let rest = name.utf8.dropFirst(retirement.rawValue.utf8.count).drop { $0 != UInt8(ascii: "-") }.dropFirst()
        return DatabaseRecord(name: String(decoding: rest, as: UTF8.self), id: id, isReady: true)
    }
}
