import AtRestCore
import Foundation

/// A file in a folder that is a database, as far as its first bytes tell.
package struct FoundDatabase: Sendable {
    package enum Kind: Sendable {
        case plain
        /// Under any key. It has no salt when its first pages are damaged.
        case encrypted(salt: Data?)
        /// It may be one.
        case unreadable(AtRestError)
    }

    package let path: String
    /// Its path from the folder that was searched.
    package let name: String
    package let size: Int64
    package let kind: Kind

    package var isPlain: Bool { if case .plain = kind { true } else { false } }
    var isEncrypted: Bool { if case .encrypted = kind { true } else { false } }
    /// The unfinished result of a conversion.
    var isDraft: Bool { name.hasSuffix(Replacement.draftSuffix) }

    /// Nil for any other file, and for none.
    init?(at path: String, named name: String, wholePagesOnly: Bool = false) throws {
        guard let status = try Files.status(of: path), status.kind == .file, status.size > 0 else { return nil }
        let hasWholePages = status.size.isMultiple(of: 512)
        guard hasWholePages || !wholePagesOnly else { return nil }
        self.path = path
        self.name = name
        size = status.size
        do {
            guard let kind = try OpenFile.readingIfPresent(path).flatMap(Self.kind) else { return nil }
            self.kind = kind
        } catch let error as AtRestError {
            guard hasWholePages else { return nil }
            kind = .unreadable(error)
        }
    }

    /// Those in and below `folder`, in the order of their names. It follows no link, and enters no vault and none of `skipped`.
    ///
    /// `wholePagesOnly` spares it from opening most other files, and so misses a database that has been cut short.
    static func all(in folder: String, skipping skipped: [String], wholePagesOnly: Bool) throws -> [FoundDatabase] {
        var found: [FoundDatabase] = []
        var prefixes = [""]
        try ParkedDescriptors.closingInBatches {
            while let prefix = prefixes.popLast() {
                for entry in try entries(in: FilePaths.joining(folder, prefix)) where !entry.name.hasPrefix(".atrest-")
                {
                    let name = prefix + entry.name
                    let path = FilePaths.joining(folder, name)
                    if entry.kind == .folder, !skipped.contains(path), try !VaultPart.areFound(in: path) {
                        prefixes.append(name + "/")
                    }
                    guard entry.kind == .file, !isSideFile(name, in: folder) else { continue }
                    if let database = try FoundDatabase(at: path, named: name, wholePagesOnly: wholePagesOnly) {
                        found.append(database)
                    }
                }
            }
        }
        return found.sorted { $0.name < $1.name }
    }

    /// Its owner may delete a subfolder at any time.
    private static func entries(in folder: String) throws -> [FolderEntry] {
        do {
            return try Folders.list(folder)
        } catch let error as AtRestError where error.code == .notFound {
            return []
        }
    }

    /// A database may have such a name too, but then has no other beside it without the ending.
    private static func isSideFile(_ name: String, in folder: String) -> Bool {
        guard let suffix = Replacement.sideFiles.first(where: name.hasSuffix) else { return false }
        return (try? Files.status(of: FilePaths.joining(folder, String(name.dropLast(suffix.count))))) != nil
    }

    private static func kind(of file: OpenFile) throws -> Kind? {
        let start = try file.bytes(at: 0, count: SQLiteHeader.size)
        if SQLiteHeader(start) != nil { return .plain }
        let hasMagic = Data(start.prefix(SQLiteHeader.magic.count)) == SQLiteHeader.magic
        guard hasMagic || file.status.size.isMultiple(of: 1024) else { return nil }
        let descriptor = try CodecChooser.descriptors(reading: file.bytes).first
        return hasMagic || descriptor != nil ? .encrypted(salt: descriptor?.salt) : nil
    }
}
