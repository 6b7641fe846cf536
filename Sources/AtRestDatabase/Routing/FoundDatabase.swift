import AtRestCore
import Foundation

/// A file in a folder that is a database, as far as its start and its end tell.
package struct FoundDatabase: Sendable {
    package enum Kind: Sendable {
        case plain
        /// Under any key. It has no salt when its first pages are damaged.
        case encrypted(salt: Data?)
        /// It may be one.
        case unreadable(AtRestError)
    }

    package enum Search {
        /// It opens few other files, and so misses a database that is cut short or has lost its start.
        case quick
        case thorough
        /// For a folder that is known to hold nothing else, however damaged they are.
        case everyFile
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
    init?(at path: String, named name: String = "", search: Search = .thorough) throws {
        guard let status = try Files.status(of: path), status.kind == .file, status.size > 0 else { return nil }
        // A power cut can leave a draft with any content.
        let search = name.hasSuffix(Replacement.draftSuffix) ? .everyFile : search
        let hasWholePages = status.size.isMultiple(of: 512)
        guard hasWholePages || search != .quick else { return nil }
        self.path = path
        self.name = name
        size = status.size
        do {
            guard let file = try OpenFile.readingIfPresent(path),
                let kind = try Self.kind(of: file, at: path, search: search)
            else { return nil }
            self.kind = kind
        } catch let error as AtRestError {
            guard hasWholePages || search == .everyFile else { return nil }
            kind = .unreadable(error)
        }
    }

    /// Those in and below `folder`, in the order of their names. It follows no link, and enters no vault.
    static func all(in folder: String, search: Search) throws -> [FoundDatabase] {
        var found: [FoundDatabase] = []
        var prefixes = [""]
        try ParkedDescriptors.closingInBatches {
            while let prefix = prefixes.popLast() {
                for entry in try entries(in: FilePaths.joining(folder, prefix)) where !entry.name.hasPrefix(".atrest-")
                {
                    let name = prefix + entry.name
                    let path = FilePaths.joining(folder, name)
                    if entry.kind == .folder, try !VaultPart.areSurelyFound(in: path) { prefixes.append(name + "/") }
                    if entry.kind == .file, entry.name != Folders.finderFile,
                        let database = try FoundDatabase(at: path, named: name, search: search)
                    {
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

    private static func kind(of file: OpenFile, at path: String, search: Search) throws -> Kind? {
        let start = try file.bytes(at: 0, count: SQLiteHeader.size)
        if SQLiteHeader(start) != nil { return .plain }
        let hasMagic = Data(start.prefix(SQLiteHeader.magic.count)) == SQLiteHeader.magic
        // A journal or a WAL has encrypted pages too, but never starts with the magic.
        guard hasMagic || (search != .quick && !Replacement.sideFiles.contains(where: path.hasSuffix)) else {
            return nil
        }
        let end = try file.bytes(
            at: max(0, file.status.size - Int64(NativeDescriptor.size)), count: NativeDescriptor.size)
        let descriptor = try CodecChooser.descriptors(reading: file.bytes).first ?? NativeDescriptor(end)
        return hasMagic || descriptor != nil || search == .everyFile ? .encrypted(salt: descriptor?.salt) : nil
    }
}
