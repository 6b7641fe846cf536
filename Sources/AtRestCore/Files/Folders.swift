import Foundation

package enum Folders {
    /// What Finder leaves in every folder that it has shown. A folder that holds only this counts as empty.
    package static let finderFile: String = ".DS_Store"

    /// Durably. Does nothing when it is there.
    package static func make(_ path: String, withParents: Bool = true) throws {
        guard try Files.status(of: path) == nil else { return }
        let parent = FilePaths.folder(of: path)
        if withParents, parent != path { try make(parent) }
        do {
            try Files.attempt("create \(quoted(path))") { try Files.system.makeFolder(path) }
        } catch let error as AtRestError where error.code == .alreadyExists {}
        try sync(parent)
    }

    package static func sync(_ path: String, as flush: Flush = .full) throws {
        try Files.attempt("write \(quoted(path))") { try Files.syncFolder(path, as: flush) }
    }

    package static func list(_ path: String) throws -> [FolderEntry] {
        try Files.attempt("list \(quoted(path))") { try Files.system.list(path) }
    }

    /// Empty when there is no such folder.
    package static func names(in path: String) throws -> [String] {
        do {
            return try list(path).map(\.name)
        } catch let error as AtRestError where error.code == .notFound {
            return []
        }
    }

    /// Removes a file, or a folder and all in it. A symbolic link is removed, not followed.
    package static func removeTree(_ path: String) throws {
        guard try Files.status(of: path, followingLinks: false)?.kind == .folder else { return try Files.remove(path) }
        for entry in try list(path) {
            let child = FilePaths.joining(path, entry.name)
            if entry.kind == .folder { try removeTree(child) } else { try Files.remove(child) }
        }
        try Files.attempt("remove \(quoted(path))") { try Files.system.removeFolder(path) }
    }
}
